"""The `code-prompting` command, and how each kind of failure ends the process.

Heavy libraries are imported inside commands, so that help is instant.
"""

import errno
import os
import sys
from typing import Any

import click

from ..support import CodePromptingError, InputError
from . import ask, experiments, export, review, serve, tables, translate
from .terminal import BAD_INPUT, FAILED, INTERRUPTED, plain


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo(
                "\nStopped. Run the same command again to go on: every reply so far is cached.", err=True
            )
            # An ordinary exit would wait for the calls in flight.
            os._exit(INTERRUPTED)
        except CodePromptingError as error:
            _fail(str(error), BAD_INPUT if isinstance(error, InputError) else FAILED)
        except BrokenPipeError:
            raise
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            remedy = "Free some space" if full else "Check the path and its permissions"
            _fail(f"{error}. {remedy}, then run the same command again.", FAILED)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def _fail(message: str, code: int) -> None:
    click.echo(f"Error: {plain(message)}", err=True)
    sys.exit(code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="code-prompting")
def main() -> None:
    """Answer questions from rules.

    To compare text and code prompts, start with `compare`. To turn a document into a policy file that decides
    cases, start with `translate`, and then `review` and `serve`.

    TASK is example, a benchmark such as bgqa1 or sharc, a table file, or hf:ID.
    """


for _module in (experiments, translate, review, ask, tables, serve, export):
    for _command in _module.COMMANDS:
        main.add_command(_command)
