"""Run a program on problems, and score what it answers."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import dspy

from ..metrics import score_answers
from ..models import CallFailed
from ..programs import Program, Shown
from ..tasks import Problem, Task
from ._parallel import Item, Result, map_calls

# For language models that are not ours, and so do not say what suits their server.
_USUAL_CONCURRENCY = 8


@dataclass(frozen=True)
class Evaluation:
    """A prediction for each problem, in order.

    One with the status "failed" or "missing" has no reply. It says nothing of the program, and is not scored.
    """

    task: Task
    problems: Sequence[Problem]
    predictions: Sequence[dspy.Prediction]

    @property
    def metrics(self) -> dict[str, float]:
        answered = [pair for pair in zip(self.problems, self.predictions, strict=True) if is_scored(pair[1])]
        if not answered:
            reason = self.predictions[0].reason if self.predictions else "there are no problems"
            raise CallFailed(
                f"Nothing could be scored: {reason}. Check the server and --base-url, and run again."
            )
        gold: list[Any] = [problem.answer for problem, _ in answered]
        return score_answers(gold, [prediction.answer for _, prediction in answered], self.task.labels)

    @property
    def score(self) -> float:
        return self.metrics[self.task.metric]

    @property
    def status(self) -> dict[str, int]:
        return dict(Counter(prediction.status for prediction in self.predictions))


def is_scored(prediction: dspy.Prediction) -> bool:
    return prediction.status not in ("failed", "missing")


def evaluate(
    program: Program, problems: Iterable[Problem | dspy.Example], *, activity: str = ""
) -> Evaluation:
    """Answer every problem. Each stage is run for all of them in turn, so that servers' prefix caches hit."""
    rows = as_problems(problems, program.task)
    activity = activity or program.name
    shown = show_all(program, rows, activity)
    return Evaluation(program.task, rows, respond_all(program, shown, activity))


def show_all(program: Program, problems: Sequence[Problem], activity: str) -> list[Shown | CallFailed]:
    return show_together([(program, problems)], activity)[0]


def respond_all(
    program: Program, shown: Sequence[Shown | CallFailed], activity: str
) -> list[dspy.Prediction]:
    return respond_together([(program, shown)], activity)[0]


def show_together(
    jobs: Sequence[tuple[Program, Sequence[Problem]]], activity: str
) -> list[list[Shown | CallFailed]]:
    """`show_all` for several programs of one kind and model, with no pause between them."""
    if "translate" not in jobs[0][0].stages():
        return [[program.show(**problem.inputs()) for problem in problems] for program, problems in jobs]
    return _map_by_prefix(
        lambda program, problem: program.show(**problem.inputs()),
        jobs,
        opening=lambda problem: problem.document,
        stage="translate",
        activity=f"{activity}: translating",
    )


def respond_together(
    jobs: Sequence[tuple[Program, Sequence[Shown | CallFailed]]], activity: str
) -> list[list[dspy.Prediction]]:
    """`respond_all` for several programs of one model, with no pause between them."""
    outcomes = _map_by_prefix(
        lambda program, shown: program.respond(shown) if isinstance(shown, Shown) else shown,
        jobs,
        opening=lambda shown: shown.text if isinstance(shown, Shown) else "",
        stage="answer",
        activity=f"{activity}: answering",
    )
    return [list(map(as_prediction, made)) for made in outcomes]


def _map_by_prefix(
    function: Callable[[Program, Item], Result],
    jobs: Sequence[tuple[Program, Sequence[Item]]],
    *,
    opening: Callable[[Item], str],
    stage: str,
    activity: str,
) -> list[list[Result | CallFailed]]:
    """Requests that begin alike are sent in a row: a program's together, and within those a document's."""
    order = [
        (job, index)
        for job, (_, items) in enumerate(jobs)
        for _, index in sorted((opening(item), index) for index, item in enumerate(items))
    ]
    made = map_calls(
        lambda place: function(jobs[place[0]][0], jobs[place[0]][1][place[1]]),
        order,
        concurrency=concurrency_of(jobs[0][0], stage),
        activity=activity,
    )
    results = dict(zip(order, made, strict=True))
    return [[results[job, index] for index in range(len(items))] for job, (_, items) in enumerate(jobs)]


def concurrency_of(program: Program, stage: str) -> int:
    return getattr(program.stages()[stage].model(), "concurrency", _USUAL_CONCURRENCY)


def as_problems(examples: Iterable[Problem | dspy.Example], task: Task) -> list[Problem]:
    """DSPy's optimizers take examples, so ours do too."""
    problems = []
    for example in examples:
        if not isinstance(example, Problem):
            names = (f.name for f in fields(Problem) if f.compare)
            given = {name: example[name] for name in names if example.get(name) is not None}
            if not task.labels and "answer" in given:
                spans = given["answer"]
                given["answer"] = (spans,) if isinstance(spans, str) else tuple(spans)
            example = Problem(**given)
        problems.append(example)
    return problems


def as_prediction(outcome: Any) -> dspy.Prediction:
    if isinstance(outcome, CallFailed):
        return dspy.Prediction(
            answer=None, cot="", reply="", status="failed", reason=str(outcome), charges=()
        )
    return outcome
