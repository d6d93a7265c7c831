"""Score replies that were made elsewhere. No model is called."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import dspy

from ...optimize import Evaluation
from ...programs import check_answer
from ...results import Run
from ...signatures import read_answer, read_follow_up, reply_status
from ...support import InputError
from ...tasks import AnswerValue, Problem, TaskData, match_label
from .._evaluate import problems_of
from .._settings import Settings
from ..compiling import MetricChoice, own_code, with_metric
from ..folder import RunFolder
from ..summary import describe_run, summarize
from ._reading import Recording, read_recording
from ._seeds import mean_of_seeds


def score_replies(
    data: TaskData,
    files: Sequence[str | Path],
    settings: Settings | None = None,
    *,
    split: str | None = None,
    stored: bool = False,
    check: bool = False,
    metric: MetricChoice = None,
) -> Run:
    """Score JSON Lines files of replies, each against the first.

    Files whose paths differ only in a part such as "seed0" are one program's seeds. The results then hold
    each program's mean under `means`, and the verdict is about those.

    Args:
        data: What `load_task` gives.
        files: The replies.
        settings: A run folder is written only if `out` names one.
        split: The split that the replies answer; by default dev, or every row if there is no such split.
        stored: Take each row's `prediction`, instead of reading its `output`.
        check: Hold the answers of rows that have `code` against that code.
        metric: As for `compare`.

    Example:
        >>> score_replies(load_task("example"), ["code.seed0.jsonl", "code.seed1.jsonl"]).record.means
    """
    settings, data, paths = settings or Settings(), with_metric(data, metric), _name_files(files)
    problems = problems_of(data, split or ("dev" if "dev" in data.parts else None))
    recordings = {name: read_recording(path, problems) for name, path in paths.items()}
    if not set.intersection(*(set(recording.rows) for recording in recordings.values())):
        raise InputError("No problem is answered in every file, so none can be paired. Score each by itself.")
    evaluations = {
        name: Evaluation(data.task, problems, _predictions(recording, problems, data, stored, check))
        for name, recording in recordings.items()
    }
    if check and not any(made.get("check") for e in evaluations.values() for made in e.predictions):
        raise InputError("--check needs rows that have a `code` field, and none does. Leave it out.")
    results = summarize(evaluations, seed=settings.seed)
    results = results.replace(
        programs={
            name: score.replace(ids=recordings[name].faults) for name, score in results.programs.items()
        },
        warnings=[*results.warnings, *(line for made in recordings.values() for line in made.warnings())],
    )
    if means := mean_of_seeds(paths, evaluations, settings.seed):
        verdict = results.verdict if results.inconclusive else means.verdict
        results = results.replace(means=means.replace(verdict=verdict), verdict=verdict)
    if settings.out is None:
        return Run(describe_run("score", data, [], results).to_json())
    # Files count by their contents, so that scoring new replies does not replace an earlier run.
    hashes = {str(recording.path): recording.digest() for recording in recordings.values()}
    choices = {"files": hashes, "stored": stored, "check": check} | own_code({}, metric=data.task.metric)
    with RunFolder("score", data, problems, settings, (), **choices) as folder:
        return folder.finish(results, evaluations)


def _name_files(files: Sequence[str | Path]) -> dict[str, Path]:
    """Name each file after its stem, with a number added where two stems are the same."""
    if not files:
        raise InputError("Name at least one file of replies.")
    named: dict[str, Path] = {}
    for number, path in enumerate(map(Path, files), 1):
        named[f"{path.stem} ({number})" if path.stem in named else path.stem] = path
    return named


def _predictions(
    recording: Recording, problems: Sequence[Problem], data: TaskData, stored: bool, check: bool
) -> list[dspy.Prediction]:
    predictions, asks_back = [], any(problem.follow_up for problem in problems)
    for position, problem in enumerate(problems):
        fields: dict[str, Any] = {"answer": None, "status": "missing"}
        if position in recording.rows:
            row, line = recording.rows[position]
            fields = _read_row(row, problem, data, stored, asks_back, f"{recording.path}, line {line},")
        if check and "code" in fields:
            fields |= {"model_answer": fields["answer"]} | check_answer(
                fields["code"], fields["answer"], data.task
            )
        predictions.append(dspy.Prediction(**fields))
    return predictions


def _read_row(
    row: dict[str, Any], problem: Problem, data: TaskData, stored: bool, asks_back: bool, place: str
) -> dict[str, Any]:
    wanted, remedy = ("prediction", "leave out") if stored else ("output", "use")
    if wanted not in row:
        raise InputError(f"{place} has no `{wanted}`. Add it, or {remedy} --stored.")
    texts = {name: row.get(name) or "" for name in ("output", "question_code", "code")}
    if not all(isinstance(text, str) for text in texts.values()):
        raise InputError(f"{place} has an `output` or `code` that is not text. Write it as a JSON string.")
    reply, *codes = (text.encode(errors="replace").decode() for text in texts.values())
    if follow_up := asks_back and read_follow_up(str(row[wanted] or "")):
        fields: dict[str, Any] = {
            "answer": data.task.truth.get("unknown"),
            "status": "ok",
            "follow_up": follow_up,
        }
    elif stored:
        answer = _stored_answer(row["prediction"], data, place)
        fields = {"answer": answer, "status": "unreadable" if answer is None else "ok"}
    else:
        status = reply_status(reply, str(row.get("finish_reason")))
        fields = read_answer(problem.question, reply, status, data.task)
    if isinstance(row.get("follow_up"), str):
        fields["follow_up"] = row["follow_up"]
    return fields | {"reply": reply} | ({"code": "\n".join(filter(None, codes))} if "code" in row else {})


def _stored_answer(value: Any, data: TaskData, place: str) -> AnswerValue | None:
    labels = data.task.labels
    if value is None or (value == "" and data.task.answers != "span"):
        return None
    if data.task.has_values:
        return data.task.normalise(value)
    if labels:
        if label := match_label(str(value), labels, data.aliases):
            return label
        raise InputError(f"{place} predicts {str(value)[:40]!r}. Write one of {', '.join(labels)}, or null.")
    # ConditionalQA's own form pairs each answer with its conditions, which are not scored.
    spans: list[Any] = [
        item[0] if isinstance(item, list) and item else item
        for item in (value if isinstance(value, list) else [value])
    ]
    if not all(isinstance(span, str) for span in spans):
        raise InputError(f"{place} has a prediction that is not text. Write a string, or a list of them.")
    return tuple(spans)
