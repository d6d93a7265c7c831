"""The command that helps a person to check a policy."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..support import InputError
from ..support.files import require_writable
from . import options, terminal
from .inputs import require_not_an_input
from .options import POSITIVE, ModelOptions, NotationOptions, flag, switch
from .terminal import DISAGREES, INCOMPLETE, WIDTH, plain, usage_sentence, wrap
from .translate import with_translator

if TYPE_CHECKING:
    from ..review import Repair, Review


@dataclass(frozen=True)
class EvidenceOptions(NotationOptions):
    """What a policy is held against."""

    document: str | None = flag(
        "--document FILE|DIR", "The rules that it translates: text, HTML, PDF or Word, or a folder of those."
    )
    cases: str | None = flag(
        "--cases TABLE",
        "Facts, with the decided value in a column named after the outcome, or a server's log.",
    )
    against: str | None = flag("--against OLD", "An earlier version of the policy, to show what changes.")
    columns: dict[str, list[str]] = flag(
        "--column OURS=THEIRS",
        "Read a fact or an outcome from a column that has another name.",
        multiple=True,
        callback=options.column_names,
    )

    def review(self, policy_file: str) -> Review:
        from ..review import review_policy

        document = None if self.document is None else Path(self.document)
        given: dict[str, Any] = vars(self) | {"document": document}
        return review_policy(policy_file, **given)


@dataclass(frozen=True)
class Actions:
    """What is done with the review, and how it is printed."""

    out: str | None = flag("--out FILE.html", "Write the review as a page that works offline.")
    propose: str | None = flag("--propose TABLE", "Write cases on both sides of each threshold, to fill in.")
    repair: bool = switch("--repair", "Have a model propose changes. Nothing is written unasked.")
    accept: Sequence[str] = flag(
        "--accept ID",
        "Write in the repair, reading or finding with this id; 'all' for every finding. Repeatable.",
        multiple=True,
    )
    reason: str = flag("--reason TEXT", "Why the findings that you accept need no change.", default="")
    max_tokens: int | None = flag("--max-tokens", "The cap on a repair's reply. [4096]", type=POSITIVE)
    dry_run: bool = switch("--dry-run", options.DRY_RUN_HELP)
    overwrite: bool = switch("--overwrite", options.OVERWRITE_HELP)
    as_json: bool = switch("--json", options.JSON_HELP)

    def say(self, message: str) -> None:
        """With --json, standard output is for the JSON alone."""
        click.echo(plain(message), err=self.as_json)


@click.command()
@click.argument("policy_file", metavar="POLICY|BOOK")
@options.groups(evidence=EvidenceOptions, actions=Actions, models=ModelOptions)
def review(policy_file: str, evidence: EvidenceOptions, actions: Actions, models: ModelOptions) -> None:
    """Check a policy against its document, decided cases or an earlier version.

    Only --repair uses a model. The exit code is 4 unless the policy agrees with every decided case.
    """
    from ..review import propose_repairs, summary, write_review
    from ..tables.writing import write_rows

    _check(policy_file, evidence, actions)
    found, repairs, results = evidence.review(policy_file), [], {}
    if actions.accept and not actions.repair:
        _accept(found, policy_file, actions)
        found = evidence.review(policy_file)
    for warning in found.warnings:
        terminal.warn(warning)
    if not actions.as_json and not actions.dry_run:
        for heading, entries in summary.sections(found):
            if entries:
                _print(heading, entries)
        _print(summary.verdict(found), [])
    if actions.repair:
        propose = partial(propose_repairs, found, max_tokens=actions.max_tokens)
        repairs, usage = with_translator(propose, models, actions.dry_run, actions.as_json)
        accepted = _offer(repairs, policy_file, actions)
        results["repairs"] = [repair.to_json() | {"accepted": repair in accepted} for repair in repairs]
        results["usage"] = usage
        if not actions.as_json:
            click.echo(f"\n{wrap(usage_sentence(usage))}" if repairs else "There is nothing to repair.")
        if accepted:
            found, repairs = evidence.review(policy_file), []
            actions.say(wrap(summary.verdict(found)))
    if actions.propose and (rows := found.proposed_cases()):
        write_rows(actions.propose, rows, list(rows[0]), private=found.is_private)
        actions.say(f"Wrote {len(rows):,} cases to {actions.propose}. Fill them in, and give it to --cases.")
    elif actions.propose:
        actions.say("The solver found no threshold that decides an outcome. Write your own --cases.")
    if actions.out:
        actions.say(f"Page: {write_review(found, actions.out, repairs)}")
    if actions.as_json:
        terminal.print_json(found.to_json() | results)
    elif not (evidence.document or evidence.cases or evidence.against):
        click.echo("Add --document to compare it with the rules, or --cases to try decided cases.")
    if not found.passes:
        sys.exit(DISAGREES)
    if any(repair.faults and not repair.edits for repair in repairs):
        sys.exit(INCOMPLETE)


def _check(policy_file: str, evidence: EvidenceOptions, actions: Actions) -> None:
    """Refuse, before any work is done, options that do not go together and outputs that would lose work."""
    from ..pages import is_our_page
    from ..tables.writing import check_table_path

    if actions.dry_run and not actions.repair:
        raise InputError("--dry-run is for repairs. Add --repair, or leave it out.")
    if actions.reason and (actions.repair or not actions.accept):
        raise InputError("--reason is for accepting a finding. Give its id to --accept, without --repair.")
    if actions.repair and not (evidence.document or evidence.cases):
        raise InputError("--repair needs something to repair the policy by. Add --document, --cases or both.")
    if actions.out and Path(actions.out).suffix.lower() not in (".html", ".htm"):
        raise InputError("--out names a web page. End it with .html, as in --out review.html.")
    outputs = (("--out", actions.out, require_writable), ("--propose", actions.propose, check_table_path))
    for name, given, check in outputs:
        if not given:
            continue
        path = Path(given).expanduser()
        require_not_an_input(name, path, policy_file, evidence.document, evidence.cases, evidence.against)
        if path.exists() and not (actions.overwrite or is_our_page(path)):
            raise InputError(f"{path} exists, and may hold work. Choose another {name}, or add --overwrite.")
        check(path)


def _accept(found: Review, policy_file: str, actions: Actions) -> None:
    from ..review import accept_findings, choose_reading

    named = set(actions.accept)
    if unknown := named - {"all"} - {each.id for each in (*found.findings, *found.readings)}:
        raise InputError(
            f"No finding or reading has the id {min(unknown)}, so nothing is written. Use an id that the "
            "same review shows. Add --repair if it is a repair's."
        )
    if findings := [finding for finding in found.findings if named & {"all", finding.id}]:
        accept_findings(findings, actions.reason, policy_file)
        actions.say(f"Noted the reason in {policy_file}.")
    for reading in (reading for reading in found.readings if reading.id in named):
        choose_reading(reading, policy_file)
        actions.say(f"Took the other reading at line {reading.line} of {reading.path or policy_file}.")


def _offer(repairs: list[Repair], policy_file: str, actions: Actions) -> list[Repair]:
    """Show each repair, and write those that --accept names or that a person at a terminal agrees to."""
    from ..review import accept_repair

    offered, accepted = [repair.id for repair in repairs if repair.id], []
    unknown = [name for name in actions.accept if name not in offered]
    can_ask = sys.stdin.isatty() and sys.stdout.isatty() and not (actions.as_json or actions.accept)
    for repair in repairs:
        if not actions.as_json:
            asked = [f"A question for you: {repair.question}"] if repair.question else []
            _print(repair.title, [[sentence] for sentence in (*repair.account(), *asked)])
            for line in plain(repair.diff).splitlines():
                click.secho(line, fg={"+": "green", "-": "red"}.get(line[:1]))
        is_agreed = repair.id and can_ask and click.confirm(plain(f"Make this change in {policy_file}?"))
        if is_agreed or (repair.id in actions.accept and not unknown):
            accept_repair(repair, policy_file)
            accepted.append(repair)
            actions.say(f"Made repair {repair.id} in {policy_file}.")
    if unknown:
        advice = f"Read them, and choose from {', '.join(offered)}." if offered else "None is proposed."
        raise InputError(f"No repair has the id {unknown[0]}, so nothing is written. {advice}")
    if offered and not accepted and not can_ask:
        actions.say(wrap("Nothing is written. To make a repair, add --accept and its id to this command."))
    return accepted


def _print(heading: str, entries: Iterable[Sequence[str]]) -> None:
    click.secho(f"\n{wrap(heading)}", bold=True)
    for first, *details in entries:
        click.echo(wrap(first, "- ", WIDTH - 2))
        for detail in details:
            click.echo(textwrap.indent(wrap(detail, width=WIDTH - 4), "  "))


COMMANDS = (review,)
