"""Tell when two numbers in generated code may be version numbers, and not decimals."""

import re

_ENDS_IN_ZERO = re.compile(r"\d+\.[1-9]0")


def may_be_versions(one: str, other: str) -> bool:
    """Whether a final zero may decide how two numbers compare: 3.10 is below 3.9, but version 3.10 is above.

    Without such a zero, nothing in the spelling sets a version apart, so 3.11 is always a decimal.
    """
    shorter, longer = sorted((one, other), key=len)
    return bool(_ENDS_IN_ZERO.fullmatch(longer)) and shorter[:-1] == longer[:-2] and shorter >= longer[:-1]
