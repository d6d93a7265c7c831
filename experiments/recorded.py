"""Score replies that were made elsewhere. No model is called."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, product
from pathlib import Path
from typing import Any

import dspy

from ..optimize import Evaluation
from ..optimize.evaluation import is_scored
from ..programs.checked import check_answer
from ..replies.reading import read_follow_up
from ..results import Comparison, Results, Run
from ..results.scores import mean_difference, mean_score, verdict_of
from ..results.side_by_side import without_seed
from ..signatures.prompt import read_answer, reply_status
from ..support import InputError
from ..tasks import AnswerValue, Problem, Splits, TaskData, match_label
from .evaluating import problems_of
from .folder import RunFolder, own_code
from .planning import MetricChoice, Plan, Settings, with_metric
from .summary import summarize

_MOST_BYTES = 1_000_000_000
_IDS_SHOWN = 5
_FAULTS = {
    "missing": "have no reply, and are not scored",
    "repeated": "come more than once; the first reply to each is scored",
    "unknown": "are not in this split of the task, and are not scored",
}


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
    if not files:
        raise InputError("Name at least one file of replies.")
    settings, data = settings or Settings(), with_metric(data, metric)
    paths = _numbered([(Path(file).stem, Path(file)) for file in files])
    problems = problems_of(data, split or ("dev" if "dev" in data.parts else None))
    reader, evaluations, ids = _Reader(data, problems, stored, check), {}, {}
    for name, path in paths.items():
        evaluations[name], ids[name] = reader.read(path)
    rows = list(zip(*(evaluation.predictions for evaluation in evaluations.values()), strict=True))
    if not any(all(map(is_scored, row)) for row in rows):
        raise InputError("No problem is answered in every file, so none can be paired. Score each by itself.")
    if check and not any(made.get("check") for row in rows for made in row):
        raise InputError("--check needs rows that have a `code` field, and none does. Leave it out.")
    results = _summarize(evaluations, _by_program(paths), settings.seed)
    results = results.replace(
        programs={name: s.replace(ids=ids[name]) for name, s in results.programs.items()}
    )

    # Files count by their contents, so that scoring new replies does not replace an earlier run.
    choices = {
        "files": {str(path): _digest(path) for path in paths.values()},
        "stored": stored,
        "check": check,
    }
    plan = Plan(data, settings, Splits([], [], problems))
    folder = RunFolder("score", plan, **choices, **own_code({}, metric=data.task.metric))
    folder.evaluations |= evaluations
    folder.warnings += (warning for name, path in paths.items() for warning in _warnings(path, ids[name]))
    if settings.out is None:
        return Run(folder.completed(results).to_json())
    with folder:
        return folder.finish(results)


def _summarize(evaluations: Mapping[str, Evaluation], seeds: Mapping[str, list[str]], seed: int) -> Results:
    """Each file against the first, and each program's mean against the first's if any has several `seeds`."""
    if len(seeds) == len(evaluations):
        return summarize(evaluations, seed=seed)
    (first_file, *other_files), (first, *others) = evaluations, seeds
    # Every seed of one program meets every seed of the other, so their numbers need not match.
    pairs = {name: list(product(seeds[name], seeds[first])) for name in others}
    wanted = dict.fromkeys(chain(product(other_files, [first_file]), *pairs.values()))
    results = summarize(evaluations, pairs=list(wanted), seed=seed)
    found = dict(zip(wanted, results.differences, strict=True))
    means = Comparison(
        **results.model_dump(include={"task", "metric", "rows"}),
        programs={name: mean_score([results.programs[file] for file in seeds[name]]) for name in seeds},
        differences=[
            mean_difference([found[pair] for pair in pairs[name]]).replace(program=name, baseline=first)
            for name in others
        ],
    )
    verdict = results.verdict if results.inconclusive else verdict_of(means)
    of_files = results.differences[: len(other_files)]
    return results.replace(differences=of_files, means=means.replace(verdict=verdict), verdict=verdict)


def _by_program(paths: Mapping[str, Path]) -> dict[str, list[str]]:
    """The names of each program's files, which are those whose paths differ only in a part like "seed0"."""
    groups: dict[Path, list[str]] = {}
    for name, path in paths.items():
        unseeded = Path(*map(without_seed, path.absolute().with_suffix("").parts))
        groups.setdefault(unseeded if without_seed(str(path)) != str(path) else Path(name), []).append(name)
    return _numbered([(path.name.lstrip("._ -"), names) for path, names in groups.items()])


