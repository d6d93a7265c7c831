"""The command that writes a program for use elsewhere."""

from pathlib import Path

import click

from . import _options as option
from ._running import print_json
from ._terminal import plain, wrap


@click.command()
@click.argument("program_file", metavar="PROGRAM.json")
@click.option("--format", "format_name", metavar="NAME", default="messages",
              help="messages, python, promptfoo, prompty, langchain or markdown. [messages]")  # fmt: skip
@click.option("--out", metavar="DIR", required=True, help="The folder to write into.")
@option.group(option.overwrite, option.as_json)
def export(program_file: str, format_name: str, out: str, overwrite: bool, as_json: bool) -> None:
    """Write a program's prompts for use without DSPy."""
    from ..programs import export_program

    exported = export_program(program_file, format_name, out, overwrite=overwrite)
    paths = [str(Path(out, name)) for name in exported.files]
    if as_json:
        print_json({"format": format_name, "out": out, "files": paths, "notes": exported.notes})
    else:
        wrote = [plain(f"Wrote {path}") for path in paths]
        click.echo("\n".join([*wrote, *(wrap(note, "Note: ") for note in exported.notes)]))


COMMANDS = (export,)
