"""The command that writes a program or a policy for use elsewhere."""

from pathlib import Path

import click

from . import options
from .inputs import is_policy_file, own_module
from .terminal import plain, print_json, wrap


@click.command()
@click.argument("program_file", metavar="PROGRAM.json|POLICY")
@click.option(
    "--format",
    "format_name",
    metavar="NAME",
    help="messages, python, promptfoo, prompty, langchain or markdown. [messages; python for a policy]",
)
@click.option("--out", metavar="DIR", required=True, help="The folder to write into.")
@options.saved_class
@options.overwrite
@options.as_json
def export(
    program_file: str,
    format_name: str | None,
    out: str,
    saved_class: str | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Write a program or a policy for use without this package.

    A program in the python format is one file that needs only the openai package. The other formats hold its
    prompts, and describe the steps around them. A policy or a book is one file that needs only Python.
    """
    from ..export import export_program
    from ..policies import load_policy
    from ..programs import load_program

    if is_policy_file(program_file) or Path(program_file).expanduser().is_dir():
        program, format_name = load_policy(program_file), format_name or "python"
    else:
        program = load_program(program_file, into=own_module(program_file, saved_class))
        format_name = format_name or "messages"
    exported = export_program(program, format_name, out, overwrite=overwrite)
    paths = [str(Path(out, name)) for name in exported.files]
    if as_json:
        print_json({"format": format_name, "out": out, "files": paths, "notes": exported.notes})
    else:
        wrote = [plain(f"Wrote {path}") for path in paths]
        click.echo("\n".join([*wrote, *(wrap(note, "Note: ") for note in exported.notes)]))


COMMANDS = (export,)
