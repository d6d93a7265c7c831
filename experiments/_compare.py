"""Compile programs on the same data with the same effort, and compare the winners on held-out problems."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from ..models import BudgetExceeded, Model
from ..optimize import DemoSearch, Evaluation, evaluate, is_scored
from ..programs import PROGRAMS, CheckedProgram, Program
from ..support import InputError
from ..tasks import Problem, Splits, TaskData
from ._run import Run, RunFolder
from ._settings import Settings
from ._verdict import summarize


def compare(
    data: TaskData,
    model: Model,
    settings: Settings | None = None,
    *,
    translator: Model | None = None,
    programs: Sequence[str] = tuple(PROGRAMS),
) -> Run:
    """Compile each program on dev, then score the winners once on held-out problems.

    Beside `code`, `checked` takes that program's prompts and replies, and costs no call.
    """
    settings = (settings or Settings()).completed_for(model)
    splits = settings.split(data)
    if not splits.test:
        remedy = "Give more rows" if settings.test_size else "Raise --test-size"
        raise InputError(f"No problems are held out, so there is nothing to compare on. {remedy}.")
    students = students_for(programs, data, model, translator, settings)
    problems = [*splits.train, *splits.dev, *splits.test]
    folder = RunFolder("compare", data, problems, settings, [model, translator], programs=list(students))
    compiled, searches = _compile_all(students, splits, settings, folder)
    evaluations: dict[str, Evaluation] = {}
    for name, program in compiled.items():
        if isinstance(program, CheckedProgram) and "code" in evaluations:
            made = [program.check(p) if is_scored(p) else p for p in evaluations["code"].predictions]
            evaluations[name] = replace(evaluations["code"], predictions=made)
        else:
            evaluations[name] = _score_within_budget(program, splits.test, folder)
    pairs = [(later, earlier) for earlier, later in combinations(compiled, 2)]
    results = summarize(evaluations, compiled, pairs=pairs, seed=settings.seed)
    results["warnings"] += _check_warnings(data, compiled)
    return folder.finish(results | _search_results(splits, searches), evaluations, compiled)


def compile_program(
    data: TaskData,
    model: Model,
    settings: Settings | None = None,
    *,
    program: str,
    translator: Model | None = None,
) -> Run:
    """Compile one program. Its score is on dev, and nothing is held out unless `test_size` asks for it."""
    settings = settings or Settings()
    settings = replace(settings, test_size=settings.test_size or 0).completed_for(model)
    splits = settings.split(data)
    students = students_for([program], data, model, translator, settings)
    problems = [*splits.train, *splits.dev, *splits.test]
    folder = RunFolder("compile", data, problems, settings, [model, translator], programs=[program])
    compiled, searches = _compile_all(students, splits, settings, folder)
    evaluations = {program: _score_within_budget(compiled[program], splits.test or splits.dev, folder)}
    results = summarize(evaluations, compiled, seed=settings.seed) | _search_results(splits, searches)
    results["warnings"] += _check_warnings(data, compiled)
    if not splits.test:
        results["notes"].append(
            "The score is on the dev problems that chose the program, so it is flattering."
        )
    return folder.finish(results, evaluations, compiled)


def students_for(
    names: Sequence[str], data: TaskData, model: Model, translator: Model | None, settings: Settings
) -> dict[str, Program]:
    """The uncompiled programs, baseline first."""
    students = {name: settings.program(name, data, model, translator) for name in names}
    if not students:
        raise InputError(f"Name at least one program: {', '.join(PROGRAMS)}.")
    return {name: students[name] for name in PROGRAMS if name in students}


def _compile_all(
    students: Mapping[str, Program], splits: Splits, settings: Settings, folder: RunFolder
) -> tuple[dict[str, Program], dict[str, DemoSearch]]:
    compiled: dict[str, Program] = {}
    searches: dict[str, DemoSearch] = {}
    for name, student in students.items():
        if name == "checked" and "code" in compiled:
            student.load_state(compiled["code"].dump_state())
            compiled[name] = student
        else:
            search = searches[name] = DemoSearch(
                trials=settings.trials or 0, seed=settings.seed, race=settings.race
            )
            try:
                compiled[name] = search.compile(student, trainset=splits.train, valset=splits.dev)
            except BudgetExceeded as stop:
                if not folder.is_finished:
                    # Before any candidate is scored, the best so far is the program as it was written.
                    folder.save_program(name, search.best() or student)
                raise _kept_in(folder, stop) from None
        folder.save_program(name, compiled[name])
    folder.save_studies(searches)
    return compiled, searches


def _score_within_budget(program: Program, problems: Sequence[Problem], folder: RunFolder) -> Evaluation:
    try:
        return evaluate(program, problems, activity=f"{program.name} final")
    except BudgetExceeded as stop:
        raise _kept_in(folder, stop) from None


def _kept_in(folder: RunFolder, stop: BudgetExceeded) -> BudgetExceeded:
    return BudgetExceeded(f"{stop} The best programs so far are in {folder.path}.")


def _search_results(splits: Splits, searches: Mapping[str, DemoSearch]) -> dict[str, Any]:
    return {
        "sizes": {side: len(getattr(splits, side)) for side in ("train", "dev", "test")},
        "trials": {name: search.trials() for name, search in searches.items()},
        "failed_calls": sum(search.failed_calls() for search in searches.values()),
        "notes": list(dict.fromkeys([*splits.notes, *(note for s in searches.values() for note in s.notes)])),
    }


def _check_warnings(data: TaskData, compiled: Mapping[str, Program]) -> list[str]:
    if "checked" not in compiled or data.task.truth:
        return []
    return [
        "The check judged nothing, because it does not know which labels mean true and false. Give --truth."
    ]
