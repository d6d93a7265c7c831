"""Findings, how a person accepts one, and those that need no document: marks, dead code and failures."""

import hashlib
import re
import textwrap
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..policies import Field, Policy, Type, load_policy
from ..policies.nodes import Assign, Attribute, Name, Node, Operation, Statement
from ..solver.proofs import dead_statements, failures
from ..support import InputError
from ..support.files import replacing
from ..support.work import grouped
from .agreement import Facts, facts_that_matter, listed_facts
from .outline import Outline, with_what_they_use

# Each kind with its heading, in the order of the report: likely mistakes first.
HEADINGS = {
    "changed_quotation": "Quotations that the document does not hold",
    "figure_not_in_document": "Figures in the code that the document lacks",
    "boundary": "Limits that differ from the document's words",
    "and_or": "Conditions joined differently in the document",
    "table_gap": "Tables with a row missing",
    "failure": "Cases on which the policy fails",
    "unreachable": "Code that no case can reach",
    "unused": "Declared and never used",
    "figure_not_in_code": "Figures in the document that the code lacks",
    "unquoted": "Rules in the document that have no code",
    "fitted": "Changes fitted to decided cases",
    "assumed": "Assumptions",
    "undecided": "Cases that the policy leaves undecided",
}
# The kinds in which the code contradicts the document.
CONTRADICTIONS = ("changed_quotation", "figure_not_in_document", "boundary", "and_or")
# The kinds that the policy declares itself, in a comment or with `undecided`.
DECLARED = ("fitted", "assumed", "undecided")
ACCEPTED = re.compile(r"^\s*#\s*accepted:\s*([0-9a-f]{8})\b", re.MULTILINE | re.IGNORECASE)
_LONGEST_REMINDER = 70


@dataclass(frozen=True)
class Finding:
    """Something that a person should look at.

    Attributes:
        kind: What was found, such as `assumed` or `figure_not_in_document`. The manual lists the kinds.
        line: Its line, counted from 1.
        message: What was found, in words. Further lines of the message list sentences of the document.
        file: Whether `line` is a line of the `policy` or of the `document`.
        path: The name of that file, in a book or a folder of documents.
        id: Names it by its code and its sentence, wherever in the files they move.
        facts: A case that shows it, for a gap in a table or a failure.
        at: The line of the policy's whole `source`, or the index of the document's sentence.
        parts: The findings about single sentences that this one gathers.
    """

    kind: str
    line: int
    message: str
    file: str = "policy"
    path: str = ""
    id: str = ""
    facts: Facts | None = field(default=None, compare=False)
    at: int = field(default=0, repr=False)
    parts: tuple["Finding", ...] = field(default=(), repr=False)


def in_policy(
    outline: Outline, kind: str, at: int, message: str, about: object = "", facts: Facts | None = None
) -> Finding:
    """`about` holds what else it rests on, besides the code at that line and the quotations over it."""
    path, line = outline.policy.place(at)
    return Finding(kind, line, message, "policy", path, id_of(kind, about, outline.content_at(at)), facts, at)


def id_of(*content: object) -> str:
    """People's files hold these ids, so the content that names a finding must not change."""
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:8]


def accept_findings(findings: Iterable[Finding], reason: str, path: str | Path) -> Policy:
    """Note in the file that findings are accepted. Each is then quiet until its code or sentence changes.

    Args:
        findings: Some of a review's `findings`.
        reason: Why they need no change, for those who read the file later.
        path: The policy's file, or a book's folder.
    """
    if not reason.strip():
        raise InputError('A finding is accepted with a reason. Add one, as in --reason "It states no rule".')

    def note(finding: Finding) -> str:
        reminder = textwrap.shorten(finding.message, _LONGEST_REMINDER, placeholder="…")
        return " ".join(f"# accepted: {finding.id} {reason} [{reminder}]".split())

    policy = load_policy(path)
    parts = (part for whole in findings for part in whole.parts or [whole])
    files = {Path(file.name).stem: file for file in policy.book.source.files if not file.is_imported}
    by_file = grouped(parts, lambda finding: files.get(Path(finding.path).stem, next(iter(files.values()))))
    lines = policy.source.split("\n")
    # The notes go last in their files, so that no rule moves.
    for file in (file for file in reversed(files.values()) if file in by_file):
        end = file.first_line + file.text.rstrip("\n").count("\n")
        notes = list(dict.fromkeys(map(note, by_file[file])))
        lines[end:end] = notes if ACCEPTED.match(lines[end - 1]) else ["", *notes]
    return rewrite(path, policy, "\n".join(lines))


