"""The command that helps a person to check a policy."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..support import InputError
from ..support.files import require_writable
from . import options
from .inputs import Connection, require_not_an_input
from .options import ModelOptions, NotationOptions, flag, switch
from .summary import print_estimate
from .terminal import (
    DISAGREES,
    INCOMPLETE,
    WIDTH,
    calling_models,
    plain,
    print_json,
    usage_sentence,
    warn,
    wrap,
)

if TYPE_CHECKING:
    from ..review import Repair, Review


@dataclass(frozen=True)
class EvidenceOptions(NotationOptions):
    """What a policy is held against."""

    document: str | None = flag(
        "--document",
        "The rules that it translates: text, HTML, PDF or Word, or a folder of those.",
        metavar="FILE|DIR",
    )
    cases: str | None = flag(
        "--cases",
        "Facts, with the decided value in a column named after the outcome, or a server's log.",
        metavar="TABLE",
    )
    against: str | None = flag(
        "--against", "An earlier version of the policy, to show what changes.", metavar="OLD"
    )
    columns: dict[str, list[str]] = flag(
        "--column",
        "Read a fact or an outcome from a column that has another name.",
        default=(),
        multiple=True,
        metavar="OURS=THEIRS",
        callback=options.column_names,
    )


@dataclass(frozen=True)
class Actions:
    """What is done with the review, besides printing it."""

    out: str | None = flag("--out", "Write the review as a page that works offline.", metavar="FILE.html")
    propose: str | None = flag(
        "--propose", "Write cases on both sides of each threshold, to fill in.", metavar="TABLE"
    )
    repair: bool = switch("--repair", "Have a model propose changes. Nothing is written unasked.")
    accept: Sequence[str] = flag(
        "--accept",
        "Write in the repair, reading or finding with this id; 'all' for every finding. Repeatable.",
        default=(),
        multiple=True,
        metavar="ID",
    )
    reason: str = flag(
        "--reason", "Why the findings that you accept need no change.", default="", metavar="TEXT"
    )
    max_tokens: int | None = flag(
        "--max-tokens", "The cap on a repair's reply. [4096]", type=options.POSITIVE
    )


@click.command()
@click.argument("policy_file", metavar="POLICY|BOOK")
@options.groups(evidence=EvidenceOptions, actions=Actions, models=ModelOptions)
@options.dry_run
@options.overwrite
@options.as_json
def review(
    policy_file: str,
    evidence: EvidenceOptions,
    actions: Actions,
    models: ModelOptions,
    dry_run: bool,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Check a policy against its document, decided cases or an earlier version.

    Only --repair uses a model. The exit code is 4 unless the policy agrees with every decided case.
    """
    from ..review import write_review
    from ..review.summary import sections, verdict

    _check_actions(evidence, actions, dry_run)
    _check_outputs(policy_file, evidence, actions, overwrite)
    found = _review(policy_file, evidence)
    if actions.accept and not actions.repair:
        _accept(found, policy_file, actions, as_json)
        found = _review(policy_file, evidence)
    for warning in found.warnings:
        warn(warning)
    if not as_json and not dry_run:
        for heading, entries in sections(found):
            _print(heading, entries) if entries else None
        _print(verdict(found), [])
    repairs: list[Repair] = []
    results: dict[str, Any] = {}
    if actions.repair:
        connection = Connection(models)
        with calling_models(connection.ledger, as_json):
            if dry_run:
                from ..experiments import estimate

                forecast = estimate(lambda: _repairs(found, connection, actions))
                return print_estimate(forecast, connection.ledger, as_json)
            repairs = _repairs(found, connection, actions)
        accepted = _offer(repairs, policy_file, actions.accept, as_json)
        results["repairs"] = [repair.to_json() | {"accepted": repair in accepted} for repair in repairs]
        results["usage"] = connection.ledger.usage()
        if not as_json:
            click.echo(
                f"\n{wrap(usage_sentence(results['usage']))}" if repairs else "There is nothing to repair."
            )
        if accepted:
            found, repairs = _review(policy_file, evidence), []
            _say(wrap(verdict(found)), as_json)
    if actions.propose:
        _write_proposals(found, actions.propose, as_json)
    if actions.out:
        _say(f"Page: {write_review(found, actions.out, repairs)}", as_json)
    if as_json:
        print_json(found.to_json() | results)
    elif not (evidence.document or evidence.cases or evidence.against):
        click.echo("Add --document to compare it with the rules, or --cases to try decided cases.")
    if not found.passes:
        sys.exit(DISAGREES)
    if any(repair.faults and not repair.edits for repair in repairs):
        sys.exit(INCOMPLETE)
    return None


