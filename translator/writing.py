"""The steps from a document to a sound policy, around the calls to the translator.

A policy's text is handled by lines, not as a syntax tree, because it may hold the mistake being repaired.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from ..models import estimate_tokens
from ..policies import FactError, Policy, PolicyError
from ..policies.facts import flat_facts
from ..replies.text import without_thinking
from ..support.spellings import read_boolean, read_number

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
_MOST_VALUES, _VALUES_OF_FREE_TEXT, _MOST_NUMBERS, _LONGEST_VALUE = 60, 4, 6, 80
_MOST_SCENARIOS, _MOST_SCENARIO_CHARACTERS, _RECORDS_TRIED, _VALUES_KEPT = 6, 3000, 200, 1000
_ABOUT_RECORDS = (
    "They are records with these fields; [] marks a list. Declare only facts that are among them, with these "
    "names, this nesting and these spellings, and leave out what the rules do not use. A word of the "
    "document that occurs in some of a field's values stands for those values only. A field that holds what "
    "the document decides is not a fact: name the outcome after it. The numbers are a sample: take no limit "
    "from them."
)
_ABOUT_PROSE = (
    "They come in prose like these. Each says all that its writer thought to matter, and must be decided "
    "with no further question. So presume every fact, in records too, that such a case may leave out. "
    "Where one may state a total in place of its parts, declare the total too."
)
_ABOUT_OPEN_PROSE = (
    "They come in prose like these, which may be about other documents. What a case leaves out is unknown, "
    "so presume nothing."
)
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
class Brief:
    """What the translator is told beside a document, so that its policy fits the cases that will come.

    `cases` says what they look like. The policy is tried on `records`, which the model is not shown.
    """

    questions: Sequence[str] = ()
    cases: str = ""
    notes: Sequence[str] = ()
    records: Sequence[Mapping[str, Any]] = ()

    def inputs(self, document: str) -> dict[str, Any]:
        notes = [*self.notes, *["Text between ~~ is struck out, and is not in force."] * ("~~" in document)]
        return {"questions": list(self.questions), "cases": self.cases, "notes": notes}


def brief_from_rows(rows: Iterable[Mapping[str, Any]], *, presume: bool = True) -> Brief:
    """Describe each field by its distinct values, and a `scenario` field by a few of its texts.

    No row is shown whole, so no decided case is given away.
    """
    columns: dict[str, dict[Any, None]] = {}
    records: list[Mapping[str, Any]] = []
    for row in rows:
        for path, value in _leaves("", row):
            distinct = columns.setdefault("scenario" if path.strip().casefold() == "scenario" else path, {})
            if len(distinct) < _VALUES_KEPT:
                distinct[value] = None
        if len(records) < _RECORDS_TRIED:
            records.append(row)
    texts = [" ".join(str(text or "").split()) for text in columns.pop("scenario", ())]
    scenarios = list(filter(None, texts))[:_MOST_SCENARIOS]
    fields = [f"{path}: {_described(cells)}" for path, cells in columns.items()]
    if not scenarios:
        return Brief(cases="\n".join([_ABOUT_RECORDS, *fields]) if fields else "", records=records)
    listed = "\n".join(f"- {text}" for text in scenarios)[:_MOST_SCENARIO_CHARACTERS]
    beside = ["Beside the prose are these fields:", *fields] if fields else []
    return Brief(cases="\n".join([_ABOUT_PROSE if presume else _ABOUT_OPEN_PROSE, listed, *beside]))


def _described(cells: Collection[Any]) -> str:
    """A field's distinct values, or their range if they are numbers."""
    values = [cell for cell in cells if cell not in (None, "")]
    blank = "; sometimes null" if None in cells else "; sometimes empty" if "" in cells else ""
    written = [json.dumps(value, ensure_ascii=False, default=str)[:_LONGEST_VALUE] for value in values]
    numbers: dict[Any, Any] = {read_number(value): value for value in values}
    if None not in numbers and len(values) > _MOST_NUMBERS:
        return f"{numbers[min(numbers)]} to {numbers[max(numbers)]}{blank}"
    if None in numbers and None not in map(read_boolean, written):
        return f"bool{blank}"
    if len(values) > _MOST_VALUES:
        return f"many values, such as {', '.join(written[:_VALUES_OF_FREE_TEXT])}{blank}"
    return f"{', '.join(sorted(written))}{blank}".removeprefix("; ")


def _leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Each plain value by its path. A flat table holds its records and lists as JSON in a cell."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _leaves(f"{path}.{key}" if path else str(key), inner)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _leaves(f"{path}[]", inner)
    else:
        yield path, value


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
