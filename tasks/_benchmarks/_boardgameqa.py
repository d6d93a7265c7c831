"""BoardgameQA (Kazemi et al., 2023): defeasible rules, at reasoning depths 1 to 3."""

import re
from collections.abc import Iterator

from .._problem import Problem
from .._sentences import split_sentences
from .._task import Task
from ._benchmark import Benchmark, Rows

_LABELS = {"proved": "yes", "disproved": "no", "unknown": "unknown"}
_ANSWER_PHRASE = re.compile(r',? and the answer is "\w+"(?=\.?$)')


def _convert(rows: Rows) -> Iterator[Problem]:
    for index, row in enumerate(rows):
        yield Problem(
            id=str(index),
            document=f"{row['rules']} {row['preferences']}".strip(),
            scenario=row["facts"].strip(),
            question=row["example"].rpartition(". ")[2].strip(),
            answer=_LABELS[row["label"]] if row.get("label") else None,
            rationale="\n".join(split_sentences(_ANSWER_PHRASE.sub("", row.get("proof", "").strip()))),
        )


BOARDGAMEQA = [
    Benchmark(
        task=Task(
            name=f"bgqa{depth}", dialect="logic", truth={"true": "yes", "false": "no", "unknown": "unknown"}
        ),
        urls=("https://storage.googleapis.com/gresearch/BoardgameQA/BoardgameQA.zip",),
        folders=(f"boardgameqa/depth{depth}", f"boardgameqa/BoardgameQA/BoardgameQA-Main-depth{depth}"),
        files={"train": "train.json", "dev": "valid.json", "test": "test.json"},
        convert=_convert,
        aliases={"proved": "yes", "disproved": "no"},
    )
    for depth in (1, 2, 3)
]
