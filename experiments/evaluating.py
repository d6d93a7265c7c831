"""Score without compiling: a program as it is, or replies that were recorded elsewhere."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, product
from pathlib import Path
from typing import Any

import dspy

from ..models import Model
from ..optimize import Evaluation
from ..optimize.evaluation import is_scored
from ..programs.checked import check_answer
from ..programs.modules import models_of, name_of, task_of
from ..programs.policy import expect_problems
from ..programs.saving import program_state
from ..replies.reading import read_follow_up
from ..results import Comparison, Results, Run
from ..results.scores import SETTING, mean_difference, mean_score, verdict_of
from ..results.side_by_side import without_seed
from ..signatures.prompt import read_answer, reply_status
from ..support import InputError
from ..tables.json_records import read_json
from ..tables.rows import short_list
from ..tables.text import check_file
from ..tasks import AnswerValue, Problem, Splits, TaskData, match_label, sample_problems
from .folder import RunFolder, own_code
from .planning import MetricChoice, Plan, Settings, in_terms_of, plan_for, with_metric
from .summary import summarize

_MOST_BYTES = 1_000_000_000
_FAULTS = {
    "missing": "have no reply, and are not scored",
    "repeated": "come more than once; the first reply to each is scored",
    "unknown": "are not in this split of the task, and are not scored",
}


def evaluate_program(
    program: dspy.Module,
    data: TaskData,
    settings: Settings | None = None,
    *,
    split: str | None = None,
    metric: MetricChoice = None,
) -> Run:
    """Score a program without compiling it, and write a run folder.

    Args:
        program: Any DSPy module that gives an `answer`, with its model set.
        data: What `load_task` gives.
        settings: `test_size` takes a sample, which is the same for every seed, and `out` is the run folder.
        split: By default the source's test split, or else its dev split, or else every row. Where the source
            has no test split, "test" means the problems that `compare` holds out.
        metric: As for `compare`. By default it is the program's own, or else the data's.
    """
    settings, name, own = settings or Settings(), name_of(program), task_of(program)
    problems = problems_to_evaluate(program, data, settings, split)
    expect_problems(program, problems)
    task = replace(own or data.task, tolerance=data.task.tolerance or (own or data.task).tolerance)
    metric = metric or (data.task.metric if callable(data.task.metric) else None)
    task = with_metric(TaskData(task=task, parts={"all": problems}), metric).task
    models = models_of(program)
    if not models and program.predictors():
        raise InputError(f"{name} has no model. Set one with its `set_lm`, or with dspy.configure(lm=...).")
    choices = {"program": program_state(program), "metric": task.metric_name}
    choices |= own_code({name: type(program)}, metric=task.metric)
    named = replace(data, task=replace(task, name=data.task.name))
    plan = Plan(named, settings, Splits([], [], problems), models)
    with RunFolder("evaluate", plan, **choices).locked() as folder:
        folder.programs[name] = program
        folder.evaluate(name, program, problems, task)
        if own and own.name == data.task.name and (split not in (None, "test") or "test" not in data.parts):
            folder.warnings.append(
                "The program was compiled on a task of this name, and may have seen these problems. --split "
                "test takes those that compare holds out, which are unseen if its run held out as many."
            )
        return folder.finish(summarize(folder.evaluations, seed=settings.seed))


def uncompiled_program(
    reference: str, data: TaskData, model: Model, translator: Model | None, settings: Settings
) -> dspy.Module:
    """A user's module, as "file.py:Name", or else the program that follows the policy at this path."""
    if not is_python_reference(reference):
        reference, settings = "policy", replace(settings, policy=reference)
    plan = plan_for([reference], data, (model, translator), settings, Splits([], [], []))
    ((name, program),) = plan.students.items()
    program.name = name
    return program


def is_python_reference(reference: str) -> bool:
    return reference.rpartition(":")[0].endswith(".py")


def problems_to_evaluate(
    program: dspy.Module, data: TaskData, settings: Settings, split: str | None
) -> list[Problem]:
    if split == "test" and split not in data.parts:
        problems = replace(settings, train_size=0, dev_size=1).split(data).test
    else:
        split = split or next((name for name in ("test", "dev") if name in data.parts), None)
        problems = sample_problems(problems_of(data, split), settings.test_size, task=data.task)
    if not problems:
        raise InputError("There are no problems to score. Raise --test-size, or choose another --split.")
    return [in_terms_of(task_of(program) or data.task, problem, data) for problem in problems]


