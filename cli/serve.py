"""The command that serves decisions, and the options by which it and `ask` find their rules."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, cast

import click

from ..policies import CaseTable, Policy, learn_order, load_policy
from ..support import InputError
from . import options
from .inputs import Connection, is_policy_file
from .options import ModelOptions, NotationOptions, flag
from .terminal import calling_models, plain, warn


class Rules(NamedTuple):
    """There is no `policy` if a saved program is of another kind, and no `program` if no prose is read."""

    policy: Policy | None
    program: Any
    document: str = ""


@dataclass(frozen=True)
class RuleOptions:
    """What decides single cases, beside the file that the command names."""

    cases: str | None = flag(
        "--cases", "Past cases, from which to learn the order of the questions.", metavar="TABLE"
    )
    language: str = flag(
        "--language", "The language of a policy's questions and reasons. [en]", default="en", metavar="CODE"
    )
    document: str | None = flag("--document", "The rules, for a saved program.", metavar="FILE")
    saved_class: str | None = flag(
        "--class", "Your own class, if one saved the program.", metavar="FILE.py:Name"
    )
    policy: str | None = flag(
        "--policy", "A reviewed policy, or a folder of them, to use untranslated.", metavar="FILE|DIR"
    )
    notation: NotationOptions = cast(Any, field())
    models: ModelOptions = cast(Any, field())

    @cached_property
    def connection(self) -> Connection:
        return Connection(self.models)

    def open(self, path: str, question: str | None, reads_prose: bool, as_json: bool = False) -> Rules:
        if not is_policy_file(path):
            return self._open_saved(path, question or "", as_json)
        given = {"--document": self.document, "--policy": self.policy, "--class": self.saved_class}
        for name in filter(given.get, given):
            raise InputError(f"{name} is for a saved program, and {path} is a policy. Leave it out.")
        policy = load_policy(path)
        return Rules(policy, self.connection.policy_program(policy) if reads_prose else None)

    def _open_saved(self, path: str, question: str, as_json: bool) -> Rules:
        from ..programs import PolicyProgram
        from ..tasks import read_document

        program = self.connection.program(path, self.saved_class, self.policy)
        has_its_rules = isinstance(program, PolicyProgram) and len(program.options["pinned"]) == 1
        if not (self.document or has_its_rules):
            raise InputError(f"{path} needs the rules that it is to apply. Give them with --document.")
        document = read_document(self.document) if self.document else ""
        if not isinstance(program, PolicyProgram):
            return Rules(None, program, document)
        with calling_models(self.connection.ledger, as_json):
            draft = program.draft_for(document, question)
        if draft.policy is None:
            raise InputError(
                f"The document could not be made a sound policy. {draft.faults[0]} Write one with "
                "`translate`, mend it, and give it with --policy."
            )
        if not program.options["pinned"]:
            warn("No person has reviewed this translation. Write it with `translate`, and give --policy.")
        return Rules(draft.policy, program, document)

    def order(self, policy: Policy | None) -> tuple[str, ...]:
        """The order of questions, learnt from the table that `--cases` names."""
        if not self.cases:
            return ()
        if policy is None:
            raise InputError("Only a policy has questions to put in order. Leave out --cases.")
        table = CaseTable(self.cases, policy, **asdict(self.notation))
        if not (order := learn_order(policy, (row.facts for row in table if not row.fault))):
            names = ", ".join(fact.name for fact in policy.facts[:20])
            raise InputError(
                f"No row of {self.cases} has facts that settle a case. Name its columns {names}."
            )
        return order


@click.command()
@click.argument("program_file", metavar="POLICY|PROGRAM.json")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes any free port. [8000]")
@click.option("--host", metavar="ADDRESS", default="127.0.0.1", help="Where to listen. [127.0.0.1]")
@click.option("--no-token", is_flag=True, help="Answer anyone who can reach the port.")
@click.option("--allow-origin", metavar="URL", multiple=True, help="A site whose pages may call. Repeatable.")
@click.option("--workers", type=click.IntRange(1, 256), default=1, help="Processes that decide. [1]")
@click.option("--stdio", is_flag=True, help="Offer only the MCP tools, on standard input and output.")
@click.option("--log-facts", is_flag=True, help="Write each case and its outcomes to standard error.")
@click.option("--question", metavar="TEXT", help="What a saved program is asked, if a request does not say.")
@options.groups(rules=RuleOptions)
def serve(
    program_file: str,
    port: int,
    host: str,
    no_token: bool,
    allow_origin: tuple[str, ...],
    workers: int,
    stdio: bool,
    log_facts: bool,
    question: str | None,
    rules: RuleOptions,
) -> None:
    """Serve decisions over HTTP, as MCP tools, and on a page.

    A policy, or a folder that is a rule book, decides from facts with no model. With --model, or with a saved
    program, a request may give the case in prose. If CODE_PROMPTING_TOKEN is set, callers must send it. A
    --host that other machines can reach needs that token, or --no-token.
    """
    from .. import serving

    policy, program, document = rules.open(program_file, question, reads_prose=bool(rules.models.model))
    if policy and question and not document:
        raise InputError("A policy is served with all its outcomes. Leave out --question.")
    service = serving.Service(
        policy,
        order=rules.order(policy),
        program=program,
        document=document,
        question=question or "",
        log_facts=log_facts,
        language=rules.language,
    )

    def announce(address: str) -> None:
        click.echo(plain(f"Serving {program_file} ({service.digest[:12]}) at {address}"), err=True)
        click.echo("The page is /, and /openapi.json describes the other routes.", err=True)

    # Ctrl-C is the ordinary way to stop a server.
    with suppress(KeyboardInterrupt):
        if stdio:
            serving.serve_stdio(service)
        else:
            serving.serve(
                service,
                host=host,
                port=port,
                workers=workers,
                no_token=no_token,
                origins=allow_origin,
                on_listening=announce,
            )


COMMANDS = (serve,)
