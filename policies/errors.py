"""Mistakes in a policy, and in the facts of a case."""

from collections.abc import Sequence

from ..support import InputError

_WIDEST_EXCERPT = 100


class PolicyError(InputError):
    """A mistake in a policy. The message shows its line, a caret, and what to write instead.

    Attributes:
        problem: What is wrong, and what to write instead.
        line: The line of the mistake in the policy's source, counted from 1.
        column: The place in that line, counted from 1.
        others: The mistakes found in other functions of the same policy.
    """

    def __init__(
        self,
        problem: str,
        line: int = 1,
        column: int = 1,
        code: str = "",
        place: str = "The policy",
        others: Sequence["PolicyError"] = (),
    ) -> None:
        self.problem, self.line, self.column, self.others = problem, line, column, tuple(others)
        start = max(0, column - _WIDEST_EXCERPT + 20) if len(code) > _WIDEST_EXCERPT else 0
        excerpt = "".join(c if c.isprintable() else " " for c in code[start : start + _WIDEST_EXCERPT])
        pointer = f"\n    {excerpt}\n    {' ' * (column - 1 - start)}^" if excerpt.strip() else ""
        super().__init__("\n".join([f"{place}: {problem}{pointer}", *map(str, others)]))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.problem,), {**self.__dict__, "args": self.args}


class FactError(InputError):
    """A fact that cannot be read as its type.

    Attributes:
        fact: The dotted path of the fact, such as `applicant.age`.
        problem: What is wrong with its value, and what to give instead.
    """

    def __init__(self, fact: str, problem: str) -> None:
        self.fact, self.problem = fact, problem
        super().__init__(f"{fact}: {problem}" if fact else problem)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.fact, self.problem)