def rewrite(path: str | Path, saved: Policy, source: str) -> Policy:
    """If `source` is sound, write the files that differ, with the line ends and byte order mark they had."""
    place, changed = Path(path).expanduser(), Policy(source, str(path))
    if changed.files.keys() != saved.files.keys():
        raise InputError(f"The change adds or removes a file of {path}. Make it by hand.")
    for name in (name for name in saved.files if saved.files[name] != changed.files[name]):
        file = place / name if place.is_dir() else place.with_name(name or place.name)
        held = file.read_bytes()
        encoding = "utf-8-sig" if held.startswith("\ufeff".encode()) else "utf-8"
        with replacing(file) as scratch:
            scratch.write_text(changed.files[name], encoding, newline="\r\n" if b"\r\n" in held else "\n")
    return changed


def in_code(outline: Outline, reached: Container[Node], like: Facts) -> Iterator[Finding]:
    """`reached` holds the code that real cases ran. Other code is dead only if the solver proves it."""
    policy = outline.policy
    for comment in (comment for comment in policy.comments if comment.kind != "quote"):
        message = f"{comment.kind.capitalize()}: {comment.text}"
        yield in_policy(outline, comment.kind, comment.line, message, comment.text)
    for node in filter(is_undecided, outline.nodes):
        reason = getattr(node.parts[0], "value", None) or policy.code(node.parts[0])
        yield in_policy(outline, "undecided", node.span.line, f"Left undecided: {reason}")
    # A gap counts only if some case runs into it, since an earlier rule often deals with the missing key.
    for step, outcome, facts in failures(policy, like):
        is_gap = isinstance(step.node, Operation) and step.node.name == "index" and not step.parts[0].path
        shown = listed_facts(facts_that_matter(facts, [policy], outcome))
        message = f"{step.value.reason} Such a case gets no outcome. {shown}".strip()
        kind = "table_gap" if is_gap else "failure"
        yield in_policy(outline, kind, step.node.span.line, message, policy.code(step.node), facts)
    unreached = [node for node in outline.nodes if isinstance(node, Statement) and node not in reached]
    dead = dead_statements(policy, unreached)
    # A last `undecided` after every option has been dealt with is a precaution, not a mistake.
    for node in (node for node in outline.first_among(dead) if not is_undecided(node.parts[0])):
        message = f"No case can reach `{outline.rule_at(node.span.line).code}`. "
        message += "Its condition cannot hold, or an earlier rule always decides."
        message += f" That is proved for {dead[node]}." if dead[node] else ""
        yield in_policy(outline, "unreachable", node.span.line, message)


def is_undecided(node: Node) -> bool:
    return isinstance(node, Operation) and node.name == "undecided"


def unused_names(outline: Outline) -> Iterator[Finding]:
    facts = facts_in(outline.policy.case)
    in_use = outline.in_use | with_what_they_use(f.presumed_if for f in facts if f.presumed_if)
    read = {node.name for node in in_use if isinstance(node, Attribute)}
    for fact in facts:
        # A member's name is for the interview.
        if fact.name not in read and (fact.name, fact.type.kind) != ("name", "str"):
            message = f"No rule uses the fact {fact.name} (“{fact.question}”). A rule may be missing."
            yield in_policy(outline, "unused", fact.line, message, fact.name)
    for whole in outline.definitions:
        if whole not in in_use:
            message = f"No outcome uses {whole.name}. A rule may be missing."
            yield in_policy(outline, "unused", whole.span.line, message, whole.name)
            continue
        loaded = {node.name for node in whole.walk() if isinstance(node, Name)}
        for step in (node for node in whole.walk() if isinstance(node, Assign)):
            for name in (name for name in step.targets if isinstance(name, str) and name not in loaded):
                message = f"{name} is worked out and then never used."
                yield in_policy(outline, "unused", step.span.line, message, name)


def facts_in(case: Type) -> list[Field]:
    return [fact for type in case.walk() for fact in type.fields]
