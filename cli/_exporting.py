"""The command that writes a program for use elsewhere."""

from pathlib import Path

import click

from . import _options as option
from ._inputs import own_module
from ._running import print_json
from ._terminal import plain, wrap


@click.command()
@click.argument("program_file", metavar="PROGRAM.json")
@click.option("--format", "format_name", metavar="NAME", default="messages",
              help="messages, python, promptfoo, prompty, langchain or markdown. [messages]")  # fmt: skip
@click.option("--out", metavar="DIR", required=True, help="The folder to write into.")
@option.group(option.saved_class, option.overwrite, option.as_json)
def export(
    program_file: str, format_name: str, out: str, saved_class: str | None, overwrite: bool, as_json: bool
) -> None:
    """Write a program's prompts for use without DSPy.

    The python format is one file that runs the whole program, and needs only the openai package. The other
    formats hold the prompts and their settings, and describe the steps around them.
    """
    from ..programs import export_program, load_program

    program = load_program(program_file, into=own_module(program_file, saved_class))
    exported = export_program(program, format_name, out, overwrite=overwrite)
    paths = [str(Path(out, name)) for name in exported.files]
    if as_json:
        print_json({"format": format_name, "out": out, "files": paths, "notes": exported.notes})
    else:
        wrote = [plain(f"Wrote {path}") for path in paths]
        click.echo("\n".join([*wrote, *(wrap(note, "Note: ") for note in exported.notes)]))


COMMANDS = (export,)
