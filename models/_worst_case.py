"""The switch that a dry run turns on to find its upper bound."""

from contextlib import AbstractContextManager

import dspy


def assuming_the_worst(worst: bool) -> AbstractContextManager[None]:
    """A context in which each choice that would depend on replies goes the way that costs most."""
    return dspy.context(code_prompting_worst_case=worst)


def is_worst_case() -> bool:
    return bool(dspy.settings.get("code_prompting_worst_case"))