def _check_actions(evidence: EvidenceOptions, actions: Actions, dry_run: bool) -> None:
    if dry_run and not actions.repair:
        raise InputError("--dry-run is for repairs. Add --repair, or leave it out.")
    if actions.reason and (actions.repair or not actions.accept):
        raise InputError("--reason is for accepting a finding. Give its id to --accept, without --repair.")
    if actions.repair and not (evidence.document or evidence.cases):
        raise InputError("--repair needs something to repair the policy by. Add --document, --cases or both.")


def _check_outputs(policy_file: str, evidence: EvidenceOptions, actions: Actions, overwrite: bool) -> None:
    from ..pages import is_our_page
    from ..tables.writing import check_table_path

    if actions.out and Path(actions.out).suffix.lower() not in (".html", ".htm"):
        raise InputError("--out names a web page. End it with .html, as in --out review.html.")
    outputs = (("--out", actions.out, require_writable), ("--propose", actions.propose, check_table_path))
    for name, given, check in outputs:
        if not given:
            continue
        path = Path(given).expanduser()
        require_not_an_input(name, path, policy_file, evidence.document, evidence.cases, evidence.against)
        if path.exists() and not (overwrite or is_our_page(path)):
            raise InputError(f"{path} exists, and may hold work. Choose another {name}, or add --overwrite.")
        check(path)


def _review(policy_file: str, evidence: EvidenceOptions) -> Review:
    from ..review import review_policy

    return review_policy(
        policy_file,
        document=None if evidence.document is None else Path(evidence.document),
        cases=evidence.cases,
        against=evidence.against,
        columns=evidence.columns,
        decimal_mark=evidence.decimal_mark,
        date_order=evidence.date_order,
    )


def _accept(found: Review, policy_file: str, actions: Actions, as_json: bool) -> None:
    from ..review import accept_findings, choose_reading

    named = set(actions.accept)
    if unknown := named - {"all"} - {each.id for each in (*found.findings, *found.readings)}:
        raise InputError(
            f"No finding or reading has the id {min(unknown)}, so nothing is written. Use an id that the "
            "same review shows. Add --repair if it is a repair's."
        )
    if findings := [finding for finding in found.findings if named & {"all", finding.id}]:
        accept_findings(findings, actions.reason, policy_file)
        _say(f"Noted the reason in {policy_file}.", as_json)
    for reading in (reading for reading in found.readings if reading.id in named):
        choose_reading(reading, policy_file)
        _say(f"Took the other reading at line {reading.line} of {reading.path or policy_file}.", as_json)


def _repairs(found: Review, connection: Connection, actions: Actions) -> list[Repair]:
    from ..review import propose_repairs

    model, translator = connection.models()
    return propose_repairs(found, translator or model, max_tokens=actions.max_tokens)


def _offer(repairs: list[Repair], policy_file: str, named: Sequence[str], as_json: bool) -> list[Repair]:
    """Show each repair, and write those that --accept names or that a person at a terminal agrees to."""
    from ..review import accept_repair

    offered = [repair.id for repair in repairs if repair.id]
    unknown = [name for name in named if name not in offered]
    can_ask = sys.stdin.isatty() and sys.stdout.isatty() and not (as_json or named)
    accepted = []
    for repair in repairs:
        if not as_json:
            asked = [f"A question for you: {repair.question}"] * bool(repair.question)
            _print(repair.title, [[sentence] for sentence in (*repair.account(), *asked)])
            for line in plain(repair.diff).splitlines():
                click.secho(line, fg={"+": "green", "-": "red"}.get(line[:1]))
        is_named = repair.id in named and not unknown
        if is_named or (
            repair.id and can_ask and click.confirm(plain(f"Make this change in {policy_file}?"))
        ):
            accept_repair(repair, policy_file)
            accepted.append(repair)
            _say(f"Made repair {repair.id} in {policy_file}.", as_json)
    if unknown:
        choice = (
            f"Read the repairs, and choose from {', '.join(offered)}." if offered else "None is proposed."
        )
        raise InputError(f"No repair has the id {unknown[0]}, so nothing is written. {choice}")
    if offered and not accepted and not can_ask:
        _say(wrap("Nothing is written. To make a repair, add --accept and its id to this command."), as_json)
    return accepted


def _write_proposals(found: Review, path: str, as_json: bool) -> None:
    from ..tables.writing import write_rows

    if rows := found.proposed_cases():
        write_rows(path, rows, list(rows[0]), private=found.is_private)
        _say(f"Wrote {len(rows):,} cases to {path}. Fill them in, and give it to --cases.", as_json)
    else:
        _say("No threshold decides an outcome, so there are no cases to propose.", as_json)


def _say(message: str, as_json: bool) -> None:
    click.echo(plain(message), err=as_json)


def _print(heading: str, entries: Iterable[Sequence[str]]) -> None:
    click.secho(f"\n{wrap(heading)}", bold=True)
    for first, *details in entries:
        click.echo(wrap(first, "- ", WIDTH - 2))
        for detail in details:
            click.echo(textwrap.indent(wrap(detail, width=WIDTH - 4), "  "))


COMMANDS = (review,)
