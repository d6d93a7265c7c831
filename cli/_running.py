from typing import Any

from . import terminal
from ._inputs import Flags
from .terminal import (
    BAD_INPUT as BAD_INPUT,
    DISAGREES as DISAGREES,
    FAILED as FAILED,
    INCOMPLETE as INCOMPLETE,
    INTERRUPTED as INTERRUPTED,
    print_json as print_json,
)


class _Spent:
    def __init__(self, flags: Flags) -> None:
        self.usage = lambda: flags["ledger"].usage()


def calling_models(flags: Flags) -> Any:
    return terminal.calling_models(_Spent(flags), flags["as_json"])  # type: ignore
