"""The command that translates documents into a policy, or a policy's words into another language."""

import shlex
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from ..support import InputError, require_writable, write_text
from . import options
from .inputs import Connection, require_not_an_input
from .options import ModelOptions, NotationOptions
from .summary import print_estimate
from .terminal import INCOMPLETE, calling_models, plain, print_json, usage_sentence, warn, wrap

_REMEDIES = {
    "overflow": "Use a model or server with a larger context.",
    "truncated": "Raise --max-tokens, or use a model that writes longer replies.",
    "unfit": "Add the columns that are lacking, or say with --note which columns hold these facts, and run "
    "the command again with --overwrite.",
}


@click.command()
@click.argument("documents", metavar="DOCUMENT...", nargs=-1, required=True)
@click.option("--out", metavar="FILE|DIR", required=True, help="The policy to write, or the book's folder.")
@click.option(
    "--question",
    "questions",
    metavar="TEXT",
    multiple=True,
    help="An outcome to write, as a question or a name. Repeatable. [the model chooses]",
)
@click.option("--cases", metavar="TABLE", help="Show the model this table's columns and distinct values.")
@click.option(
    "--note",
    "notes",
    metavar="TEXT",
    multiple=True,
    help="Something that the document does not say, such as what a column means. Repeatable.",
)
@click.option("--max-tokens", type=options.POSITIVE, help="The highest cap on a reply. [the model's limit]")
@options.dry_run
@options.overwrite
@options.as_json
@options.groups(models=ModelOptions, notation=NotationOptions)
def translate(
    documents: tuple[str, ...],
    out: str,
    questions: tuple[str, ...],
    cases: str | None,
    notes: tuple[str, ...],
    max_tokens: int | None,
    dry_run: bool,
    overwrite: bool,
    as_json: bool,
    models: ModelOptions,
    notation: NotationOptions,
) -> None:
    """Translate a document into a policy file, for a person to review.

    Several documents, or a folder of them, become a book: a folder with facts.policy and a file for each
    document. Into a book that exists, only new documents are translated, and with --overwrite revised ones.
    """
    from ..documents import read_document
    from ..programs import PolicyWriter
    from ..translator.books import documents_to_translate, read_book

    path, book = Path(out).expanduser(), None
    require_not_an_input("--out", path, *documents, cases)
    if len(documents) > 1 or out.endswith("/") or path.is_dir() or Path(documents[0]).expanduser().is_dir():
        book = read_book(path)
        text = documents_to_translate(documents, book, overwrite=overwrite or dry_run)
    elif path.exists() and not (overwrite or dry_run):
        raise InputError(f"{out} exists, and may hold edits. Choose another --out, or add --overwrite.")
    else:
        text = read_document(documents[0])
    require_writable(path if book is None else path / "facts.policy")
    connection = Connection(models)
    model, translator = connection.models()
    writer = PolicyWriter(translator or model, max_tokens=max_tokens)

    def write() -> Any:
        records = _records(cases, notation) if cases else ()
        return writer(document=text, questions=questions, cases=records, notes=notes, book=book)

    if (made := _run(write, connection, dry_run, as_json)) is None:
        return
    if book is None:
        changed = {path: made.source} if made.policy else {}
    else:
        changed = {path / name: source for name, source in made.files.items() if source != book.get(name)}
    for file, source in changed.items():
        write_text(file, source)
    usage = connection.ledger.usage()
    if as_json:
        outcomes = {"outcomes": [outcome.name for outcome in made.policy.outcomes]} if made.policy else {}
        results = {"faults": list(made.faults), "parts": made.parts, "repairs": made.repairs, "usage": usage}
        print_json(
            {
                "out": out if changed or made.policy else None,
                "files": list(map(str, changed)),
                **outcomes,
                **results,
            }
        )
    elif made.policy:
        review = [
            "code-prompting",
            "review",
            out,
            *(["--document", documents[0]] if len(documents) == 1 and book is None else []),
        ]
        click.echo("\n".join(_summary(made, changed, review + (["--cases", cases] if cases else []), usage)))
    if made.status != "ok":
        click.echo(plain(_failure(made, path, overwrite)), err=True)
        sys.exit(INCOMPLETE)
    for fault in made.faults:
        warn(fault)


def _records(table: str, notation: NotationOptions) -> Iterator[dict[str, Any]]:
    from ..tables.notation import notation_of
    from ..tables.sources import open_rows

    rows = open_rows(table)
    read = notation_of(rows, notation.decimal_mark, notation.date_order).read
    return ({name: read(cell) for name, cell in row.cells.items()} for row in rows if not row.fault)


def _run(work: Callable[[], Any], connection: Connection, dry_run: bool, as_json: bool) -> Any:
    """What `work` gives, or None after printing what it would cost."""
    with calling_models(connection.ledger, as_json):
        if not dry_run:
            return work()
        from ..experiments import estimate

        cost = estimate(work)
    print_estimate(cost, connection.ledger, as_json)
    return None


def _failure(made: Any, path: Path, overwrite: bool) -> str:
    """A draft is saved under another name, so that nothing takes it for a sound policy."""
    remedy = _REMEDIES.get(made.status, "Use a stronger model.")
    if made.policy:
        return "\n".join(["Error: The policy cannot decide the rows of --cases.", *made.faults, remedy])
    draft = path.with_name(f"{path.name}.draft")
    if made.status == "unreadable" and (overwrite or not draft.exists()):
        write_text(draft, made.source)
        remedy = f"Correct the draft in {draft} and rename it, or use a stronger model."
    lost = (
        "this document and those after it are not in the book"
        if "files" in made
        else f"{path} is not written"
    )
    return f"Error: The model wrote no sound policy, so {lost}.\n{made.faults[0]}\n{remedy}"


def _summary(made: Any, changed: dict[Path, str], review: list[str], usage: Any) -> Iterator[str]:
    from ..policies.comments import read_comments

    in_parts = f", from {made.parts} parts of the document" * (made.parts > 1 and "files" not in made)
    yield plain(f"Wrote {', '.join(map(str, changed))}{in_parts}." if changed else "The book is up to date.")
    yield wrap(", ".join(outcome.name for outcome in made.policy.outcomes), "Outcomes: ")
    yield wrap(", ".join(fact.name for fact in made.policy.facts), "Facts: ")
    for file, source in changed.items():
        where = f"in {file.name} " * ("files" in made)
        assumptions = (comment for comment in read_comments(source) if comment.kind == "assumed")
        yield from (wrap(comment.text, f"Assumed {where}at line {comment.line}: ") for comment in assumptions)
    yield wrap(usage_sentence(usage))
    yield "A model wrote this. Review it before you rely on it:"
    yield plain(f"  {shlex.join(review)}")


COMMANDS = (translate,)
