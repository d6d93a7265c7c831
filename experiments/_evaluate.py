"""Score a saved program on new data, or with another model."""

from dataclasses import replace

from ..models import Model
from ..optimize import evaluate
from ..programs import Program
from ..support import InputError
from ..tasks import Problem, TaskData, match_label, sample_problems
from ._run import Run, RunFolder
from ._settings import Settings
from ._verdict import summarize


def evaluate_program(
    program: Program, data: TaskData, settings: Settings | None = None, *, split: str | None = None
) -> Run:
    """Score `program` on the problems that `problems_to_evaluate` gives."""
    settings = settings or Settings()
    problems = problems_to_evaluate(program, data, settings, split)
    folder = RunFolder("evaluate", data, problems, settings, models_of(program), program=program.dump_state())
    evaluations = {program.name: evaluate(program, problems)}
    results = summarize(evaluations, {program.name: program}, seed=settings.seed)
    if data.task.name == program.task.name and (split not in (None, "test") or "test" not in data.parts):
        remedy = (
            "They are unseen only if its run had this --seed and held out as many. By default, compile "
            "holds out none."
            if split == "test"
            else "--split test takes only those that compare holds out."
        )
        results["warnings"].append(
            f"The program was compiled on a task of this name, and may have seen these problems. {remedy}"
        )
    return folder.finish(results, evaluations, {program.name: program})


def problems_to_evaluate(
    program: Program, data: TaskData, settings: Settings, split: str | None
) -> list[Problem]:
    """Those of `split`: by default the source's test split, or else its dev split, or else every row.

    Where the source has no test split, "test" means the problems that `compare` holds out with this seed.
    """
    if split == "test" and split not in data.parts:
        problems = replace(settings, train_size=0, dev_size=1).split(data).test
    else:
        split = split or next((name for name in ("test", "dev") if name in data.parts), None)
        problems = sample_problems(problems_of(data, split), settings.test_size, settings.seed)
    if not problems:
        raise InputError("There are no problems to score. Raise --test-size, or choose another --split.")
    return [in_labels_of(program, problem, data) for problem in problems]


def problems_of(data: TaskData, split: str | None) -> list[Problem]:
    """A split as the source gives it. None, or "all", takes every row."""
    if split in (None, "all"):
        return [problem for part in data.parts.values() for problem in part]
    if split not in data.parts:
        raise InputError(
            f"{data.task.name} has no {split} split. Give --split one of: {', '.join(data.parts)}."
        )
    return data.parts[split]


def models_of(program: Program) -> list[Model]:
    """The answering model first."""
    models = {id(stage.model()): stage.model() for stage in reversed(program.stages().values())}
    return [model for model in models.values() if isinstance(model, Model)]


def in_labels_of(program: Program, problem: Problem, data: TaskData) -> Problem:
    labels = program.task.labels
    if bool(labels) != isinstance(problem.answer, str):
        wanted = "labels" if labels else "spans"
        raise InputError(
            f"The program answers with {wanted}, and this data does not. Try --answers {wanted}."
        )
    if not isinstance(problem.answer, str):
        return problem
    label = match_label(problem.answer, labels, data.aliases)
    if label is None:
        raise InputError(
            f"The data has the label {problem.answer!r}, which the program cannot give: it knows "
            f"{', '.join(labels)}. Correct the label, or compile on this data."
        )
    return replace(problem, answer=label)
