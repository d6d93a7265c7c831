"""Variable tracking: what a model still knows of the facts as it reasons (section 5.5 of the paper)."""

from collections.abc import Mapping

import polars as pl

from ....models import Model
from ....optimize import Setting, build_program, evaluate
from ....programs import Program, models_of
from ....results import Run
from ....support import InputError
from ....tasks import Splits, TaskData
from ..._evaluate import in_terms_of
from ..._settings import Settings
from ...compiling import students_for
from ...folder import RunFolder
from ...summary import summarize
from .._published import paper_task
from .._shared import TEXT_AND_CODE, dev_splits, pool_for, show_all
from ._probing import Sampling, ask_probes
from ._rates import with_memory


def probe(
    data: TaskData,
    model: Model | None = None,
    settings: Settings | None = None,
    *,
    translator: Model | None = None,
    programs: Mapping[str, Program] | None = None,
    facts: int | None = 5,
    steps: int | None = 3,
    controls: bool = True,
) -> Run:
    """Answer the dev problems, then cut each reasoning after some of its steps and ask about its facts.

    Args:
        data, model, settings, translator: As for `compare`.
        programs: Compiled programs by name, each bound to its model. Without them, `model` runs the text and
            code programs with one demonstration per class.
        facts: The most facts to sample from a problem; None takes all.
        steps: The most steps to sample from its reasoning; None takes all.
        controls: For each fact, also ask about its negation, and about a fact that is never stated.

    Example:
        >>> probe(load_task("example"), model, facts=2, steps=2).record.memory.programs["code"].balanced
    """
    sampling = Sampling(facts, steps, controls)
    students, splits, settings = _plan(data, model, settings, translator, programs)
    models = [found for student in students.values() for found in models_of(student)]
    models = list({id(found): found for found in models}.values())
    given = {name: program.dump_state() for name, program in (programs or {}).items()}
    problems = [*splits.train, *splits.dev]
    with RunFolder("probe", data, problems, settings, models, programs=given, **vars(sampling)) as folder:
        notes = list(splits.notes)
        probed, evaluations, asked = {}, {}, []
        for name, program in students.items():
            if not programs:
                pool = pool_for(program, splits, settings)
                program = build_program(program, pool, Setting())
                notes += pool.notes
            probed[name] = program
            evaluations[name] = evaluate(program, splits.dev, activity=name)
            shown = show_all(program, splits.dev)
            asked.append(ask_probes(name, program, evaluations[name], shown, sampling, settings.seed))
        probes, answers = pl.concat(asked), summarize(evaluations, seed=settings.seed).replace(notes=notes)
        results = with_memory(answers, probes, splits.dev, paper_task(data), settings.seed)
        folder.save_table("probes.parquet", probes)
        return folder.finish(results, evaluations, None if programs else probed)


def _plan(
    data: TaskData,
    model: Model | None,
    settings: Settings | None,
    translator: Model | None,
    programs: Mapping[str, Program] | None,
) -> tuple[dict[str, Program], Splits, Settings]:
    """The programs, the problems in those programs' labels, and the completed settings."""
    if programs and (model or translator):
        raise InputError("Compiled programs use their own models. Give others to load_program, not to probe.")
    if programs:
        model = next(iter(models_of(next(iter(programs.values())))), None)
    if model is None:
        raise InputError("There is no model to probe. Give one, or programs that are bound to a Model.")
    splits, settings = dev_splits(data, model, settings)
    if not programs:
        return students_for(TEXT_AND_CODE, data, model, translator, settings), splits, settings
    if foreign := [name for name, program in programs.items() if not isinstance(program, Program)]:
        raise InputError(
            f"Only text and code programs, and their subclasses, can be probed. Leave out {foreign[0]}."
        )
    first, *others = programs.values()
    if any(set(other.task.labels) != set(first.task.labels) for other in others):
        raise InputError("These programs have different labels. Probe them in separate runs.")
    dev = [in_terms_of(first.task, problem, data) for problem in splits.dev]
    return dict(programs), Splits([], dev, [], splits.notes), settings
