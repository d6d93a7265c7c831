from typing import Any

from . import summary
from ._inputs import Flags


def print_estimate(estimate: Any, flags: Flags) -> None:
    summary.print_estimate(estimate, flags["ledger"], flags["as_json"])
