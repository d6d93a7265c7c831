"""The pool of demonstrations that candidates draw on, bootstrapped from the training problems."""

import random
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import dspy

from ..models import CallFailed, ModelError
from ..programs.modules import intercept_answers, name_of, stages_of, translates
from ..programs.stage import Stage
from ..signatures.prompt import write_answer
from ..support import InputError
from ..tasks import Problem, Task
from .evaluation import answerer
from .examples import size_of, task_for
from .parallel import map_calls, workers_for

# "annotation" takes the problem's own reasoning as the reply, at no call. "hint" tells the model the answer.
Help = Literal["none", "annotation", "hint"]
# A call of a predictor: its inputs and its outputs.
Demo = dict[str, Any]

# The seed that takes each class's shortest problems, where any other draws at random.
SHORTEST = -1
ATTEMPTS_PER_TRACE = 2
_LARGEST_POOL = 6
_LONGEST_TRACE = 1000


class Trace(NamedTuple):
    """A prediction, and the last call of each predictor on the way to it."""

    prediction: dspy.Prediction
    demos: dict[str, Demo]


def pool_size(trials: int) -> int:
    return min(trials, _LARGEST_POOL)


class Pool:
    """Up to `size` demonstrations for each class of answer.

    Short problems come first, because a demonstration is paid for again in every call. Annotated reasoning
    is used as it is. Otherwise the program is run, and traces that end in the right answer are kept.
    `notes` say what was done for a class that gave none.
    """

    def __init__(
        self, program: dspy.Module, problems: Sequence[Problem], size: int, task: Task | None = None
    ) -> None:
        self.notes: list[str] = []
        self.task = task_for(program, problems, task)
        self._program = program
        self._demos: dict[Problem, dict[str, Demo]] = {}
        by_class = _group_by_class(problems, self.task)
        if not by_class:
            raise InputError(
                "There are no labelled training problems to take demonstrations from. Give some."
            )
        if absent := [label for label in self.task.labels if label not in by_class]:
            self.notes.append(f"No training problem is labelled {', '.join(absent)}, so no demonstration is.")
        self._members = self._fill(by_class, size)

    @property
    def most_per_class(self) -> int:
        return max(map(len, self._members.values()))

    def choose(self, per_class: int, seed: int) -> tuple[Problem, ...]:
        """Draw up to `per_class` problems of each class. With one seed, a larger draw holds a smaller."""
        generator = random.Random(seed)
        columns = [m if seed == SHORTEST else generator.sample(m, len(m)) for m in self._members.values()]
        chosen: list[Problem] = []
        for rank in range(per_class):
            row = [column[rank] for column in columns if rank < len(column)]
            chosen += generator.sample(row, len(row))
        return tuple(chosen)

    def teach(self, program: dspy.Module, chosen: Sequence[Problem]) -> None:
        """Give each predictor but the translators its calls on the `chosen` problems.

        They come after a predictor's built-in demonstrations, which cover cases that a few problems miss.
        """
        if untraced := [problem for problem in chosen if problem not in self._demos]:
            traces = self._traces([(problem, "annotation") for problem in untraced])
            self._demos |= {problem: trace.demos for problem, trace in zip(untraced, traces, strict=True)}
        for name, predictor in program.named_predictors():
            if not translates(predictor):
                traced = [demo for problem in chosen if (demo := self._demos[problem].get(name))]
                predictor.demos = [dict(demo) for demo in (*getattr(predictor, "written", ()), *traced)]

    def _fill(self, by_class: dict[str, list[Problem]], size: int) -> dict[str, list[Problem]]:
        """All classes are tried together, in waves that ask only for as many traces as are still wanted."""
        members: dict[str, list[Problem]] = {name: [] for name in by_class}
        untried = {
            name: ([row for row in rows if row.rationale] or rows)[: size * ATTEMPTS_PER_TRACE]
            for name, rows in by_class.items()
        }
        if all(translates(each) or _takes_annotation(each) for each in self._program.predictors()):
            # These are translated only if a candidate draws them.
            members = {name: [row for row in untried[name][:size] if row.rationale] for name in by_class}
            untried = {name: [] if members[name] else untried[name] for name in by_class}
        while wave := [(name, row) for name in members for row in untried[name][: size - len(members[name])]]:
            traces = self._traces([(row, "annotation" if row.rationale else "none") for _, row in wave])
            for (name, row), trace in zip(wave, traces, strict=True):
                untried[name].remove(row)
                if self._is_sound(row, trace):
                    members[name].append(self._keep(row, trace))
        return {name: kept or self._stand_in(name, by_class[name][0]) for name, kept in members.items()}

    def _stand_in(self, label: str, problem: Problem) -> list[Problem]:
        """A demonstration for a class that the program never got right, made by telling it the answer."""
        (trace,) = self._traces([(problem, "hint")])
        opening = f"No {name_of(self._program)} trace ended in '{label}', so"
        if self._is_sound(problem, trace):
            self.notes.append(
                f"{opening} its demonstration shows reasoning that the model wrote when told the answer."
            )
            return [self._keep(problem, trace)]
        corrected = {
            name: _only(predictor.signature.input_fields, demo) | {"cot": "", "answer": problem.answer}
            for name, predictor in stages_of(self._program).items()
            if "answer" in (demo := trace.demos.get(name, {}))
        }
        if not corrected:
            self.notes.append(f"{opening} it has no demonstration.")
            return []
        self.notes.append(f"{opening} its demonstration shows the answer with no reasoning.")
        return [self._keep(problem, Trace(dspy.Prediction(cot=""), corrected))]

    def _traces(self, lessons: Sequence[tuple[Problem, Help]]) -> list[Trace]:
        activity, workers = f"{name_of(self._program)} demonstrations", workers_for(self._program)
        return require_replies(map_calls(self._trace, lessons, concurrency=workers, activity=activity))

    def _trace(self, lesson: tuple[Problem, Help]) -> Trace:
        """Run a copy of the program, with its answering stages told the answer or given the whole reply."""
        problem, help_given = lesson
        hint = f"\nThe right answer is {write_answer(problem.answer or ())}. Explain why."
        calls: list[Any] = []

        def helped(stage: Stage, inputs: Demo, ask: Callable[..., dspy.Prediction]) -> dspy.Prediction:
            reasons, shown = stage.adapter.reasoning, stage.places.main_input
            if id(stage) not in names:
                return ask(**inputs)
            if _takes_annotation(stage) and (help_given == "annotation" or not reasons):
                cot = problem.rationale if reasons else ""
                made = dspy.Prediction(cot=cot, answer=problem.answer, status="ok", reply="")
            else:
                made = ask(**inputs | ({shown: inputs[shown] + hint} if help_given == "hint" else {}))
            calls.append((stage, inputs, made))
            return made

        module = intercept_answers(self._program, helped)
        names = {id(predictor): name for name, predictor in module.named_predictors()}
        with dspy.context(trace=calls, max_trace_size=_LONGEST_TRACE):
            prediction = answerer().attempt(module, problem, self.task)
        demos = {
            names[id(predictor)]: _only(predictor.signature.fields, {**inputs, **outputs})
            for predictor, inputs, outputs in calls
            if id(predictor) in names
        }
        return Trace(prediction, demos)

    def _is_sound(self, problem: Problem, trace: Trace) -> bool:
        made = trace.prediction
        # A trace is judged by the model's own answer, not by one that the check put right.
        is_right = self.task.is_correct(problem.answer or (), made.get("model_answer", made.answer))
        must_reason = getattr(self._program, "options", {}).get("reasoning")
        lacks_reasoning = must_reason and any(demo.get("cot") == "" for demo in trace.demos.values())
        return made.status == "ok" and is_right and not lacks_reasoning

    def _keep(self, problem: Problem, trace: Trace) -> Problem:
        member = replace(problem, rationale=trace.prediction.cot)
        self._demos[member] = trace.demos
        return member


def _only(names: Container[str], values: Demo) -> Demo:
    return {name: value for name, value in values.items() if name in names}


def _takes_annotation(predictor: dspy.Predict) -> bool:
    """Whether a problem's own reasoning and answer are all that the predictor has to give."""
    return (
        isinstance(predictor, Stage) and predictor.places.has_answer and not predictor.places.further_outputs
    )


def _group_by_class(problems: Sequence[Problem], task: Task) -> dict[str, list[Problem]]:
    """The labelled problems of each class, shortest first."""
    by_class: dict[str, list[Problem]] = {}
    for problem in sorted(problems, key=lambda p: size_of(p) + len(p.rationale)):
        if problem.answer is not None:
            by_class.setdefault(task.answer_class(problem.answer), []).append(problem)
    return dict(sorted(by_class.items()))


def require_replies(outcomes: Sequence[Any]) -> list[Any]:
    """Raise if any call failed. Otherwise a temporary fault would change the compiled program."""
    for outcome in outcomes:
        if isinstance(outcome, CallFailed):
            raise ModelError(
                f"A call for a demonstration failed after its retries: {outcome}. Check the server and "
                "--base-url, then run the same command again: every reply so far is cached."
            )
    return list(outcomes)
