"""The command that translates documents into a policy, or a policy's words into another language."""

import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click

from ..support import InputError, write_text
from ..support.files import require_writable
from . import options
from .inputs import Connection, require_not_an_input
from .options import ModelOptions, NotationOptions, flag, switch
from .terminal import (
    INCOMPLETE,
    calling_models,
    plain,
    print_estimate,
    print_json,
    usage_sentence,
    warn,
    wrap,
)

_REMEDIES = {
    "overflow": "Use a model or server with a larger context.",
    "truncated": "Raise --max-tokens, or use a model that writes longer replies.",
    "unfit": "Add the columns, or say with --note which ones hold these facts and translate it again.",
}


@dataclass(frozen=True)
class TranslateOptions(NotationOptions):
    out: str | None = flag("--out FILE|DIR", "The policy to write, or the book's folder.")
    questions: tuple[str, ...] = flag(
        "--question TEXT",
        "An outcome to write, as a question or a name. Repeatable. [the model chooses]",
        multiple=True,
    )
    cases: str | None = flag("--cases TABLE", "Show the model what this table's cases look like.")
    notes: tuple[str, ...] = flag(
        "--note TEXT",
        "Something that the document does not say, such as what a column means. Repeatable.",
        multiple=True,
    )
    language: str | None = flag("--language CODE", "Draft a policy's words in this language.")
    max_tokens: int | None = flag(
        "--max-tokens", "The highest cap on a reply. [the model's own limit]", type=options.POSITIVE
    )
    dry_run: bool = switch("--dry-run", options.DRY_RUN_HELP)


@click.command()
@click.argument("sources", metavar="DOCUMENT...|POLICY", nargs=-1, required=True)
@options.groups(given=TranslateOptions, models=ModelOptions)
@options.overwrite
@options.as_json
def translate(
    sources: tuple[str, ...], given: TranslateOptions, models: ModelOptions, overwrite: bool, as_json: bool
) -> None:
    """Translate a document into a policy file, for a person to review.

    Several documents, or a folder of them, become a book: a folder with facts.policy and a file for each
    document. Into a book that exists go only new documents and, with --overwrite, revised ones.

    With --language, draft the gettext file that puts a policy's questions and reasons in that language.
    """
    if given.language and len(sources) == 1 and not given.out:
        _draft_language(sources[0], given, models, as_json)
    elif given.out and not given.language:
        _write_policy(sources, given, models, overwrite or given.dry_run, as_json)
    else:
        raise InputError("Give documents with --out, or else one policy with --language.")


def _write_policy(
    documents: Sequence[str], given: TranslateOptions, models: ModelOptions, overwrite: bool, as_json: bool
) -> None:
    from ..documents import read_document
    from ..programs import PolicyWriter
    from ..translator.books import documents_to_translate, read_book

    out = str(given.out)
    path, book = Path(out).expanduser(), None
    require_not_an_input("--out", path, *documents, given.cases)
    if len(documents) > 1 or out.endswith("/") or path.is_dir() or Path(documents[0]).expanduser().is_dir():
        book = read_book(path)
        text = documents_to_translate(documents, book, overwrite=overwrite)
    elif path.exists() and not overwrite:
        raise InputError(f"{out} exists, and may hold edits. Choose another --out, or add --overwrite.")
    else:
        text = read_document(documents[0])
    require_writable(path if book is None else path / "facts.policy")

    def write(model: Any) -> Any:
        inputs = {"questions": given.questions, "cases": _records(given), "notes": given.notes, "book": book}
        return PolicyWriter(model, max_tokens=given.max_tokens)(document=text, **inputs)

    made, usage = with_translator(write, models, given.dry_run, as_json)
    changed = {path: made.source} if made.policy else {}
    if book is not None:
        changed = {path / name: source for name, source in made.files.items() if source != book.get(name)}
    for file, source in changed.items():
        write_text(file, source)
    if as_json:
        written = {"out": out if changed or made.policy else None, "files": list(map(str, changed))}
        written |= {"outcomes": [outcome.name for outcome in made.policy.outcomes]} if made.policy else {}
        print_json(written | {key: made[key] for key in ("faults", "parts", "repairs")} | {"usage": usage})
    elif made.policy:
        review = ["code-prompting", "review", out]
        review += ["--document", documents[0]] if len(documents) == 1 else []
        review += ["--cases", given.cases] if given.cases else []
        click.echo("\n".join(_summary(made, changed, review, usage)))
    if made.status != "ok":
        click.echo(plain(f"Error: {_failure(made, path, overwrite)}"), err=True)
        sys.exit(INCOMPLETE)
    for fault in made.faults:
        warn(fault)


