"""Write a program's prompts, and the steps around them, for use without DSPy."""

from collections.abc import Callable
from pathlib import Path

from ...support import InputError, require_writable, write_text
from .._loading import load_program
from .._program import Program
from . import _langchain, _markdown, _messages, _promptfoo, _prompty, _python
from ._description import Description, Exported, describe_program
from ._text import policy_files

__all__ = ["FORMATS", "Exported", "export_program"]

FORMATS: dict[str, Callable[[Description], Exported]] = {
    "messages": _messages.export,
    "python": _python.export,
    "promptfoo": _promptfoo.export,
    "prompty": _prompty.export,
    "langchain": _langchain.export,
    "markdown": _markdown.export,
}


def export_program(
    program: Program | str | Path, format: str, out: str | Path, *, overwrite: bool = False
) -> Exported:
    """Write a program, or a saved one, into the folder `out`. This needs no key, model or network.

    Args:
        program: A text, code, checked or policy program, or its file. A subclass must keep their steps.
        format: messages, python, promptfoo, prompty, langchain or markdown.
        out: The folder to write into.
        overwrite: Replace files of the same names that differ. Other files are always left alone.

    Example:
        >>> list(export_program("code.json", "python", "service").files)
        ['program.py']
    """
    if format not in FORMATS:
        raise InputError(f"There is no export format {format!r}. Choose from {', '.join(FORMATS)}.")
    description = describe_program(load_program(program) if isinstance(program, str | Path) else program)
    exported = FORMATS[format](description)
    if format != "python":
        exported = Exported(exported.files | policy_files(description), exported.notes)
    folder = Path(out).expanduser()
    _check_folder(folder, exported.files, overwrite)
    for name, text in exported.files.items():
        write_text(folder / name, text)
    return exported


def _check_folder(folder: Path, files: dict[str, str], overwrite: bool) -> None:
    """Refuse before the first write, so that two exports are never mixed."""
    for name, text in files.items():
        path = folder / name
        require_writable(path)
        if not overwrite and path.exists() and path.read_bytes() != text.encode():
            raise InputError(f"{path} exists, and differs. Choose another --out, or add --overwrite.")
