"""The steps from a document to a sound policy, around the calls to the translator."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from ...models import estimate_tokens
from ...policies import Policy, PolicyError
from ..translation import bare_code
from ._definitions import outline, with_definitions

# Given a request and a cap on the reply's tokens, returns the reply and its status.
CallWriter = Callable[[str, int], tuple[str, str]]

MOST_REPAIRS = 3
_SPARE_REPLY_TOKENS, _FEWEST_REPLY_TOKENS, MOST_POLICY_TOKENS = 1536, 384, 8192
_SHORTEST_PART = 400
_MOST_FAULTS_SHOWN = 8
_CHANGES_ONLY = "Reply with only the classes, constants and functions to add or replace, each of them whole."
_NO_ROOM = {
    "overflow": "Even a small part of the document does not fit the model's context.",
    "truncated": "The reply was cut off, even for a small part of the document.",
}


@dataclass(frozen=True)
class Brief:
    """What the translator is told beside the document.

    `notes` are lines about the answers and the cases. The policy is tried on `records`, which are not shown.
    """

    questions: Sequence[str] = ()
    notes: Sequence[str] = ()
    records: Sequence[Mapping[str, object]] = ()

    def __str__(self) -> str:
        wanted = ["Write an outcome for each of these:", *(f"- {question}" for question in self.questions)]
        asked = "\n".join(wanted) if self.questions else "Write an outcome for each thing that it decides."
        return "\n\n".join(filter(None, [asked, *self.notes]))


@dataclass(frozen=True)
class Draft:
    """A translation. `policy` is None unless `source` is sound. `faults` are what the repairs left."""

    source: str
    policy: Policy | None
    faults: tuple[str, ...]
    status: str = "ok"
    parts: int = 1
    repairs: int = 0


def write_policy(document: str, brief: Brief, call: CallWriter, room: int | None = None) -> Draft:
    """Translate a document, in parts if it must be, and have the model repair the result.

    `room` is how many tokens a request and its reply may take together, if that is known.
    """

    def ask(request: str, subject: str) -> tuple[str, str]:
        """`subject` is the text that the reply will be about as long as."""
        size = estimate_tokens(subject)
        cap = min(_SPARE_REPLY_TOKENS + 2 * size, MOST_POLICY_TOKENS)
        if room is not None:
            cap = min(cap, room - estimate_tokens(request))
        if cap < max(_FEWEST_REPLY_TOKENS, size // 2):
            return "", "overflow"
        reply, status = call(request, cap)
        return bare_code(reply), status

    source, waiting, parts = "", [document], 0
    while waiting:
        part = waiting.pop()
        code, status = ask(_part_request(part, brief, source, is_last=not waiting), part)
        if status in _NO_ROOM and len(part) >= 2 * _SHORTEST_PART:
            waiting += reversed(_halves(part))
        elif status == "ok" or (status == "empty" and (source or waiting)):
            source, parts = with_definitions(source, code), parts + 1
        else:
            return Draft(source, None, (_NO_ROOM.get(status, f"The reply was {status}."),), status, parts)

    best = latest = _checked(source, brief, parts, 0)
    while latest.faults and latest.repairs < MOST_REPAIRS:
        request = _repair_request(latest)
        code, status = ask(f"{_part_request(document, brief, '', is_last=True)}\n\n{request}", latest.source)
        if status == "overflow":
            code, status = ask(f"{brief}\n\n{request}", "")
        repaired = with_definitions(latest.source, code)
        if status != "ok" or repaired == latest.source:
            break
        latest = _checked(repaired, brief, parts, latest.repairs + 1)
        # A repair of a small fault must not cost a file that was sound.
        best = latest if latest.policy or not best.policy else best
    return best


@lru_cache(256)
def parsed_policy(source: str) -> Policy:
    return Policy(source, name="policy")


def _part_request(part: str, brief: Brief, so_far: str, *, is_last: bool) -> str:
    if is_last and not so_far:
        return f"Document:\n{part}\n\n{brief}"
    place = "the last part" if is_last else "one part; more will follow, so put its rules in helpers"
    request = f"Document ({place}):\n{part}\n\n{brief}"
    if so_far:
        request += f"\n\nThe file from the earlier parts, in outline:\n{outline(so_far)}\n\n{_CHANGES_ONLY}"
    return request


def _repair_request(draft: Draft) -> str:
    faults = "\n".join(draft.faults[:_MOST_FAULTS_SHOWN])
    return f"Your file:\n{draft.source}\nIts mistakes:\n{faults}\n\nCorrect them. {_CHANGES_ONLY}"


def _halves(text: str) -> tuple[str, str]:
    """Cut near the middle: before a heading, or else at a paragraph, line, sentence or word."""
    middle, start, end = len(text) // 2, len(text) // 4, 3 * len(text) // 4
    for seam in (r"\n(?=#)", r"\n\s*\n", r"\n", r"[.!?] ", r" "):
        if places := [found.end() for found in re.compile(seam).finditer(text, start, end)]:
            middle = min(places, key=lambda place: abs(place - len(text) // 2))
            break
    return text[:middle], text[middle:]


def _checked(source: str, brief: Brief, parts: int, repairs: int) -> Draft:
    try:
        policy = parsed_policy(source)
    except PolicyError as error:
        return Draft(source, None, (str(error),), "unreadable", parts, repairs)
    unanswered = (question for question in brief.questions if not policy.outcome_for(question))
    faults = {question: f"No outcome has the docstring {question!r}." for question in unanswered}
    for record in brief.records:
        facts, misfits = policy.sift_facts(record)
        faults |= {re.sub(r"\d", "", m.fact): f"A record does not fit Case. {m}" for m in misfits}
        for opened in policy.decide(facts, explain=False).open.values():
            if opened.kind == "error":
                faults[str(opened.line)] = f"Line {opened.line} fails on a record: {opened.reason}"
    return Draft(source, policy, tuple(faults.values()), "ok", parts, repairs)
