"""What a dry run finds."""

import math
from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Cost:
    """Calls, tokens and dollars. `usd` is None if a price is unknown."""

    calls: float = 0
    prompt_tokens: float = 0
    completion_tokens: float = 0
    usd: float | None = 0.0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.calls + other.calls,
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            None if self.usd is None or other.usd is None else self.usd + other.usd,
        )

    def __mul__(self, times: float) -> "Cost":
        usd = None if self.usd is None else self.usd * times
        return Cost(self.calls * times, self.prompt_tokens * times, self.completion_tokens * times, usd)


@dataclass(frozen=True)
class Estimate:
    """What a job will cost beyond the replies that are cached. Estimates can be added and multiplied.

    Attributes:
        expected: The cost if replies are of the usual length.
        at_most: The cost if every reply runs to its cap, and the search tries its longest prompts.
    """

    expected: Cost = Cost()
    at_most: Cost = Cost()

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.expected + other.expected, self.at_most + other.at_most)

    def __mul__(self, times: float) -> "Estimate":
        return Estimate(self.expected * times, self.at_most * times)

    def describe(self) -> dict[str, dict[str, float | None]]:
        """Both figures as plain values, with whole calls and tokens."""
        return {
            figure: {name: value if name == "usd" else math.ceil(value) for name, value in cost.items()}
            for figure, cost in asdict(self).items()
        }
