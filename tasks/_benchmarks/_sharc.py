"""ShARC (Saeidi et al., 2018): conversations about rule texts, as a three-way classification."""

from collections.abc import Iterator

from .._problem import Problem, history_line
from .._task import Task
from ._benchmark import Benchmark, Rows

_DECISIONS = {"Yes": "yes", "No": "no"}


def _convert(rows: Rows) -> Iterator[Problem]:
    for row in rows:
        exchanges = (
            history_line(turn["follow_up_question"], turn["follow_up_answer"]) for turn in row["history"]
        )
        yield Problem(
            id=row["utterance_id"],
            document=row["snippet"],
            scenario=row["scenario"],
            history="\n".join(exchanges),
            question=row["question"],
            # A follow-up question and "Irrelevant" both mean that the text does not decide the matter.
            answer=_DECISIONS.get(row["answer"], "unknown") if row.get("answer") else None,
            follow_up="" if row.get("answer") in _DECISIONS else row.get("answer") or "",
        )


SHARC = Benchmark(
    task=Task(name="sharc", truth={"true": "yes", "false": "no", "unknown": "unknown"}),
    urls=("https://sharc-data.github.io/data/sharc1-official.zip",),
    folders=("sharc/json", "sharc/sharc1-official/json"),
    files={"train": "sharc_train.json", "dev": "sharc_dev.json", "test": "sharc_test.json"},
    convert=_convert,
    aliases={"not enough information": "unknown"},
)
