"""Choose an export's format, refuse what it would change, and write its files."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import dspy

from ..policies import Policy, load_policy
from ..programs import load_program
from ..programs.saving import our_class
from ..programs.stage import Stage
from ..signatures import PlainAdapter
from ..support import InputError, write_text
from ..support.files import require_writable
from .formats import NOTES, WRITERS, described, model_notes, policy_files
from .python import policy_file, program_file

FORMATS = (*WRITERS, "python")
# The methods that only build a program, so that a subclass can change them and still be exported.
_BUILDING_METHODS = ("__init__", "answering_stage", "dump_state", "load_state", "save", "set_models")


class Exported(NamedTuple):
    """The text of each file by its name, and `notes` on what the format leaves to the caller."""

    files: dict[str, str]
    notes: Sequence[str] = ()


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
        is_policy = Path(program).expanduser().is_dir() or Path(program).suffix.lower() == ".policy"
        program = load_policy(program) if is_policy else load_program(program)
    exported, folder = _exported(program, format), Path(out).expanduser()
    # Every file is checked before the first is written, so that two exports are never mixed.
    for name, text in exported.files.items():
        require_writable(path := folder / name)
        if not overwrite and path.exists() and path.read_bytes() != text.encode():
            raise InputError(f"{path} exists, and differs. Choose another --out, or add --overwrite.")
    for name, text in exported.files.items():
        write_text(folder / name, text)
    return exported


def _exported(program: Any, format: str) -> Exported:
    if isinstance(program, Policy):
        if format != "python":
            raise InputError(f"A policy has no prompts to write as {format}. Export it with --format python.")
        return Exported({"program.py": policy_file(program)})
    if part := _own_steps(program):
        raise InputError(
            f"{type(program).__name__} has steps of its own, in `{part}`, which an export would lose. Export "
            "the text, code, checked or policy program that it builds on, and add your steps around that."
        )
    if format == "python":
        return Exported({"program.py": program_file(program)}, list(model_notes(program)))
    whole = described(program)
    whole["notes"] += NOTES.get(format, ())
    return Exported(WRITERS[format](whole) | policy_files(whole), whole["notes"])


def _own_steps(module: dspy.Module) -> str | None:
    """A part of the module that is not ours, and that no export could run."""
    kind = our_class(module)
    if not hasattr(kind, "forward"):
        return "forward"
    for name, _ in inspect.getmembers(kind, inspect.isfunction):
        is_replaced = inspect.getattr_static(module, name) is not inspect.getattr_static(kind, name)
        if is_replaced and name not in _BUILDING_METHODS:
            return name
    for name, stage in module.named_predictors():
        if type(stage) is not Stage:
            return name
        if type(stage.adapter.through(dspy.settings.adapter)) is not PlainAdapter:
            return "adapter"
    return None
