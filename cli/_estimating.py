"""Dry runs: estimate a job instead of running it, and print what that found."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

from ._inputs import Flags
from ._running import calling_models, print_json, run_experiment
from ._summary import dollars, table
from ._terminal import wrap

if TYPE_CHECKING:
    from ..experiments import Estimate, Run


def run_or_estimate(
    experiment: Callable[..., Run],
    estimate: Callable[..., Estimate],
    flags: Flags,
    *given: Any,
    **options: Any,
) -> None:
    if flags["dry_run"]:
        with calling_models(flags):
            found = estimate(*given, **options)
        print_estimate(found, flags)
    else:
        run_experiment(lambda: experiment(*given, **options), flags)


def print_estimate(estimate: Estimate, flags: Flags) -> None:
    figures = estimate.describe()
    notes = list(_notes(figures["expected"], flags))
    if flags["as_json"]:
        print_json({"dry_run": True, "estimate": figures, "notes": notes, "usage": flags["ledger"].usage()})
        return
    rows = [
        [
            name.replace("_", " "),
            *(f"{cost[kind]:,}" for kind in ("calls", "prompt_tokens", "completion_tokens")),
            "unknown" if cost["usd"] is None else dollars(cost["usd"]),
        ]
        for name, cost in figures.items()
    ]
    lines = table(["", "calls", "tokens in", "tokens out", "price"], rows)
    click.echo("\n".join(["Dry run: no model was called.", "", *lines, "", *map(wrap, notes)]))


def _notes(expected: dict[str, Any], flags: Flags) -> Iterator[str]:
    yield "Cached replies are free, and are left out. The upper bound has every reply run to its cap."
    if expected["usd"] is None:
        yield "The price is unknown. Give it in dollars per million tokens with --price PROMPT,COMPLETION."
    totals = {"tokens": expected["prompt_tokens"] + expected["completion_tokens"], "usd": expected["usd"]}
    for unit, total in totals.items():
        if (cap := flags[f"budget_{unit}"]) is not None and total > cap:
            yield f"The run is likely to stop at --budget-{unit} before it is done."
