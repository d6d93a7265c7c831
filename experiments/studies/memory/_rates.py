"""Memory-error rates from a table of probes, with their intervals."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from ....metrics import rate_difference, rate_interval
from ....tasks import Problem, document_key
from ..._verdict import judge
from ._figures import LAST_STEP, MEASURES, memory_charts, memory_tables

_YES_SHARE_WORTH_A_WARNING = 90


class _Rates:
    """Rates over readable probes. Those of one problem go together, so whole documents are resampled."""

    def __init__(self, problems: Sequence[Problem], seed: int) -> None:
        self._documents, self._seed = [document_key(problem) for problem in problems], seed

    def of(self, probes: pl.DataFrame, measure: str) -> dict[str, Any] | None:
        if (counted := _measured(probes, measure)) is None:
            return None
        rows = sorted(set(counted["row"]))
        rate, low, high = rate_interval(_counts(counted, rows), **self._method(rows))
        return {"rate": rate, "low": low, "high": high, "probes": counted.height}

    def between(self, ours: pl.DataFrame, theirs: pl.DataFrame, measure: str) -> dict[str, Any] | None:
        rows = sorted(set(ours["row"]) & set(theirs["row"]))
        sides = (_measured(side.filter(pl.col("row").is_in(rows)), measure) for side in (ours, theirs))
        counts = [_counts(side, rows) for side in sides if side is not None]
        if len(counts) < 2:
            return None
        delta, low, high = rate_difference(*counts, **self._method(rows))
        verdict = judge(low, high, "more errors", "fewer errors")
        return {
            "measure": measure,
            "delta": delta,
            "low": low,
            "high": high,
            "verdict": verdict,
            "rows": len(rows),
        }

    def _method(self, rows: Sequence[int]) -> dict[str, Any]:
        return {"groups": [self._documents[row] for row in rows], "seed": self._seed}


def memory_results(
    probes: pl.DataFrame, names: Sequence[str], problems: Sequence[Problem], paper_task: str, seed: int
) -> dict[str, Any]:
    rates = _Rates(problems, seed)
    asked = {name: probes.filter(pl.col("program") == name) for name in names}
    readable = {name: rows.drop_nulls("error") for name, rows in asked.items()}
    entries = {name: _entry(asked[name], readable[name], rates) for name in names}
    differences = [
        {"program": name, "baseline": names[0], **found}
        for name in names[1:]
        for measure in ("stated", "balanced")
        if (found := rates.between(readable[name], readable[names[0]], measure))
    ]
    notes = [
        f"{name} was probed on {entry['problems']} of {len(problems)} problems: the others had no fact "
        "or no reply."
        for name, entry in entries.items()
        if entry["problems"] < len(problems)
    ]
    return {
        "verdict": _verdict(entries, differences),
        "memory": {"programs": entries, "differences": differences},
        "tables": [made for made in memory_tables(entries, differences, paper_task) if made["rows"]],
        "charts": memory_charts(entries) if any(entry["stated"] for entry in entries.values()) else [],
        "failed_calls": sum(entry["status"].get("failed", 0) for entry in entries.values()),
        "notes": notes,
        "warnings": [warning for name, entry in entries.items() for warning in _warnings(name, entry)],
    }


def _measured(probes: pl.DataFrame, measure: str) -> pl.DataFrame | None:
    """The probes that a measure counts, if there are any of each kind that it needs.

    The balanced rate weighs stated facts and controls equally, so that always yes is as bad as always no.
    """
    if measure == "balanced":
        probes = probes.with_columns(pl.col("kind").replace({"negated": "control", "unstated": "control"}))
        return probes if probes["kind"].n_unique() == 2 else None
    probes = probes.filter(pl.col("kind") == measure)
    return probes if probes.height else None


def _counts(probes: pl.DataFrame, rows: Sequence[int]) -> list[list[tuple[int, int]]]:
    totals = probes.group_by("row", "kind").agg(pl.col("error").sum(), pl.len())
    found = {(row, kind): (errors, trials) for row, kind, errors, trials in totals.iter_rows()}
    kinds = sorted({kind for _, kind in found})
    return [[found.get((row, kind), (0, 0)) for kind in kinds] for row in rows]


def _entry(asked: pl.DataFrame, readable: pl.DataFrame, rates: _Rates) -> dict[str, Any]:
    by_step = readable.with_columns(pl.col("step").clip(upper_bound=LAST_STEP)).partition_by(
        "step", as_dict=True
    )
    return {
        **{measure: rates.of(readable, measure) for measure in MEASURES},
        "right_answers": rates.of(readable.filter("answered_right"), "stated"),
        "wrong_answers": rates.of(readable.filter(~pl.col("answered_right")), "stated"),
        "by_step": [
            {
                "step": step,
                **{measure: rates.of(by_step[step,], measure) for measure in ("stated", "balanced")},
            }
            for (step,) in sorted(by_step)
        ],
        "said_yes": 100 * (readable["value"] == "yes").sum() / readable.height if readable.height else None,
        "problems": asked["row"].n_unique(),
        "probes": asked.height,
        "unreadable": asked.filter(pl.col("status") != "failed")["error"].null_count(),
        "status": dict(asked["status"].value_counts().sort("status").iter_rows()),
    }


def _warnings(name: str, entry: dict[str, Any]) -> Iterator[str]:
    if entry["balanced"] and entry["said_yes"] >= _YES_SHARE_WORTH_A_WARNING:
        yield (
            f"{name} said yes to {entry['said_yes']:.0f}% of all probes, the controls among them, so its "
            "rate on stated facts says nothing of its memory."
        )
    if overflowed := entry["status"].get("overflow"):
        yield f"{overflowed} of {name}'s probes did not fit the context."
    if entry["unreadable"]:
        yield f"The rates leave out {entry['unreadable']} of {name}'s probes, for lack of a readable reply."


def _verdict(entries: dict[str, Any], differences: list[dict[str, Any]]) -> str:
    rates = [
        f"{name} {entry['stated']['rate']:.1f}%"
        + (f" ({entry['balanced']['rate']:.1f}% balanced with the controls)" if entry["balanced"] else "")
        for name, entry in entries.items()
        if entry["stated"]
    ]
    if not rates:
        return "No probe got a readable reply, so there is no memory-error rate."
    sentences = [f"Memory errors on stated facts: {', '.join(rates)}."]
    # Where a program has both differences, the balanced one comes last and is the one to trust.
    for entry in {entry["program"]: entry for entry in differences}.values():
        outcome = (
            f"{entry['program']} makes {entry['verdict']} than {entry['baseline']} "
            f"by {abs(entry['delta']):.1f} points"
            if entry["verdict"].endswith("errors")
            else f"there is no detectable difference between {entry['program']} and {entry['baseline']}"
        )
        sentences.append(f"In the {entry['measure']} rate, {outcome}.")
    return " ".join(sentences)
