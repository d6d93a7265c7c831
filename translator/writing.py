"""The steps from a document to a sound policy, around the calls to the translator.

A policy's text is handled by lines, not as a syntax tree, because it may hold the mistake being repaired.
"""

import re
import sys
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from ..models import estimate_tokens
from ..policies import FactError, Policy, PolicyError
from ..policies.facts import flat_facts
from ..replies.text import without_thinking
from .brief import Brief

MOST_REPAIRS = 3
HEADER = "# policy 2"
_SPARE_REPLY_TOKENS, _FEWEST_REPLY_TOKENS = 1536, 384
_SHORTEST_PART, _MOST_FAULTS_SHOWN = 400, 8
_CHANGES_ONLY = (
    "Reply with only the constants and functions to add or replace, each of them whole. In a class, give "
    "only the fields to add or replace."
)
_CORRECT = f"Correct the mistakes. {_CHANGES_ONLY}"
_MORE_TO_COME = (
    "This is one part of the document, and more will follow. Later you will see only the outcomes, and each "
    "helper's first line and docstring. So keep outcomes short, and put rules in helpers that have "
    "docstrings. For a value that a later part will define, write a helper whose code is `...`."
)
_LAST_PART = "This is the last part of the document, so no helper may be left as `...`."
_NEXT_PART = "What is written is shown in outline. Complete each `...` helper that this part defines."
_NO_ROOM = {
    "overflow": "Even a small part of the document does not fit the model's context.",
    "truncated": "The reply was cut off, even for a small part of the document.",
}
_FENCE = re.compile(r"^[ \t]*```\w*[ \t]*$", re.MULTILINE)
_DEFINITION = re.compile(r"(?:def|class)\s+(\w+)|(from \w+ import .*)|(\w+)\s*(?::[^=]+)?=(?!=)")
_FIELD = re.compile(r"[ \t]+(\w+) *:")
_OUTCOME = re.compile(r"^def (?!_)\w+\(\w+: *Case\)", re.MULTILINE)
_UNWRITTEN = re.compile(r"^\s+\.\.\.\s*$|: \.\.\.\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Draft:
    """A translation. `policy` is None unless `source` is sound. `faults` are what the repairs left.

    The `status` is "ok"; "unfit" if the policy is sound but cannot decide the brief's records; "unreadable"
    if it is not sound; or else that of a reply which failed.
    """

    source: str
    policy: Policy | None
    faults: tuple[str, ...] = ()
    status: str = "ok"
    parts: int = 1
    repairs: int = 0


@lru_cache(256)
def parsed_policy(source: str) -> Policy:
    return Policy(source, name="policy")


@dataclass(frozen=True)
class Translator:
    """Has a `stage` write a policy to a `brief`, in replies of at `most` so many tokens.

    In a book, `around` is the code of the other files, and `parse` checks a source together with them.
    """

    stage: Any
    brief: Brief
    most: int | None = None
    around: str = ""
    parse: Callable[[str], Policy] = parsed_policy

    def write(self, document: str) -> Draft:
        """Translate a document, in parts if it must be, and have the model repair the result."""
        told = self.brief.inputs(document)
        source, waiting, parts = "", [document], 0
        while waiting:
            part = waiting.pop()
            tasks = [_MORE_TO_COME] if waiting else [_LAST_PART] if source else []
            tasks += [_NEXT_PART, _CHANGES_ONLY] if source else []
            inputs = {"document": part, **told, "task": " ".join(tasks)}
            # A whole document is often mostly text that is no rule, so it is worth a try in less room.
            code, status = self._ask(inputs, outline(source), part, 0.5 if part == document else 0.75)
            if status in _NO_ROOM and len(part) >= 2 * _SHORTEST_PART:
                waiting += reversed(_halves(part))
            elif status == "ok" or (status == "empty" and (source or waiting)):
                source, parts = with_definitions(source, code), parts + 1
            else:
                return Draft(source, None, (_NO_ROOM.get(status, f"The reply was {status}."),), status, parts)

        best = latest = checked(source, self.brief, self.parse)
        for repairs in range(1, MOST_REPAIRS + 1):
            if not latest.faults or (repaired := self._repaired(latest, document)) == latest.source:
                break
            latest = replace(checked(repaired, self.brief, self.parse), repairs=repairs)
            # A repair of a small fault must not cost a file that was sound.
            best = latest if latest.policy or not best.policy else best
        return replace(best, parts=parts)

    def _repaired(self, draft: Draft, document: str) -> str:
        """The source with the model's corrections, if it makes any. It is shown as much as fits."""
        source, faults = draft.source, list(draft.faults[:_MOST_FAULTS_SHOWN])
        named = {line.strip() for fault in faults for line in fault.splitlines()}
        told = {**self.brief.inputs(document), "mistakes": faults, "task": _CORRECT}
        for rules, written in ((document, source), ("", source), ("", outline(source, named))):
            code, status = self._ask({"document": rules, **told}, written, written, 0.1)
            if status != "overflow":
                return with_definitions(source, code) if status == "ok" else source
        return source

    def _ask(self, inputs: dict[str, Any], written: str, subject: str, least_share: float) -> tuple[str, str]:
        """Code about as long as `subject`, and its status. It must have room for `least_share` of that."""
        inputs, size = inputs | {"written": f"{self.around}\n\n{written}".strip()}, estimate_tokens(subject)
        left = (self.stage.room() or sys.maxsize) - estimate_tokens(*map(str, inputs.values()))
        if left < max(_FEWEST_REPLY_TOKENS, least_share * size):
            return "", "overflow"
        if (limit := min(left, self.most or left, self.stage.longest_reply() or left)) < least_share * size:
            return "", "truncated"
        # A budget must reserve the whole cap, so the first one is no higher than nearly every reply needs.
        cap = min(_SPARE_REPLY_TOKENS + 2 * size, limit)
        made = self.stage.once(**inputs, reply_tokens=cap)
        if made.status == "truncated" and cap < limit:
            made = self.stage.once(**inputs, reply_tokens=min(3 * cap, limit))
        return code_in(made.policy), made.status


def checked(source: str, brief: Brief, parse: Callable[[str], Policy] = parsed_policy) -> Draft:
    """A draft with the checker's errors, or else with how it fails the brief's questions and records."""
    try:
        policy = parse(source)
    except PolicyError as error:
        return Draft(source, None, (str(error),), "unreadable")
    unanswered = (question for question in brief.questions if not policy.outcome_for(question))
    faults = {question: f"No outcome has the docstring {question!r}." for question in unanswered}
    given: set[str] = set()
    lacked, presumed, unread = Counter[str](), Counter[str](), 0
    for record in brief.records:
        facts, misfits = policy.sift_facts(record)
        faults |= {_in_any_item(m.fact): f"A record does not fit Case. {m}" for m in misfits}
        unread += bool(misfits)
        given |= set(map(_in_any_item, flat_facts(facts)))
        try:
            decision = policy.decide(facts, explain=False)
        except FactError as error:
            faults[str(error)] = f"A record is refused. {error}"
            continue
        lacked.update({_in_any_item(asked.fact) for asked in decision.missing})
        presumed.update(set(map(_in_any_item, decision.presumed)))
        for opened in decision.open.values():
            if opened.kind == "error":
                faults[str(opened.line)] = f"Line {opened.line} fails on a record: {opened.reason}"
    # A list or a record is given if a part of it is.
    given |= {path[: step.start()] for path in given for step in re.finditer(r"[.\[]", path)}
    for rows, harm in ((presumed, "rest on a presumption"), (lacked, "cannot be decided")):
        for fact in sorted(rows.keys() - given):
            share = f"{rows[fact]} of {len(brief.records)}"
            faults[fact] = f"The fact {fact} matches no field of the records, so {share} {harm}."
    is_unfit = lacked.keys() - given or 0 < unread == len(brief.records)
    return Draft(source, policy, tuple(faults.values()), "unfit" if is_unfit else "ok")


def _in_any_item(path: str) -> str:
    return re.sub(r"\.\d+", "[]", path)


def _halves(text: str) -> tuple[str, str]:
    """Cut near the middle: before a heading, or else at a paragraph, line, sentence or word."""
    middle, start, end = len(text) // 2, len(text) // 4, 3 * len(text) // 4
    for seam in (r"\n(?=#)", r"\n\s*\n", r"\n", r"[.!?] ", r" "):
        if places := [found.end() for found in re.compile(seam).finditer(text, start, end)]:
            middle = min(places, key=lambda place: abs(place - len(text) // 2))
            break
    return text[:middle], text[middle:]


def code_in(reply: str) -> str:
    """A reply without its hidden reasoning, and without the prose around its fenced blocks."""
    pieces = _FENCE.split(without_thinking(reply).replace("\r\n", "\n"))
    return "\n".join(pieces[1::2] or pieces).strip("\n")


def with_definitions(policy: str, changes: str) -> str:
    """`policy` with each definition in `changes` in place of the one of that name, or else added.

    A class keeps the fields that `changes` does not name, if the code still uses them.
    """
    old, new = definitions(policy), definitions(changes)
    merged = old | new
    used = {"", *re.findall(r"\.(\w+)", "\n".join(merged.values()))}
    for name in (name for name in old if is_class(new.get(name, ""))):
        kept = {field: text for field, text in fields_of(old[name]).items() if field in used}
        merged[name] = "\n".join((kept | fields_of(new[name])).values())
    return "\n\n".join([HEADER, *merged.values()]) + "\n"


def outline(policy: str, whole: Collection[str] = ()) -> str:
    """The outcomes in full, and of all else only what other code needs in order to use it.

    A definition that has one of the lines in `whole` is in full too.
    """
    shown = []
    for text in definitions(policy).values():
        code = [line for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]
        if _OUTCOME.search(text) or _UNWRITTEN.search(text) or any(line.strip() in whole for line in code):
            shown.append(text)
        elif is_class(text):
            fields = (line.partition(" =")[0] for line in code if _FIELD.match(line))
            shown.append("\n".join([code[0], *fields]))
        else:
            docstring = [line for line in code[1:2] if line.lstrip().startswith('"""')]
            shown.append("\n".join([code[0] + "  # written" * (len(code) > 1), *docstring]))
    return "\n".join(shown)


def definitions(policy: str) -> dict[str, str]:
    """The top-level definitions by name. Python's own imports, which models add from habit, are dropped."""
    habit = re.compile(r"# *policy +\d+ *$|import |@dataclass|from (?:typing|date\w+|data\w+|math|__\w+) ")
    lines = [line for line in policy.splitlines() if not habit.match(line)]
    return {name: text.strip("\n") for name, text in _blocks(lines, _DEFINITION).items() if name}


def is_class(definition: str) -> bool:
    return bool(re.search(r"^class ", definition, re.MULTILINE))


def fields_of(definition: str) -> dict[str, str]:
    """The text of each field of a class by its name, after the class's own opening under the name ""."""
    return _blocks(definition.splitlines(), _FIELD)


def _blocks(lines: list[str], start: re.Pattern[str]) -> dict[str, str]:
    """The text from each line that `start` matches, with the comments above it, by the name in it."""
    found: dict[str, list[str]] = {"": []}
    current, above, in_string = found[""], [], False
    for line in lines:
        if not in_string and (not line.strip() or line.lstrip().startswith("#")):
            above.append(line)
            continue
        if not in_string and (named := start.match(line)):
            current = found[named[named.lastindex or 0]] = []
        current += [*above, line]
        above, in_string = [], in_string != (line.count('"""') % 2 == 1)
    current += above
    return {name: "\n".join(block) for name, block in found.items()}
