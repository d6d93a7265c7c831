"""The command that serves decisions."""

from contextlib import suppress
from typing import Any

import click

from ..support import InputError
from . import _options as option
from ._cases import decider_from, order_from
from ._terminal import plain


@click.command()
@click.argument("program_file", metavar="POLICY|PROGRAM.json")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes any free port. [8000]")
@click.option("--host", metavar="ADDRESS", default="127.0.0.1", help="Where to listen. [127.0.0.1]")
@click.option("--no-token", is_flag=True, help="Answer anyone who can reach the port.")
@click.option("--workers", type=click.IntRange(1, 256), default=1, help="Processes that decide. [1]")
@click.option("--stdio", is_flag=True, help="Offer only the MCP tool, on standard input and output.")
@click.option("--log-facts", is_flag=True, help="Write each case and its outcomes to standard error.")
@option.past_cases
@click.option("--document", metavar="FILE", help="The rules, for a saved program.")
@click.option("--question", metavar="TEXT", help="What a saved program is asked, if a request does not say.")
@option.group(option.saved_class, option.policy, option.model, option.cache_dir)
def serve(program_file: str, host: str, port: int, workers: int, stdio: bool, **flags: Any) -> None:
    """Serve decisions over HTTP, as an MCP tool, and on a page.

    A policy decides from facts with no model. With --model, or with a saved program, a request may give the
    case in prose. If CODE_PROMPTING_TOKEN is set, callers must send it. A --host that other machines can
    reach needs that token, or --no-token.
    """
    from .. import serving

    policy, program, document = decider_from(program_file, flags | {"as_json": False}, bool(flags["model"]))
    if policy and flags["question"] and not document:
        raise InputError("A policy is served with all its outcomes. Leave out --question.")
    service = serving.Service(
        policy,
        order=order_from(policy, flags["cases"]),
        program=program,
        document=document,
        question=flags["question"] or "",
        log_facts=flags["log_facts"],
    )

    def announce(address: str) -> None:
        click.echo(plain(f"Serving {program_file} ({service.digest[:12]}) at {address}"), err=True)
        click.echo("The page is /, and the routes are /decide, /mcp, /health and /openapi.json.", err=True)

    # Ctrl-C is the ordinary way to stop a server.
    with suppress(KeyboardInterrupt):
        if stdio:
            serving.serve_stdio(service)
        else:
            no_token = flags["no_token"]
            serving.serve(
                service, host=host, port=port, workers=workers, no_token=no_token, on_listening=announce
            )


COMMANDS = (serve,)
