"""Convert between our problems and metrics and those that DSPy's optimizers take."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any

import dspy

from ..programs import Vote
from ..programs.modules import task_of
from ..signatures.prompt import write_answer
from ..support import InputError
from ..tasks import Problem, Task

_PROBLEM_FIELDS = [problem_field.name for problem_field in fields(Problem) if problem_field.compare]


@dataclass(frozen=True, kw_only=True)
class _ProblemWithInputs(Problem):
    """A problem made from a `dspy.Example` that has `further` inputs, beyond a problem's own."""

    further: Mapping[str, Any] = field(default_factory=dict, hash=False)


def as_problems(examples: Iterable[Problem | dspy.Example], task: Task) -> list[Problem]:
    return [row if isinstance(row, Problem) else _as_problem(row, task) for row in examples]


def as_examples(problems: Iterable[Problem], module: dspy.Module) -> list[dspy.Example]:
    """Examples with the inputs that `module` takes, for DSPy's own optimizers."""
    examples = []
    for problem in problems:
        inputs = inputs_for(module, problem)
        examples.append(dspy.Example(problem.inputs() | inputs, answer=problem.answer).with_inputs(*inputs))
    return examples


def size_of(problem: Problem) -> int:
    return sum(map(len, problem.inputs().values()))


def task_for(module: dspy.Module, examples: Sequence[Problem | dspy.Example], given: Task | None) -> Task:
    """The task that is given, or else the module's own, or else one with the labels of `examples`."""
    if task := given or task_of(module):
        return task
    answers = [answer for row in examples if (answer := getattr(row, "answer", None)) is not None]
    if any(isinstance(answer, list | tuple) for answer in answers):
        return Task(labels=())
    usual = Task()
    if all(usual.normalise(answer) for answer in answers):
        return usual
    return Task(labels=tuple(sorted(set(map(str, answers)))))


def inputs_for(module: dspy.Module, problem: Problem) -> dict[str, Any]:
    """The parts of `problem` that the module names, or all of them if it takes any keyword.

    A module that names `facts` also gets the record that the scenario was built from, if there is one.
    """
    if isinstance(module, Vote):
        return inputs_for(module.program, problem)
    inputs: dict[str, Any] = problem.inputs() | dict(getattr(problem, "further", {}))
    if isinstance(module, dspy.Predict | dspy.ChainOfThought):
        predictor: Any = module.predictors()[0]
        named = predictor.signature.input_fields
        wanted, required = list(named), [name for name in named if named[name].is_required()]
        takes_any = False
    else:
        wanted, required, takes_any = _parameters(type(module))
        if "facts" in wanted and problem.facts is not None:
            inputs["facts"] = problem.facts
    if missing := [name for name in required if name not in inputs]:
        raise InputError(
            f"{type(module).__name__} takes the input {missing[0]!r}, which the problems lack. They have "
            f"{', '.join(inputs)}: use those names."
        )
    return {name: value for name, value in inputs.items() if takes_any or name in wanted}


def example_metric(task: Task) -> Callable[..., Any]:
    """The task's metric for one example, as DSPy's optimizers call it.

    Args:
        task: Its metric is used if that is a function. Otherwise a right answer scores 1.

    Returns:
        A function that gives a score. For GEPA it gives feedback too: the right answer, and what the check
        found in the code.

    Example:
        >>> example_metric(Task())(dspy.Example(answer="yes"), dspy.Prediction(answer="Yes"))
        1.0
    """

    def metric(
        example: Any, prediction: Any, trace: Any = None, pred_name: str | None = None, pred_trace: Any = None
    ) -> Any:
        (problem,) = as_problems([example], task)
        answer = task.normalise(prediction.get("answer"))
        if callable(task.metric):
            result: Any = task.metric(example, prediction)
        else:
            result = task.is_correct(problem.answer or (), answer)
        score = float(getattr(result, "score", result))
        if pred_name is None:
            return score
        feedback = getattr(result, "feedback", None) or _feedback(problem, prediction)
        return dspy.Prediction(score=score, feedback=feedback)

    return metric


def _feedback(problem: Problem, made: dspy.Prediction) -> str:
    lines = [f"The right answer is {write_answer(problem.answer or ())}."]
    if made.get("status", "ok") != "ok":
        lines.append(f"The reply was {made.status}.")
    if made.get("gaps"):
        lines.append(f"The code of {made.gaps} sentences was missing or garbled.")
    if check := made.get("check"):
        outcome = "could not judge" if check == "undecided" else check
        lines.append(f"The check of the code {outcome} the model's answer. {made.reason}")
    lines += [f"It rests on: {source}" for source in made.get("sources") or ()]
    lines += [f"A fact is missing: {fact}" for fact in made.get("missing") or ()]
    return "\n".join(lines)


def _as_problem(example: dspy.Example, task: Task) -> Problem:
    given: Any = {name: example[name] for name in _PROBLEM_FIELDS if example.get(name) is not None}
    if "answer" in given:
        answer = task.normalise(given["answer"])
        given["answer"] = given["answer"] if answer is None else answer
    further = {name: example[name] for name in example._input_keys or () if name not in _PROBLEM_FIELDS}
    given = {"document": "", "question": ""} | given
    return _ProblemWithInputs(**given, further=further) if further else Problem(**given)


@cache
def _parameters(kind: Any) -> tuple[list[str], list[str], bool]:
    """The parameters that `forward` names, those that it requires, and whether it takes any other."""
    _, *parameters = inspect.signature(kind.forward).parameters.values()
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
    return [p.name for p in named], [p.name for p in named if p.default is p.empty], takes_any
