"""The command that helps a person to check a policy."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..support import InputError, require_writable
from . import _options as option
from ._estimating import print_estimate
from ._inputs import Flags, models_from, require_not_an_input
from ._running import DISAGREES, INCOMPLETE, calling_models, print_json
from ._summary import usage_sentence
from ._terminal import WIDTH, plain, warn, wrap

if TYPE_CHECKING:
    from ..review import Repair, Review


@click.command()
@click.argument("policy_file", metavar="POLICY")
@click.option("--document", metavar="FILE", help="The rules that it translates: text, HTML, PDF or Word.")
@click.option("--cases", metavar="TABLE",
              help="Facts, with the decided value in a column named after the outcome.")  # fmt: skip
@click.option("--against", metavar="OLD", help="An earlier version of the policy, to show what changes.")
@click.option("--column", "columns", multiple=True, metavar="OURS=THEIRS", callback=option.column_names,
              help="Read a fact or an outcome from a column that has another name.")  # fmt: skip
@click.option("--out", metavar="FILE.html", help="Write the review as a page that works offline.")
@click.option("--propose", metavar="TABLE", help="Write cases on both sides of each threshold, to fill in.")
@click.option("--repair", is_flag=True, help="Have a model propose changes. Nothing is written unasked.")
@click.option("--accept", metavar="ID", multiple=True, help="Write the repair that has this id. Repeatable.")
@click.option("--max-tokens", type=click.IntRange(min=1), help="The cap on a repair's reply. [4096]")
@option.group(option.model, option.cache_dir, option.dry_run, option.overwrite, option.as_json)
def review(policy_file: str, **flags: Any) -> None:
    """Check a policy against its document, decided cases or an earlier version.

    Only --repair uses a model. The exit code is 4 if a decided case disagrees with the policy.
    """
    from ..review import summarize, verdict, write_review

    _check_flags(policy_file, flags)
    found = _review(policy_file, flags)
    for warning in found.warnings:
        warn(warning)
    if flags["dry_run"]:
        from ..experiments import estimate

        print_estimate(estimate(lambda: _repairs(found, flags)), flags)
        return
    if not flags["as_json"]:
        _print(summarize(found))
    repairs, results = [], {}
    if flags["repair"]:
        with calling_models(flags):
            repairs = _repairs(found, flags)
        accepted = _offer(repairs, policy_file, flags)
        results = {"repairs": [repair.to_json() | {"accepted": repair in accepted} for repair in repairs]}
        results |= {"usage": flags["ledger"].usage()}
        if accepted:
            found, repairs = _review(policy_file, flags), []
            _say(wrap(verdict(found)), flags)
    if flags["propose"]:
        _write_proposals(found, flags)
    if flags["out"]:
        _say(f"Page: {write_review(found, flags['out'], repairs)}", flags)
    if flags["as_json"]:
        print_json(found.to_json() | results)
    elif not (flags["document"] or flags["cases"] or flags["against"]):
        click.echo("Add --document to compare it with the rules, or --cases to try decided cases.")
    if found.agreement and found.agreement.counts["disagree"]:
        sys.exit(DISAGREES)
    if any(repair.faults and not repair.edits for repair in repairs):
        sys.exit(INCOMPLETE)


def _check_flags(policy_file: str, flags: Flags) -> None:
    from ..pages import is_our_page
    from ..tasks import check_table_path

    for name in ("accept", "dry_run"):
        if flags[name] and not flags["repair"]:
            raise InputError(f"--{name.replace('_', '-')} is for repairs. Add --repair, or leave it out.")
    if flags["repair"] and not (flags["document"] or flags["cases"]):
        raise InputError("--repair needs something to repair the policy by. Add --document, --cases or both.")
    if flags["out"] and Path(flags["out"]).suffix.lower() not in (".html", ".htm"):
        raise InputError("--out names a web page. End it with .html, as in --out review.html.")
    inputs = [policy_file, flags["document"], flags["cases"], flags["against"]]
    for name in filter(flags.get, ("out", "propose")):
        path = Path(flags[name]).expanduser()
        require_not_an_input(f"--{name}", path, *inputs)
        if path.exists() and not (flags["overwrite"] or is_our_page(path)):
            raise InputError(
                f"{path} exists, and may hold work. Choose another --{name}, or add --overwrite."
            )
        (require_writable if name == "out" else check_table_path)(path)


def _review(policy_file: str, flags: Flags) -> Review:
    from ..review import review_policy
    from ..tasks import read_document

    return review_policy(
        policy_file,
        document=read_document(flags["document"], keep_lines=True) if flags["document"] is not None else None,
        cases=flags["cases"],
        against=flags["against"],
        columns={ours: theirs[-1] for ours, theirs in flags["columns"].items()},
    )


def _repairs(found: Review, flags: Flags) -> list[Repair]:
    from ..review import propose_repairs

    model, translator = models_from(flags)
    return propose_repairs(found, translator or model, max_tokens=flags["max_tokens"])


def _offer(repairs: list[Repair], policy_file: str, flags: Flags) -> list[Repair]:
    """Show each repair, and write those that --accept names or that a person at a terminal agrees to."""
    from ..review import accept_repair, summarize_repair

    offered = [repair.id for repair in repairs if repair.id]
    unknown = [name for name in flags["accept"] if name not in offered]
    can_ask = sys.stdin.isatty() and sys.stdout.isatty() and not (flags["as_json"] or flags["accept"])
    accepted = []
    for repair in repairs:
        if not flags["as_json"]:
            click.echo()
            _print(summarize_repair(repair))
            _print_diff(repair.diff)
        is_named = repair.id in flags["accept"] and not unknown
        if is_named or (
            repair.id and can_ask and click.confirm(plain(f"Make this change in {policy_file}?"))
        ):
            accept_repair(repair, policy_file)
            accepted.append(repair)
            _say(f"Made repair {repair.id} in {policy_file}.", flags)
    if unknown:
        choice = (
            f"Read the repairs, and choose from {', '.join(offered)}." if offered else "None is proposed."
        )
        raise InputError(f"No repair has the id {unknown[0]}, so nothing is written. {choice}")
    if not flags["as_json"]:
        spent = usage_sentence(flags["ledger"].usage()) if repairs else "There is nothing to repair."
        click.echo(f"\n{wrap(spent)}")
    if offered and not accepted and not can_ask:
        _say(wrap("Nothing is written. To make a repair, add --accept and its id to this command."), flags)
    return accepted


def _write_proposals(found: Review, flags: Flags) -> None:
    from ..tasks import write_rows

    if rows := found.proposed_cases():
        write_rows(flags["propose"], rows, list(rows[0]))
        _say(f"Wrote {len(rows):,} cases to {flags['propose']}. Fill them in, and give it to --cases.", flags)
    else:
        _say("No threshold decides an outcome, so there are no cases to propose.", flags)


def _say(message: str, flags: Flags) -> None:
    click.echo(plain(message), err=flags["as_json"])


def _print(paragraphs: Iterable[tuple[int, str]]) -> None:
    for place, (depth, text) in enumerate(paragraphs):
        if depth:
            wrapped = wrap(text, "- " * (depth == 1), WIDTH - 2 * depth)
            click.echo(textwrap.indent(wrapped, "  " * (2 * depth - 2)))
        else:
            click.echo("\n" * bool(place) + click.style(wrap(text), bold=True))


def _print_diff(diff: str) -> None:
    for line in plain(diff).splitlines():
        click.secho(line, fg={"+": "green", "-": "red"}.get(line[:1]))


COMMANDS = (review,)
