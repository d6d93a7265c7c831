"""Choose an export's format, and write its files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..policies import Policy, load_policy
from ..programs import load_program
from ..support import InputError, write_text
from ..support.files import require_writable
from . import prompts, python, tools
from .description import Description, Exported, describe_program

FORMATS: dict[str, Callable[[Description], Exported]] = {
    "messages": prompts.as_messages,
    "python": python.program_file,
    "promptfoo": tools.for_promptfoo,
    "prompty": tools.for_prompty,
    "langchain": tools.for_langchain,
    "markdown": prompts.as_markdown,
}


def export_program(program: Any, format: str, out: str | Path, *, overwrite: bool = False) -> Exported:
    """Write a program or a policy into the folder `out`. This needs no key, model or network.

    Args:
        program: A text, code, checked or policy program, or its file. A subclass must keep their steps.
            A `Policy`, its file or a book's folder gives Python that decides with nothing else installed.
        format: messages, python, promptfoo, prompty, langchain or markdown. A policy takes only python.
        out: The folder to write into.
        overwrite: Replace files of the same names that differ. Other files are always left alone.
    """
    if format not in FORMATS:
        raise InputError(f"There is no export format {format!r}. Choose from {', '.join(FORMATS)}.")
    if isinstance(program, str | Path):
        path = Path(program).expanduser()
        program = (
            load_policy(program)
            if path.is_dir() or path.suffix.lower() == ".policy"
            else load_program(program)
        )
    if not isinstance(program, Policy):
        description = describe_program(program)
        exported = FORMATS[format](description)
        if format != "python":
            exported.files.update(prompts.policy_files(description))
    elif format == "python":
        exported = python.policy_file(program)
    else:
        raise InputError(f"A policy has no prompts to write as {format}. Export it with --format python.")
    _write(exported.files, Path(out).expanduser(), overwrite)
    return exported


def _write(files: dict[str, str], folder: Path, overwrite: bool) -> None:
    """Refuses before the first write, so that two exports are never mixed."""
    for name, text in files.items():
        path = folder / name
        require_writable(path)
        if not overwrite and path.exists() and path.read_bytes() != text.encode():
            raise InputError(f"{path} exists, and differs. Choose another --out, or add --overwrite.")
    for name, text in files.items():
        write_text(folder / name, text)