def problems_of(data: TaskData, split: str | None) -> list[Problem]:
    """A split as the source gives it. None, or "all", takes every row."""
    if split in (None, "all"):
        return [problem for part in data.parts.values() for problem in part]
    if split not in data.parts:
        raise InputError(
            f"{data.task.name} has no {split} split. Give --split one of: {', '.join(data.parts)}."
        )
    return data.parts[split]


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
    evaluations, ids = {}, {}
    for name, path in paths.items():
        evaluations[name], ids[name] = _read_file(path, data, problems, stored, check)
    rows = list(zip(*(evaluation.predictions for evaluation in evaluations.values()), strict=True))
    if not any(all(map(is_scored, row)) for row in rows):
        raise InputError("No problem is answered in every file, so none can be paired. Score each by itself.")
    if check and not any(made.get("check") for row in rows for made in row):
        raise InputError("--check needs rows that have a `code` field, and none does. Leave it out.")
    results = _summarize(evaluations, _by_program(paths), settings.seed)
    programs = {name: score.replace(ids=ids[name]) for name, score in results.programs.items()}
    results = results.replace(programs=programs)
    # Files count by their contents, so that scoring new replies does not replace an earlier run.
    contents = {str(path): _digest(path) for path in paths.values()}
    choices = {"files": contents, "stored": stored, "check": check, **own_code({}, metric=data.task.metric)}
    folder = RunFolder("score", Plan(data, settings, Splits([], [], problems)), **choices)
    folder.evaluations |= evaluations
    for name, path in paths.items():
        folder.warnings += [
            f"{path.name}: {len(listed)} {kind} ids ({short_list(listed)}) {_FAULTS[kind]}."
            for kind, listed in ids[name].items()
            if listed
        ]
    if settings.out is None:
        return Run(folder.completed(results).to_json())
    with folder.locked():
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
        **results.model_dump(include=SETTING, exclude_unset=True),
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


def _read_file(
    path: Path, data: TaskData, problems: Sequence[Problem], stored: bool, check: bool
) -> tuple[Evaluation, dict[str, list[str]]]:
    """The file's predictions, and its ids that have each of the `_FAULTS`."""
    # A row names its problem by `id`, or else by `index`, its position in the split from 0.
    positions = {"id": {problem.id: n for n, problem in enumerate(problems)}}
    positions["index"] = {str(n): n for n in range(len(problems))}
    asks_back = any(problem.follow_up for problem in problems)
    found: dict[int, dspy.Prediction] = {}
    faults: dict[str, list[str]] = {kind: [] for kind in _FAULTS}
    check_file(path, _MOST_BYTES)
    for line in read_json(path, {"id", "index"}):
        row = {name.strip().casefold(): value for name, value in line.cells.items()}
        try:
            if line.fault:
                raise InputError(f"cannot be read: {line.fault}")
            if not (key := next((key for key in positions if row.get(key) is not None), None)):
                raise InputError("has neither an id nor an index. Add one to every row.")
            # Data frames write whole numbers as 3.0 when a column has a gap.
            name = str(row[key]).strip().removesuffix(".0" if isinstance(row[key], float) else "")
            if (place := positions[key].get(name)) is None or place in found:
                faults["unknown" if place is None else "repeated"].append(name)
                continue
            found[place] = made = _prediction(row, problems[place], data, stored, asks_back)
            if check and "code" in made:
                checked = check_answer(made.code, made.answer, data.task)
                found[place] = made.copy(**{"model_answer": made.answer} | checked)
        except InputError as fault:
            raise InputError(f"{path}, line {line.number}, {fault}") from None
    if not found:
        raise InputError(f"No row of {path} matches a problem of this task. Check TASK, --split and the ids.")
    faults["missing"] = [problem.id for n, problem in enumerate(problems) if n not in found]
    made = [found.get(n, dspy.Prediction(answer=None, status="missing")) for n in range(len(problems))]
    return Evaluation(data.task, problems, made), {kind: list(dict.fromkeys(faults[kind])) for kind in faults}


def _prediction(row: Any, problem: Problem, data: TaskData, stored: bool, asks_back: bool) -> dspy.Prediction:
    """If the task `asks_back`, a reply that is only a question says that the answer is unknown."""
    wanted, remedy = ("prediction", "leave out") if stored else ("output", "use")
    if wanted not in row:
        raise InputError(f"has no `{wanted}`. Add it, or {remedy} --stored.")
    texts = [row.get(name) or "" for name in ("output", "question_code", "code")]
    if not all(isinstance(text, str) for text in texts):
        raise InputError("has an `output` or `code` that is not text. Write it as a JSON string.")
    reply, *codes = (text.encode(errors="replace").decode() for text in texts)
    if follow_up := asks_back and read_follow_up(str(row[wanted] or "")):
        fields = {"answer": data.task.truth.get("unknown"), "status": "ok", "follow_up": follow_up}
    elif stored:
        answer = _stored_answer(row["prediction"], data)
        fields = {"answer": answer, "status": "unreadable" if answer is None else "ok"}
    else:
        status = reply_status(reply, str(row.get("finish_reason")))
        fields = read_answer(problem.question, reply, status, data.task)
    if isinstance(row.get("follow_up"), str):
        fields["follow_up"] = row["follow_up"]
    if "code" in row:
        fields["code"] = "\n".join(filter(None, codes))
    return dspy.Prediction(**fields | {"reply": reply})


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
