"""Write the command and Python references from the program itself. A test keeps them current.

Usage: python docs/write_reference.py
"""

import importlib
import inspect
from collections.abc import Iterator
from pathlib import Path

import click

import code_prompting
from code_prompting.cli import main

FOLDER = Path(__file__).with_name("reference")
NOTICE = "<!-- Written by docs/write_reference.py. Change the program's own help, and run that again. -->"
MODULES = (
    "policies solver review serving experiments experiments.ablations programs optimize models tasks "
    "documents signatures logic metrics results report support"
)
COMMANDS_OPENING = """\
Results go to standard output, and progress and errors to standard error. With `--json`, standard output
holds one object and nothing else. A saved program knows its task and its model, so it needs no model flags.
Defaults are in square brackets.

| Exit code | Means |
|---|---|
| 0 | Done |
| 1 | A server, the disk or a download failed |
| 2 | The input or a flag is wrong |
| 3 | Incomplete: a budget stopped the work, calls failed, or there is no answer, verdict or sound policy |
| 4 | `review` found a decided case that the policy decides otherwise, or does not decide |
| 130 | Interrupted |

After 1, 3 or 130, the same command goes on from the replies in the cache."""
PYTHON_OPENING = """\
Everything that a command does can be done from Python. The names below are the public API, and `help()`
gives each one's arguments. Errors that you can mend are `CodePromptingError`s: `InputError` for data and
arguments, `ModelError` when no call can succeed, `CallFailed` for one call, and `BudgetExceeded`."""


def one_line(text: str) -> str:
    return " ".join(text.split())


def flag_rows(parameters: list[click.Parameter], context: click.Context) -> list[str]:
    records = filter(None, (parameter.get_help_record(context) for parameter in parameters))
    rows = [f"- `{flag}`: {one_line(meaning)}" for flag, meaning in records]
    return [*rows, ""] if rows else []


def named_flags(flags: list[str], earlier: dict[str, list[str]]) -> str:
    """The flags in full, or else by how they differ from an earlier command's, if that is far shorter."""
    wordings = [", ".join(flags)]
    for command, theirs in earlier.items():
        fewer = ", ".join(flag for flag in theirs if flag not in flags)
        more = ", ".join(flag for flag in flags if flag not in theirs)
        wording = f"those of `{command}`" + (fewer and f", without {fewer}") + (more and f"; also {more}")
        if 2 * len(wording) < len(", ".join(flags)):
            wordings.append(wording)
    return min(wordings, key=len)


def command_lines() -> Iterator[str]:
    yield from ("# Commands", "", NOTICE, "", inspect.cleandoc(main.help or ""), "", COMMANDS_OPENING, "")
    commands = main.commands.values()
    contexts = {command: click.Context(command, info_name=command.name) for command in commands}
    uses: dict[tuple[str, str] | None, list[click.Parameter]] = {}
    for command in commands:
        for option in (p for p in command.params if isinstance(p, click.Option)):
            uses.setdefault(option.get_help_record(contexts[command]), []).append(option)
    shared = {record: options[0] for record, options in uses.items() if len(options) > 2}
    in_full: dict[str, list[str]] = {}
    for command, context in contexts.items():
        usage = " ".join(["code-prompting", command.name or "", *command.collect_usage_pieces(context)])
        options = [p for p in command.params if isinstance(p, click.Option)]
        common = [option for option in options if option.get_help_record(context) in shared]
        yield from (f"## {command.name}", "", f"`{usage}`", "", inspect.cleandoc(command.help or ""), "")
        yield from flag_rows([option for option in options if option not in common], context)
        if flags := [f"`{option.opts[0]}`" for option in common]:
            named = named_flags(flags, in_full)
            if named == ", ".join(flags):
                in_full[command.name or ""] = flags
            yield from (f"[Shared flags](#shared-flags): {named}.", "")
    yield from ("## Shared flags", "", *flag_rows(list(shared.values()), click.Context(main)))


def python_lines() -> Iterator[str]:
    yield from ("# Python", "", NOTICE, "", PYTHON_OPENING, "", "## `code_prompting`", "")
    for public in code_prompting.__all__:
        yield f"- `{public}`: {first_paragraph(getattr(code_prompting, public))}"
    for name in MODULES.split():
        module = importlib.import_module(f"code_prompting.{name}")
        yield from ("", f"## `{module.__name__}`", "", first_paragraph(module), "")
        yield ", ".join(f"`{public}`" for public in module.__all__)
    yield ""


def first_paragraph(value: object) -> str:
    return one_line((value.__doc__ or "").strip().partition("\n\n")[0])


def pages() -> dict[Path, str]:
    return {
        FOLDER / "commands.md": "\n".join(command_lines()),
        FOLDER / "python.md": "\n".join(python_lines()),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