def _draft_language(source: str, given: TranslateOptions, models: ModelOptions, as_json: bool) -> None:
    from ..policies import load_policy
    from ..policies.catalogues import catalogue_path
    from ..programs.writers import draft_catalogue

    policy, code = load_policy(source), str(given.language)
    require_writable(path := catalogue_path(source, code))
    draft = partial(draft_catalogue, policy, code)
    (text, left), usage = with_translator(draft, models, given.dry_run, as_json)
    write_text(path, text)
    if as_json:
        print_json({"out": str(path), "untranslated": left, "usage": usage})
    else:
        click.echo(wrap(f"Wrote {path}. A model drafted it, so have it reviewed. {usage_sentence(usage)}"))
    if left:
        warn(f"{len(left):,} phrases are left empty. Fill them in, or use a stronger model.")
        sys.exit(INCOMPLETE)


def _records(given: TranslateOptions) -> Iterator[dict[str, Any]]:
    from ..tables.notation import notation_of
    from ..tables.sources import open_rows

    if given.cases:
        rows = open_rows(given.cases)
        read = notation_of(rows, given.decimal_mark, given.date_order).read
        yield from ({name: read(cell) for name, cell in row.cells.items()} for row in rows if not row.fault)


def with_translator(work: Callable[..., Any], models: ModelOptions, dry_run: bool, as_json: bool) -> Any:
    """What `work(model)` gives, and its usage. A dry run prints what it would cost, and ends the command."""
    connection = Connection(models)
    model, translator = connection.models()
    with calling_models(connection.ledger, as_json):
        if not dry_run:
            return work(translator or model), connection.ledger.usage()
        from ..experiments import estimate

        cost = estimate(work, translator or model)
    print_estimate(cost, connection.ledger, as_json)
    sys.exit()


def _failure(made: Any, path: Path, overwrite: bool) -> str:
    """A draft is saved under another name, so that nothing takes it for a sound policy."""
    remedy = _REMEDIES.get(made.status, "Use a stronger model.")
    if made.policy:
        return "\n".join(["The policy cannot decide the rows of --cases.", *made.faults, remedy])
    draft = path.with_name(f"{path.name}.draft")
    if made.status == "unreadable" and (overwrite or not draft.exists()):
        write_text(draft, made.source)
        remedy = f"Correct the draft in {draft} and rename it, or use a stronger model."
    lost = "the book lacks this document and those after it" if "files" in made else f"{path} is not written"
    return f"The model wrote no sound policy, so {lost}.\n{made.faults[0]}\n{remedy}"


def _summary(made: Any, changed: dict[Path, str], review: list[str], usage: Any) -> Iterator[str]:
    from ..policies.source import read_comments

    in_parts = f", from {made.parts} parts of the document" if made.parts > len(changed) else ""
    yield wrap(f"Wrote {', '.join(map(str, changed))}{in_parts}." if changed else "The book is up to date.")
    yield wrap(", ".join(outcome.name for outcome in made.policy.outcomes), "Outcomes: ")
    yield wrap(", ".join(fact.name for fact in made.policy.facts), "Facts: ")
    for file, source in changed.items():
        where = f"in {file.name} " if "files" in made else ""
        assumptions = (comment for comment in read_comments(source) if comment.kind == "assumed")
        yield from (wrap(comment.text, f"Assumed {where}at line {comment.line}: ") for comment in assumptions)
    yield wrap(usage_sentence(usage))
    yield "A model wrote this. Review it before you rely on it:"
    yield plain(f"  {shlex.join(review)}")


COMMANDS = (translate,)
