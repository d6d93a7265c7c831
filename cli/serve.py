"""The command that serves decisions, and the options by which it and `ask` find their rules."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, cast

import click

from ..policies import CaseTable, Policy, learn_order, load_policy
from ..support import InputError
from . import options
from .inputs import Connection, is_policy_file
from .options import ModelOptions, NotationOptions, flag, switch
from .terminal import calling_models, plain, warn

# The policy, unless a saved program is of another kind; the program, if prose is read; and the document.
Rules = tuple[Policy | None, Any, str]
_PIN_ONE = "Write a policy with `translate`, check it, and give it with --policy."


@dataclass(frozen=True)
class RuleOptions:
    """What decides single cases, beside the file that the command names."""

    cases: str | None = flag("--cases TABLE", "Past cases, from which to learn the order of the questions.")
    language: str = flag(
        "--language CODE", "The language of a policy's questions and reasons. [en]", default="en"
    )
    document: str | None = flag("--document FILE", "The rules, for a saved program.")
    saved_class: str | None = flag("--class FILE.py:Name", options.CLASS_HELP)
    policy: str | None = flag("--policy FILE|DIR", options.POLICY_HELP)
    notation: NotationOptions = cast(Any, field())
    models: ModelOptions = cast(Any, field())

    @cached_property
    def connection(self) -> Connection:
        return Connection(self.models)

    def open(self, path: str, question: str | None, reads_prose: bool, as_json: bool = False) -> Rules:
        if is_policy_file(path):
            if self.document or self.policy or self.saved_class:
                advice = "Each of --document, --policy and --class is for a saved program."
                raise InputError(f"{path} is a policy. {advice}")
            policy = load_policy(path)
            return policy, self.connection.policy_program(policy) if reads_prose else None, ""
        from ..programs import PolicyProgram
        from ..tasks import read_document

        program = self.connection.program(path, self.saved_class, self.policy)
        pinned = program.options["pinned"] if isinstance(program, PolicyProgram) else ()
        if not self.document and len(pinned) != 1:
            raise InputError(f"{path} needs the rules that it is to apply. Give them with --document.")
        document = read_document(self.document) if self.document else ""
        if not isinstance(program, PolicyProgram):
            return None, program, document
        with calling_models(self.connection.ledger, as_json):
            draft = program.draft_for(document, question or "")
        if draft.policy is None:
            raise InputError(f"The document could not be made a sound policy. {draft.faults[0]} {_PIN_ONE}")
        if not pinned:
            warn(f"No person has reviewed this translation. {_PIN_ONE}")
        return draft.policy, program, document

    def order(self, policy: Policy | None) -> tuple[str, ...]:
        """The order of questions, learnt from the table that `--cases` names."""
        if not self.cases:
            return ()
        if policy is None:
            raise InputError("Only a policy has questions to put in order. Leave out --cases.")
        table = CaseTable(self.cases, policy, **asdict(self.notation))
        if not (order := learn_order(policy, (row.facts for row in table if not row.fault))):
            names = ", ".join(fact.name for fact in policy.facts[:20])
            raise InputError(f"No row of {self.cases} has facts that settle a case. Name columns {names}.")
        return order


@dataclass(frozen=True)
class ListeningOptions:
    """Where the server listens, and who may call it."""

    port: int = flag("--port", "0 takes any free port. [8000]", type=click.IntRange(0, 65535), default=8000)
    host: str = flag("--host ADDRESS", "Where to listen. [127.0.0.1]", default="127.0.0.1")
    no_token: bool = switch("--no-token", "Answer anyone who can reach the port.")
    origins: tuple[str, ...] = flag(
        "--allow-origin URL", "A site whose pages may call. Repeatable.", multiple=True
    )
    workers: int = flag("--workers", "Processes that decide. [1]", type=click.IntRange(1, 256), default=1)


@click.command()
@click.argument("program_file", metavar="POLICY|PROGRAM.json")
@click.option("--stdio", is_flag=True, help="Offer only the MCP tools, on standard input and output.")
@click.option("--log-facts", is_flag=True, help="Write each case and its outcomes to standard error.")
@click.option("--question", metavar="TEXT", help="What a saved program is asked, if a request does not say.")
@options.groups(listening=ListeningOptions, rules=RuleOptions)
def serve(
    program_file: str,
    stdio: bool,
    log_facts: bool,
    question: str | None,
    listening: ListeningOptions,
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

    with suppress(KeyboardInterrupt):  # Ctrl-C is the ordinary way to stop a server.
        if stdio:
            serving.serve_stdio(service)
        else:
            serving.serve(service, **asdict(listening), on_listening=announce)


COMMANDS = (serve,)
