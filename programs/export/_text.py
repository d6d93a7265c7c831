"""JSON and Markdown, as several formats write them."""

import json
import re
import textwrap
from collections.abc import Iterable
from typing import Any

from ...support import InputError
from ..policy import blanks_of, form_schema, form_text, parsed_policy
from ._description import Description, StagePrompt
from ._steps import chain_steps, reading_steps

_WIDTH = 100


def json_text(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def fenced(text: str, language: str = "text") -> str:
    """A Markdown block that nothing in `text` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def json_block(value: Any) -> str:
    return fenced(json_text(value).rstrip(), "json")


def page(*blocks: str) -> str:
    return "\n\n".join(blocks) + "\n"


def task_facts(program: Description) -> dict[str, Any]:
    task = program.task
    facts = {
        "labels": list(task.labels),
        "truth": task.truth,
        "dialect": task.dialect,
        "answers": task.answers,
    }
    return facts | ({"unit": task.unit} if task.unit else {})


def policy_files(program: Description) -> dict[str, str]:
    """Each pinned policy, and the form with which its facts are extracted."""
    files: dict[str, str] = {}
    for name, source in program.options.get("pinned", {}).items():
        # The name comes from a saved file, and must not lead out of the export's folder.
        stem = re.sub(r"[^\w-]", "_", name.removesuffix(".policy"))
        blanks = list(blanks_of(parsed_policy(source).facts))
        form = {"form": form_text(blanks, ()), "response_format": form_schema(blanks, ())}
        while f"{stem}.policy" in files:
            stem += "_"
        files |= {f"{stem}.policy": source, f"{stem}.form.json": json_text(form)}
    return files


def steps_section(program: Description) -> list[str]:
    steps = [*chain_steps(program), *reading_steps(program)]
    return [
        "## Steps",
        "Names in brackets are the functions that do each step in the python export.",
        _listed((f"{number}. ", step) for number, step in enumerate(steps, 1)),
        "## Task",
        json_block(task_facts(program)),
    ]


def guide(program: Description, tool: str, usage: str, notes: Iterable[str]) -> str:
    """The page that goes with the files of a prompt tool."""
    return page(
        f"# The {program.kind} program for {tool}",
        usage,
        "## Left to you",
        _listed(("- ", note) for note in notes),
        *steps_section(program),
    )


def untemplated_name(stage: StagePrompt) -> str | None:
    """The model's name, for tools that would expand braces in it from the environment."""
    name = stage.served_name()
    if name and "{" in name:
        raise InputError(
            f"This format would read the model's name {name!r} as a template. Export as messages or python."
        )
    return name


def _listed(items: Iterable[tuple[str, str]]) -> str:
    # A line that a wrap began with "1. " would open a list of its own, so code spans stay whole.
    glued = (
        (mark, re.sub(r"`[^`]*`", lambda span: span[0].replace(" ", "\0"), text)) for mark, text in items
    )
    return "\n".join(
        textwrap.fill(mark + text, _WIDTH, subsequent_indent=" " * len(mark), break_on_hyphens=False)
        for mark, text in glued
    ).replace("\0", " ")
