"""The text of a policy, which is one file or the several files of a rule book.

Several files are held as one text, each under a line that names it. So a book is saved, hashed and edited
as one file is, and a line's number means one place in it.
"""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from ..support import InputError
from .limits import MAX_FILES, MAX_SOURCE_CHARACTERS
from .nodes import Span

FACTS_FILE = "facts.policy"
_HEADING = re.compile(r"^#=== (file|imported file): (.+\.policy)\n", re.MULTILINE)
_IMPORT = re.compile(r"^from\s+(\w+)\s+import\b", re.MULTILINE)
_DECLARES_CASE = re.compile(r"^class\s+Case\b", re.MULTILINE)


class SourceFile(NamedTuple):
    """The outcomes of a file that `is_imported` are not the policy's."""

    name: str
    text: str
    first_line: int = 1
    is_imported: bool = False


class Source:
    """`files` has one file with no name, unless the text is that of several."""

    def __init__(self, text: str) -> None:
        self.text = _with_unix_ends(text)
        self.digest = hashlib.sha256(self.text.encode(errors="replace")).hexdigest()
        self.lines = self.text.split("\n")
        self.files = [SourceFile("", self.text)]
        if _HEADING.match(self.text):
            _, *parts = _HEADING.split(self.text)
            self.files, line = [], 2
            for kind, name, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
                self.files.append(SourceFile(name, body.removesuffix("\n"), line, kind != "file"))
                line += body.count("\n") + 1

    def place(self, line: int) -> tuple[str, int]:
        """The file that a line is in, and its number there."""
        file = self.files[max(0, bisect_right(self.files, line, key=lambda file: file.first_line) - 1)]
        return file.name, line - file.first_line + 1

    def code(self, span: Span) -> str:
        lines = self.lines[span.line - 1 : span.end_line]
        lines[-1] = lines[-1][: span.end_column]
        return "\n".join(lines)[span.column :]


def joined(files: Mapping[str, str], imported: Collection[str] = ()) -> str:
    """The text of a book, from that of each of its files by name."""
    texts = {name: _with_unix_ends(files[name]) for name in sorted(files, key=lambda n: (n != FACTS_FILE, n))}
    for name in (name for name, text in texts.items() if _HEADING.search(f"{text}\n")):
        raise InputError(f"{name} has a line that starts with `#===`, which marks a book's files. Delete it.")
    kinds = {name: "imported file" if name in imported else "file" for name in texts}
    return "".join(f"#=== {kinds[name]}: {name}\n{text}\n" for name, text in texts.items())


def read_source(path: Path) -> str:
    """The text of a folder's policy files, or of one file with those beside it that it needs."""
    if path.is_dir():
        paths = [file for file in path.glob("*.policy") if not file.name.startswith(".")]
        if path / FACTS_FILE not in paths:
            raise InputError(
                f"{path} has no {FACTS_FILE}, which declares a rule book's `Case`. Add it, or name one file."
            )
        if len(paths) > MAX_FILES:
            raise InputError(f"{path} has more than {MAX_FILES} policy files. Split it into several books.")
        return joined({file.name: _read(file) for file in paths})
    files = {path.name: _read(path)}
    wanted = [] if _DECLARES_CASE.search(files[path.name]) else [FACTS_FILE]
    wanted += (f"{module}.policy" for module in _IMPORT.findall(files[path.name]))
    for name in wanted:
        if name not in files and len(files) < MAX_FILES and (path.parent / name).is_file():
            files[name] = _read(path.parent / name)
            wanted += (f"{module}.policy" for module in _IMPORT.findall(files[name]))
    if len(files) == 1 or _HEADING.match(files[path.name]):
        return files[path.name]
    own = f"{path.stem}.policy"
    files[own] = files.pop(path.name)
    return joined(files, imported=files.keys() - {own})


class Edit(NamedTuple):
    """Lines that stand once in a policy, and the lines to put in their place."""

    old: tuple[str, ...]
    new: tuple[str, ...]


def edited(source: str, edits: Iterable[Edit]) -> str:
    """`source` with each edit made in turn. Raises an `InputError` if an edit has no one place in it."""
    lines = source.split("\n")
    for old, new in edits:
        sought, present = [line.rstrip() for line in old], [line.rstrip() for line in lines]
        places = [at for at in range(len(lines)) if present[at : at + len(old)] == sought]
        if len(places) != 1:
            where = "more than once" if places else "nowhere"
            raise InputError("\n".join([f"These lines stand {where} in the policy:", *sought]))
        lines[places[0] : places[0] + len(old)] = new
    return "\n".join(lines)


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_SOURCE_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of a policy file.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, and try again.") from error


def _with_unix_ends(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
