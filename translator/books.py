"""Translate documents into a book: one `facts.policy`, and a file for each document."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..documents.reading import documents_in, read_document
from ..policies import Policy, PolicyError
from ..policies.source import FACTS_FILE, joined
from ..support import InputError
from ..tasks.task import fingerprint
from .writing import HEADER, Draft, Translator, checked, definitions, fields_of, is_class

# The text of each file of a book, by its name.
Files = Mapping[str, str]

_FACTS_FIRST = (
    "Write only the classes, which one file for each of these documents will then use. A person is asked "
    "each fact once, so declare what the documents' conditions can all be computed from. If limits change "
    "with time, declare the date of the case."
)
_ONE_FILE = (
    "Write {name}, one file of a book. Name its main outcome `{stem}`, and start the names of its others "
    "with that. The book's other files are shown, and must stay as they are. Use their facts. Only if a fact "
    "cannot be computed from those, add it: give its class with the new fields alone. To use another file's "
    "constant or function, write `from FILE import NAME`."
)
_REVISED = (
    "The document has been revised, and {name} is shown as it was. Write it again in full, and keep its "
    "names and all that still holds. If a limit changes on a date, keep its earlier values with `dated`."
)
_TYPE_ALIAS = re.compile(r"^\w+ *= *(?:Literal|Annotated)\[", re.MULTILINE)
_ANY_OUTCOME = "def any_outcome(c: Case) -> bool:\n    return True\n"
_STAMP = "# note: translated from the document with the hash "


def file_name_for(document_name: str) -> str:
    """A name that other files can import."""
    stem = re.sub(r"\W+", "_", document_name.casefold()).strip("_")
    return f"{stem if stem.isidentifier() and stem != 'facts' else f'rules_{stem}'}.policy"


def read_book(folder: Path) -> Files:
    """The files of a book, which may not exist yet."""
    if folder.is_file() or folder.suffix.lower() == ".policy":
        raise InputError(f"Several documents become a book. Give a folder in place of {folder}.")
    files = {file.name: file.read_text("utf-8-sig") for file in sorted(folder.glob("*.policy"))}
    if files:
        # The translator would be blamed for a mistake in these, and could not correct it.
        _parsed(lambda _: files, "", str(folder))
    return files


def documents_to_translate(paths: Sequence[str], book: Files, *, overwrite: bool) -> dict[str, str]:
    """The text of each document, among these files and folders, that is new to the book or was revised.

    A file of the book says which text it was translated from. One that does not say is replaced only if its
    document is named itself, and not through a folder.
    """
    found: dict[str, Path] = {}
    wanted = {}
    for given in (Path(path).expanduser() for path in paths):
        for file in documents_in(given):
            name, text = file_name_for(file.stem), read_document(file)
            if found.setdefault(name, file) != file:
                raise InputError(f"{found[name]} and {file} would both become {name}. Rename one of them.")
            old = book.get(name, "")
            if _STAMP + fingerprint(text)[:16] in old or (old and _STAMP not in old and file != given):
                continue
            if old and not overwrite:
                raise InputError(
                    f"{name} is from another text than {file}, and may hold edits. Add --overwrite."
                )
            wanted[file.stem] = text
    return wanted


def write_book(documents: Files, files: Files, translator: Translator) -> tuple[Files, Draft]:
    """Translate each of `documents`, which are by their names, into the book that has `files`.

    Other files stay as they are, but that `facts.policy` gains the facts that are new. Gives the files, and a
    draft of the whole book. If a document fails, it gives the files before it, and that document's draft.
    """
    documents = {file_name_for(name): text for name, text in documents.items()}
    if FACTS_FILE not in files:
        everything = "\n\n".join(f"## {name}\n{text}" for name, text in documents.items())
        documents = {FACTS_FILE: everything, **documents}
    brief, parts, repairs = translator.brief, 0, 0
    asked = [f"If the document decides this, write an outcome for it: {q}" for q in brief.questions]
    for name, document in documents.items():
        tasks = [_FACTS_FIRST] if name == FACTS_FILE else [_ONE_FILE, *[_REVISED] * (name in files)]
        notes = [task.format(name=name, stem=name.removesuffix(".policy")) for task in tasks]
        own = replace(brief, questions=(), notes=[*brief.notes, *asked, *notes])
        around = {n: text if n in (FACTS_FILE, name) else _first_lines(text) for n, text in files.items()}
        with_source = partial(_with_file, files, name, document)
        parse = partial(_parsed, with_source)
        draft = replace(translator, brief=own, around=joined(around), parse=parse).write(document)
        if draft.policy is None:
            return files, replace(draft, faults=(f"In {name}: {draft.faults[0]}",))
        files, parts, repairs = with_source(draft.source), parts + draft.parts, repairs + draft.repairs
    return files, replace(checked(joined(files), brief), parts=parts, repairs=repairs)


def _parsed(with_source: Callable[[str], Files], source: str, name: str = "policy") -> Policy:
    # The first files may be only facts and tables, and a policy must decide something.
    return Policy(joined({**with_source(source), "any_outcome.policy": _ANY_OUTCOME}), name)


def _first_lines(source: str) -> str:
    """What another file can import."""
    found = (text for name, text in definitions(source).items() if not name.startswith("from "))
    return "\n".join(next(line for line in text.splitlines() if line[:1] not in "#") for text in found)


def _with_file(files: Files, name: str, document: str, source: str) -> Files:
    """The book with `source` in it: its classes in `facts.policy`, and its rules under `name`."""
    facts, rules = files.get(FACTS_FILE, HEADER + "\n"), []
    for defined, text in definitions(source).items():
        if is_class(text) or _TYPE_ALIAS.search(text):
            facts = _with_type(facts, defined, text)
        else:
            rules.append(text)
    if not rules and name != FACTS_FILE:
        raise PolicyError("It has no rule. Write the document's rules as functions or tables.")
    own = "\n\n".join([f"{HEADER}\n{_STAMP}{fingerprint(document)[:16]}", *rules]) + "\n"
    return {**files, name: own, FACTS_FILE: facts}


def _with_type(facts: str, name: str, definition: str) -> str:
    """Lines are only ever added, since a person may have reviewed those that are there."""
    known = definitions(facts)
    if name not in known:
        return f"{facts}\n{definition}\n"
    added = [text for field, text in fields_of(definition).items() if field not in fields_of(known[name])]
    return facts.replace(known[name], "\n".join([known[name], *added]), 1)
