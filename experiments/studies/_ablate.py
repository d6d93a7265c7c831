"""Change what the code program is shown, and measure what that costs (sections 5.2 and 5.3 of the paper)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...models import Model
from ...optimize import Evaluation, Setting, build_program, evaluate
from ...programs import Program, Shown
from ...results import Results, Run, metric_name, scope
from ...support import InputError
from ...tasks import Splits, TaskData
from .._settings import Settings
from ..ablations import ABLATIONS, Ablation
from ..compiling import students_for
from ..folder import RunFolder
from ..summary import no_verdict, summarize
from ._ablated import AblatedProgram, applies_to
from ._figures import chart, point
from ._shared import TEXT_AND_CODE, dev_splits, pool_for, show_all


def ablate(
    data: TaskData,
    model: Model,
    settings: Settings | None = None,
    *,
    translator: Model | None = None,
    ablations: Sequence[str | Ablation] | None = None,
) -> Run:
    """Score the text program and each ablation against the code program, on the dev problems.

    The programs have one demonstration per class, and those get the same change as the problem.

    Args:
        data, model, settings, translator: As for `compare`.
        ablations: Names in `ABLATIONS`, or your own. By default they are all of ours.

    Example:
        >>> ablate(load_task("example"), model, ablations=["anonymous", "nocomments"]).results["verdict"]
    """
    chosen = _choose_ablations(ablations)
    splits, settings = dev_splits(data, model, settings)
    problems, names = [*splits.train, *splits.dev], [ablation.name for ablation in chosen]
    students = students_for(TEXT_AND_CODE, data, model, translator, settings)
    with RunFolder("ablate", data, problems, settings, [model, translator], ablations=names) as folder:
        return folder.finish(*_run(students, chosen, splits, settings))


def _run(
    students: Mapping[str, Program], chosen: Sequence[Ablation], splits: Splits, settings: Settings
) -> tuple[Results, dict[str, Evaluation], dict[str, Program]]:
    pools = {name: pool_for(student, splits, settings) for name, student in students.items()}
    programs = {name: build_program(students[name], pool, Setting()) for name, pool in pools.items()}
    notes = [*splits.notes, *(note for pool in pools.values() for note in pool.notes)]

    code = programs["code"]
    evaluations = {name: evaluate(programs[name], splits.dev) for name in ("code", "text")}
    examples = pools["code"].choose(Setting().per_class, Setting().seed)
    problems = [*examples, *splits.dev]
    shown = zip(problems, show_all(code, problems), strict=True)
    codes = {problem: made.text for problem, made in shown if isinstance(made, Shown)}
    for ablation in chosen:
        if any(applies_to(ablation, problem) for problem in splits.dev):
            ablated = AblatedProgram(ablation, code, codes, settings.seed)
            ablated.teach([problem for problem in examples if applies_to(ablation, problem)])
            evaluations[ablation.name] = ablated.score([p for p in splits.dev if applies_to(ablation, p)])
        else:
            notes.append(f"{ablation.name} was left out: it needs questions that yes or no answers.")
    results = _summarize(evaluations, settings.seed)
    return results.replace(notes=[*notes, *results.notes]), evaluations, programs


def _choose_ablations(wanted: Sequence[str | Ablation] | None) -> list[Ablation]:
    chosen = {}
    for item in ABLATIONS if wanted is None else wanted:
        if isinstance(item, str) and item not in ABLATIONS:
            raise InputError(f"There is no ablation called {item!r}. Choose from {', '.join(ABLATIONS)}.")
        ablation = ABLATIONS[item] if isinstance(item, str) else item
        if ablation.name in TEXT_AND_CODE:
            raise InputError(f"{ablation.name} is a program's name. Give the ablation another.")
        chosen[ablation.name] = ablation
    if not chosen:
        raise InputError(f"Name at least one ablation: {', '.join(ABLATIONS)}.")
    return list(chosen.values())


def _summarize(evaluations: Mapping[str, Evaluation], seed: int) -> Results:
    """An ablation that answered only some problems is set against the code program on those alone."""
    code = evaluations["code"]
    whole = {name: made for name, made in evaluations.items() if len(made.problems) == len(code.problems)}
    results = summarize(whole, seed=seed)
    answered = dict(zip(code.problems, code.predictions, strict=True))
    for name in (name for name in evaluations if name not in whole):
        some = evaluations[name].problems
        baseline = replace(code, problems=some, predictions=[answered[problem] for problem in some])
        part = summarize({"code": baseline, name: evaluations[name]}, seed=seed)
        note = (
            f"{name} is scored on the {part.rows:,} questions that yes or no answers, where code scores "
            f"{part.programs['code'].score:.1f}."
        )
        results = results.replace(
            programs=results.programs | {name: part.programs[name].replace(rows=part.rows)},
            differences=[*results.differences, part.differences[0].replace(rows=part.rows)],
            warnings=[*results.warnings, *(warning for warning in part.warnings if name in warning)],
            notes=[*results.notes, note],
        )
    series = {"against code": [point(found.program, found.delta, found) for found in results.differences]}
    axes = ("what is shown", f"points of {metric_name(results.metric)}")
    refusal = no_verdict(results.programs)
    return results.replace(
        verdict=refusal or f"{scope(results.metric, results.rows)}, against code: {_outcomes(results)}.",
        inconclusive=bool(refusal),
        tables=[],
        charts=[chart("ablations", "Difference from the code program", "bar", axes, series)],
    )


def _outcomes(results: Results) -> str:
    clauses = [f"{d.program} is {d.verdict} by {abs(d.delta):.1f}" for d in results.differences if d.is_clear]
    if unclear := [d.program for d in results.differences if not d.is_clear]:
        clauses.append(f"there is no detectable difference for {', '.join(unclear)}")
    return "; ".join(clauses)