def _numbered(named: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """A name that is taken gets its place in the list added."""
    distinct: dict[str, Any] = {}
    for number, (name, value) in enumerate(named, 1):
        distinct[f"{name} ({number})" if name in distinct else name] = value
    return distinct


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _warnings(path: Path, faults: Mapping[str, list[str]]) -> Iterator[str]:
    for kind, ids in faults.items():
        if ids:
            shown = ", ".join(ids[:_IDS_SHOWN]) + ", ..." * (len(ids) > _IDS_SHOWN)
            yield f"{path.name}: {len(ids)} {kind} ids ({shown}) {_FAULTS[kind]}."


class _Reader:
    """Reads files of replies to the same problems. The arguments are those of `score_replies`."""

    def __init__(self, data: TaskData, problems: Sequence[Problem], stored: bool, check: bool) -> None:
        self._data, self._problems, self._stored, self._check = data, problems, stored, check
        self._asks_back = any(problem.follow_up for problem in problems)
        # A row names its problem by `id`, or else by `index`, its position in the split from 0.
        self._positions = {
            "id": {problem.id: position for position, problem in enumerate(problems)},
            "index": {str(position): position for position in range(len(problems))},
        }

    def read(self, path: Path) -> tuple[Evaluation, dict[str, list[str]]]:
        """The file's predictions, and its ids that have each of the `_FAULTS`."""
        found: dict[int, dspy.Prediction] = {}
        faults: dict[str, list[str]] = {kind: [] for kind in _FAULTS}
        for number, line in _lines(path):
            try:
                row = _parse_row(line)
                name, position = self._find(row)
                if position is None or position in found:
                    faults["unknown" if position is None else "repeated"].append(name)
                else:
                    found[position] = self._prediction(row, self._problems[position])
            except InputError as fault:
                raise InputError(f"{path}, line {number}, {fault}") from None
        if not found:
            raise InputError(
                f"No row of {path} matches a problem of this task. Check TASK, --split and the ids."
            )
        faults["missing"] = [problem.id for n, problem in enumerate(self._problems) if n not in found]
        missing = dspy.Prediction(answer=None, status="missing")
        made = Evaluation(
            self._data.task, self._problems, [found.get(n, missing) for n in range(len(self._problems))]
        )
        return made, {kind: list(dict.fromkeys(ids)) for kind, ids in faults.items()}

    def _find(self, row: Mapping[str, Any]) -> tuple[str, int | None]:
        key = next((key for key in self._positions if row.get(key) is not None), None)
        if key is None:
            raise InputError("has neither an id nor an index. Add one to every row.")
        # Data frames write whole numbers as 3.0 when a column has a gap.
        name = str(row[key]).strip().removesuffix(".0" if isinstance(row[key], float) else "")
        return name, self._positions[key].get(name)

    def _prediction(self, row: Mapping[str, Any], problem: Problem) -> dspy.Prediction:
        task, (wanted, remedy) = (
            self._data.task,
            ("prediction", "leave out") if self._stored else ("output", "use"),
        )
        if wanted not in row:
            raise InputError(f"has no `{wanted}`. Add it, or {remedy} --stored.")
        texts = [row.get(name) or "" for name in ("output", "question_code", "code")]
        if not all(isinstance(text, str) for text in texts):
            raise InputError("has an `output` or `code` that is not text. Write it as a JSON string.")
        reply, *codes = (text.encode(errors="replace").decode() for text in texts)
        fields: dict[str, Any] = {"reply": reply}
        if follow_up := self._asks_back and read_follow_up(str(row[wanted] or "")):
            fields |= {"answer": task.truth.get("unknown"), "status": "ok", "follow_up": follow_up}
        elif self._stored:
            answer = _stored_answer(row["prediction"], self._data)
            fields |= {"answer": answer, "status": "unreadable" if answer is None else "ok"}
        else:
            fields = (
                read_answer(problem.question, reply, reply_status(reply, str(row.get("finish_reason"))), task)
                | fields
            )
        if isinstance(row.get("follow_up"), str):
            fields["follow_up"] = row["follow_up"]
        if "code" in row:
            fields["code"] = "\n".join(filter(None, codes))
            if self._check:
                fields |= {"model_answer": fields["answer"]} | check_answer(
                    fields["code"], fields["answer"], task
                )
        return dspy.Prediction(**fields)


def _stored_answer(value: Any, data: TaskData) -> AnswerValue | None:
    if value is None or (value == "" and data.task.answers != "span"):
        return None
    if data.task.has_values:
        return data.task.normalise(value)
    if labels := data.task.labels:
        if label := match_label(str(value), labels, data.aliases):
            return label
        raise InputError(f"predicts {str(value)[:40]!r}. Write one of {', '.join(labels)}, or null.")
    # ConditionalQA's own form pairs each answer with its conditions, which are not scored.
    items = value if isinstance(value, list) else [value]
    spans: list[Any] = [item[0] if isinstance(item, list) and item else item for item in items]
    if not all(isinstance(span, str) for span in spans):
        raise InputError("has a prediction that is not text. Write a string, or a list of them.")
    return tuple(spans)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is over {_MOST_BYTES:,} bytes. Keep only the fields that are scored.")
        with path.open(encoding="utf-8-sig") as lines:
            yield from ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _parse_row(line: str) -> dict[str, Any]:
    try:
        return {name.strip().casefold(): value for name, value in json.loads(line).items()}
    except (ValueError, RecursionError, AttributeError):
        raise InputError("is not a JSON object. Write JSON Lines: one whole object on each line.") from None
