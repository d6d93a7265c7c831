"""The pool of demonstrations that candidates draw on, bootstrapped from the training problems."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..metrics import is_correct
from ..models import CallFailed, ModelError
from ..programs import Program, Shown
from ..signatures import write_answer
from ..support import InputError
from ..tasks import Problem, answer_class
from ._evaluate import respond_all, show_all

# The seed that takes each class's shortest problems, where any other draws at random.
SHORTEST = -1
ATTEMPTS_PER_TRACE = 2


class Pool:
    """Up to `size` demonstrations for each class of answer.

    Short problems come first, because a demonstration is paid for again in every call. Annotated reasoning
    is used as it is. Otherwise the program is run, and traces that end in the right answer are kept.
    `notes` say what was done for a class that gave none.
    """

    def __init__(self, program: Program, problems: Sequence[Problem], size: int) -> None:
        self.notes: list[str] = []
        self._program = program
        self._shown: dict[Problem, Shown] = {}
        by_class = group_by_class(problems)
        if not by_class:
            raise InputError(
                "There are no labelled training problems to take demonstrations from. Give some."
            )
        if absent := [label for label in program.task.labels if label not in by_class]:
            self.notes.append(f"No training problem is labelled {', '.join(absent)}, so no demonstration is.")
        self._members = {name: self._fill(name, rows, size) for name, rows in by_class.items()}

    @property
    def most_per_class(self) -> int:
        return max(map(len, self._members.values()))

    def choose(self, per_class: int, seed: int) -> tuple[Problem, ...]:
        """With one seed, a larger count adds to the problems of a smaller one."""
        generator = random.Random(seed)
        columns = [m if seed == SHORTEST else generator.sample(m, len(m)) for m in self._members.values()]
        chosen: list[Problem] = []
        for rank in range(per_class):
            row = [column[rank] for column in columns if rank < len(column)]
            chosen += generator.sample(row, len(row))
        return tuple(chosen)

    def demonstrations(self, chosen: Sequence[Problem]) -> list[dict[str, Any]]:
        """Problems are translated only when a candidate first draws them."""
        return [
            {**self._program.answer_input(shown.text), "cot": problem.rationale, "answer": problem.answer}
            for problem, shown in zip(chosen, self._show(chosen), strict=True)
            if shown.text
        ]

    def _fill(self, name: str, rows: list[Problem], size: int) -> list[Problem]:
        if not self._program.options["reasoning"]:
            return [replace(row, rationale="") for row in rows[:size]]
        if annotated := [row for row in rows if row.rationale]:
            return annotated[:size]
        kept: list[Problem] = []
        untried = rows[: size * ATTEMPTS_PER_TRACE]
        while untried and len(kept) < size:
            wave, untried = untried[: size - len(kept)], untried[size - len(kept) :]
            kept += self._right_traces(wave, self._show(wave))
        return kept or [self._stand_in(name, rows[0])]

    def _stand_in(self, name: str, problem: Problem) -> Problem:
        (shown,) = self._show([problem])
        hint = f"\nThe right answer is {write_answer(problem.answer or ())}. Explain why."
        explained = self._right_traces([problem], [replace(shown, text=shown.text + hint)])
        how = (
            "reasoning that the model wrote when told the answer"
            if explained
            else "the answer with no reasoning"
        )
        self.notes.append(
            f"No {self._program.name} trace ended in '{name}', so its demonstration shows {how}."
        )
        return explained[0] if explained else problem

    def _right_traces(self, problems: Sequence[Problem], shown: Sequence[Shown]) -> list[Problem]:
        traces = require_replies(respond_all(self._program, shown, f"{self._program.name} bootstrap"))
        return [
            replace(problem, rationale=trace.cot)
            for problem, trace in zip(problems, traces, strict=True)
            # A trace is judged by the model's own answer, not by one that the check put right.
            if trace.status == "ok"
            and trace.cot
            and is_correct(problem.answer or (), trace.get("model_answer", trace.answer))
        ]

    def _show(self, problems: Sequence[Problem]) -> list[Shown]:
        bare = [replace(problem, rationale="") for problem in problems]
        new = [problem for problem in dict.fromkeys(bare) if problem not in self._shown]
        made = show_all(self._program, new, f"{self._program.name} demonstrations")
        self._shown.update(zip(new, require_replies(made), strict=True))
        return [self._shown[problem] for problem in bare]


def group_by_class(problems: Sequence[Problem]) -> dict[str, list[Problem]]:
    """The labelled problems of each class, shortest first."""
    by_class: dict[str, list[Problem]] = {}
    for problem in sorted(problems, key=lambda p: sum(map(len, p.inputs().values())) + len(p.rationale)):
        if problem.answer is not None:
            by_class.setdefault(answer_class(problem.answer), []).append(problem)
    return dict(sorted(by_class.items()))


def require_replies(outcomes: Sequence[Any]) -> list[Any]:
    """Going on without a demonstration would make the compiled program depend on a passing fault."""
    for outcome in outcomes:
        if isinstance(outcome, CallFailed) or getattr(outcome, "status", "") == "failed":
            raise ModelError(
                "A call for a demonstration failed after its retries: "
                f"{getattr(outcome, 'reason', outcome)}. Check the server and --base-url, then run the same "
                "command again: every reply so far is cached."
            )
    return list(outcomes)
