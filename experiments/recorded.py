"""Score replies that were made elsewhere. No model is called."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import dspy

from ..optimize import Evaluation
from ..programs.checked import check_answer
from ..replies.reading import read_follow_up
from ..results import Comparison, Run
from ..results.scores import mean_difference, mean_score, verdict_of
from ..results.side_by_side import without_seed
from ..signatures.prompt import read_answer, reply_status
from ..support import InputError
from ..tasks import AnswerValue, Problem, TaskData, match_label
from .compiling import MetricChoice, with_metric
from .evaluating import problems_of
from .folder import RunFolder, describe_run, own_code
from .settings import Settings
from .summary import summarize

_MOST_BYTES = 1_000_000_000
_IDS_SHOWN = 5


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


def mean_of_seeds(
    paths: Mapping[str, Path], evaluations: Mapping[str, Evaluation], seed: int
) -> Comparison | None:
    """Each program's mean against the first's, or None if no two paths differ only in a part like "seed0"."""
    groups = _by_program(paths)
    if len(groups) == len(paths):
        return None
    first, *others = groups
    # Every seed of one program meets every seed of the other, so their numbers need not match.
    pairs = {name: list(product(groups[name], groups[first])) for name in others}
    files = summarize(evaluations, pairs=[pair for name in others for pair in pairs[name]], seed=seed)
    found = {(entry.program, entry.baseline): entry for entry in files.differences}
    means = Comparison(
        task=files.task,
        metric=files.metric,
        rows=files.rows,
        programs={
            name: mean_score([files.programs[file] for file in group]) for name, group in groups.items()
        },
        differences=[
            mean_difference([found[pair] for pair in pairs[name]]).replace(program=name, baseline=first)
            for name in others
        ],
    )
    return means.replace(verdict=verdict_of(means))


def _by_program(paths: Mapping[str, Path]) -> dict[str, list[str]]:
    by_path: dict[Path | str, list[str]] = {}
    for name, path in paths.items():
        unseeded = Path(*map(without_seed, path.absolute().with_suffix("").parts))
        by_path.setdefault(unseeded if without_seed(str(path)) != str(path) else name, []).append(name)
    groups: dict[str, list[str]] = {}
    for number, (key, files) in enumerate(by_path.items(), 1):
        name = key.name.lstrip("._ -") if isinstance(key, Path) else key
        groups[f"{name} ({number})" if name in groups else name] = files
    return groups


@dataclass(frozen=True)
class Recording:
    """`rows` hold each problem's row and its line number, by the problem's position.

    `faults` hold the ids that are missing from the file, repeated in it, or unknown to the task.
    """

    path: Path
    rows: dict[int, tuple[dict[str, Any], int]]
    faults: dict[str, list[str]]

    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def warnings(self) -> list[str]:
        consequences = {
            "missing": "have no reply, and are not scored",
            "repeated": "come more than once; the first reply to each is scored",
            "unknown": "are not in this split of the task, and are not scored",
        }
        return [
            f"{self.path.name}: {len(ids)} {kind} ids ({', '.join(ids[:_IDS_SHOWN])}"
            f"{', ...' if len(ids) > _IDS_SHOWN else ''}) {consequences[kind]}."
            for kind, ids in self.faults.items()
            if ids
        ]


def read_recording(path: Path, problems: Sequence[Problem]) -> Recording:
    """A row names its problem by `id`, or else by `index`, its position in the split from 0."""
    positions = {
        "id": {problem.id: position for position, problem in enumerate(problems)},
        "index": {str(position): position for position in range(len(problems))},
    }
    rows: dict[int, tuple[dict[str, Any], int]] = {}
    repeated: dict[str, None] = {}
    unknown: dict[str, None] = {}
    for row, line in _json_lines(path):
        key = next((key for key in positions if row.get(key) is not None), None)
        if key is None:
            raise InputError(f"{path}, line {line}, has neither an id nor an index. Add one to every row.")
        # Data frames write whole numbers as 3.0 when a column has a gap.
        name = str(row[key]).strip().removesuffix(".0" if isinstance(row[key], float) else "")
        position = positions[key].get(name)
        if position is None:
            unknown[name] = None
        elif position in rows:
            repeated[name] = None
        else:
            rows[position] = (row, line)
    if not rows:
        raise InputError(f"No row of {path} matches a problem of this task. Check TASK, --split and the ids.")
    missing = [problem.id for position, problem in enumerate(problems) if position not in rows]
    return Recording(path, rows, {"missing": missing, "repeated": list(repeated), "unknown": list(unknown)})


def _json_lines(path: Path) -> Iterator[tuple[dict[str, Any], int]]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is over {_MOST_BYTES:,} bytes. Keep only the fields that are scored.")
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    yield _parse_row(line, f"{path}, line {number},"), number
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _parse_row(line: str, place: str) -> dict[str, Any]:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        row = None
    if not isinstance(row, dict):
        raise InputError(f"{place} is not a JSON object. Write JSON Lines: one whole object on each line.")
    return {name.strip().casefold(): value for name, value in row.items()}
