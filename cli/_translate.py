"""The command that translates a document into a policy file."""

import shlex
import sys
from pathlib import Path
from typing import Any

import click

from ..support import InputError, require_writable, write_text
from . import _options as option
from ._estimating import print_estimate
from ._inputs import Flags, models_from, require_not_an_input
from ._running import INCOMPLETE, calling_models, print_json
from ._summary import usage_sentence
from ._terminal import plain, warn, wrap


@click.command()
@click.argument("document_file", metavar="DOCUMENT")
@click.option("--out", metavar="FILE", required=True, help="The policy to write, such as grant.policy.")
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
@click.option("--max-tokens", type=click.IntRange(min=1), help="The least cap on a reply.")
@option.group(option.model, option.cache_dir, option.dry_run, option.overwrite, option.as_json)
def translate(document_file: str, out: str, cases: str | None, **flags: Any) -> None:
    """Translate a document into a policy file, for a person to review."""
    from ..programs import PolicyWriter
    from ..tasks import open_rows, read_document, with_plain_values

    path = Path(out).expanduser()
    require_not_an_input("--out", path, document_file, cases)
    if path.exists() and not (flags["overwrite"] or flags["dry_run"]):
        raise InputError(f"{out} exists, and may hold edits. Choose another --out, or add --overwrite.")
    require_writable(path)
    document = read_document(document_file)
    model, translator = models_from(flags)
    writer = PolicyWriter(translator or model, max_tokens=flags["max_tokens"])

    def write() -> Any:
        # No policy says yet which columns hold numbers or dates, so any of them may.
        rows = with_plain_values(open_rows(cases), lambda _: True) if cases else ()
        records = (cells for row, cells in rows if not row.fault)
        return writer(document=document, questions=flags["questions"], cases=records, notes=flags["notes"])

    if flags["dry_run"]:
        from ..experiments import estimate

        print_estimate(estimate(write), flags)
        return
    with calling_models(flags):
        made = write()
    usage = flags["ledger"].usage()
    results = {"faults": list(made.faults), "parts": made.parts, "repairs": made.repairs, "usage": usage}
    if made.policy is None:
        _report_failure(made, path, flags)
        if flags["as_json"]:
            print_json({"out": None, **results})
        sys.exit(INCOMPLETE)
    write_text(path, made.source)
    for fault in made.faults:
        warn(fault)
    if flags["as_json"]:
        print_json({"out": out, "outcomes": [outcome.name for outcome in made.policy.outcomes], **results})
    else:
        click.echo("\n".join(_summary(made, out, document_file, cases, usage)))


def _report_failure(made: Any, path: Path, flags: Flags) -> None:
    """The draft gets another name, so that nothing takes it for a sound policy."""
    remedy = {
        "overflow": "Use a model or server with a larger context.",
        "truncated": "Raise --max-tokens, or use a stronger model.",
    }.get(made.status, "Use a stronger model.")
    draft = path.with_name(f"{path.name}.draft")
    if made.status == "unreadable" and (flags["overwrite"] or not draft.exists()):
        write_text(draft, made.source)
        remedy = f"Correct the draft in {draft} and rename it, or use a stronger model."
    message = f"Error: The model wrote no sound policy, so {path} is not written.\n{made.faults[0]}\n{remedy}"
    click.echo(plain(message), err=True)


def _summary(made: Any, out: str, document_file: str, cases: str | None, usage: Any) -> list[str]:
    policy = made.policy
    assumptions = [comment for comment in policy.comments if comment.kind == "assumed"]
    review = ["code-prompting", "review", out, "--document", document_file]
    review += ["--cases", cases] if cases else []
    return [
        plain(f"Wrote {out}" + (f", from {made.parts} parts of the document." if made.parts > 1 else ".")),
        wrap(", ".join(outcome.name for outcome in policy.outcomes), "Outcomes: "),
        wrap(", ".join(fact.name for fact in policy.facts), "Facts: "),
        *(wrap(comment.text, f"Assumed at line {comment.line}: ") for comment in assumptions),
        wrap(usage_sentence(usage)),
        "A model wrote this file. Review it before you rely on it:",
        plain(f"  {shlex.join(review)}"),
    ]


COMMANDS = (translate,)
