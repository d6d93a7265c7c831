"""The command that helps a person to check a policy."""

from __future__ import annotations

import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..support import InputError, require_writable
from . import _options as option
from ._running import print_json
from ._terminal import WIDTH, plain, warn, wrap

if TYPE_CHECKING:
    from ..review import Review

DISAGREES = 4


@click.command()
@click.argument("policy_file", metavar="POLICY")
@click.option("--document", metavar="FILE", help="The rules that it translates: text, HTML, PDF or Word.")
@click.option(
    "--cases", metavar="TABLE", help="Facts, with the decided value in a column named after the outcome."
)
@click.option("--against", metavar="OLD", help="An earlier version of the policy, to show what changes.")
@click.option("--column", "columns", multiple=True, metavar="OURS=THEIRS", callback=option.column_names,
              help="Read a fact or an outcome from a column that has another name.")  # fmt: skip
@click.option(
    "--propose", metavar="TABLE", help="Write cases on both sides of each threshold, to be filled in."
)
@option.group(option.overwrite, option.as_json)
def review(policy_file: str, **flags: Any) -> None:
    """Check a policy against its document, decided cases or an earlier version.

    The exit code is 4 if a decided case disagrees with the policy.
    """
    from ..review import review_policy
    from ..tasks import check_table_path, read_document, write_rows

    inputs = [policy_file, flags["document"], flags["cases"], flags["against"]]
    if flags["propose"]:
        check_table_path(flags["propose"])
        _check_output("--propose", flags["propose"], inputs, flags["overwrite"])
    found = review_policy(
        policy_file,
        document=read_document(flags["document"]) if flags["document"] is not None else None,
        cases=flags["cases"],
        against=flags["against"],
        columns={ours: theirs[-1] for ours, theirs in flags["columns"].items()},
    )
    for warning in found.warnings:
        warn(warning)
    if flags["as_json"]:
        print_json(found.to_json())
    else:
        _print_summary(found, flags)
    if flags["propose"]:
        said = "No threshold decides an outcome, so there are no cases to propose."
        if rows := found.proposed_cases():
            write_rows(flags["propose"], rows, list(rows[0]))
            said = f"Wrote {len(rows):,} cases to {flags['propose']}. Fill in the outcomes, and give it to --cases."
        click.echo(plain(said), err=flags["as_json"])
    if found.agreement and found.agreement.counts["disagree"]:
        sys.exit(DISAGREES)


def _check_output(flag: str, out: str, inputs: list[str | None], may_replace: bool) -> None:
    path = Path(out).expanduser()
    if any(path.resolve() == Path(given).expanduser().resolve() for given in inputs if given):
        raise InputError(f"{flag} names the input {out}. Choose another file, so that it is kept.")
    if path.exists() and not may_replace:
        raise InputError(f"{out} exists, and may hold your work. Choose another {flag}, or add --overwrite.")
    require_writable(path)


def _print_summary(found: Review, flags: dict[str, Any]) -> None:
    from ..review import summarize

    for place, (depth, text) in enumerate(summarize(found)):
        if depth:
            click.echo(
                textwrap.indent(wrap(text, "- " * (depth == 1), WIDTH - 2 * depth), "  " * (2 * depth - 2))
            )
        else:
            click.echo("\n" * bool(place) + click.style(wrap(text), bold=True))
    if not flags["document"] and not flags["cases"] and not flags["against"]:
        click.echo("Add --document to compare it with the rules, or --cases to try decided cases.")


COMMANDS = (review,)
