"""Translate a case in prose to code, and compute its facts from that code.

The model does the language, and the policy's evaluator does the arithmetic. A reply is like this:

    # "earned $300 a week all year"
    income = 300 * 52
    # "is under 18"
    age < 18
"""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

from ..models import estimate_tokens
from ..policies import (
    BLANK,
    UNKNOWN,
    Between,
    FactError,
    Outcome,
    Policy,
    PolicyError,
    Type,
    json_value,
    read_value,
    with_fact,
    write_value,
)
from ..support.python_code import parse_python
from .quotations import Evidence, Text, figures_in
from .writing import Call, code_in

# The name under which the model says which outcome a question asks for.
ASKED = "question_asked"
_SPARE_REPLY_TOKENS, _TOKENS_A_FACT, _MOST_REPLY_TOKENS = 128, 24, 4096
_LONGEST_REPEATED = 80
_CODE_AND_COMMENT = re.compile(r"""((?:[^#"']|"[^"]*"|'[^']*'|["'])*+)#?(.*)""")
_QUOTED = re.compile(r'["“„«「](.+?)["”“»」]')
_IS_CODE = re.compile(r"[=<>]|^pass$|\.append\(")
# The fact that a statement is about: in the middle of two bounds, or else at the start.
_PATH = r"\w+(?:\.(?!append\()\w+|\[\d+\])*+"
_TARGET = re.compile(rf"(?:[^=<>]+[<>]=? *(?={_PATH} *[<>]))?({_PATH})( *(?:[=<>:]|\+=|\.append\())?")
_MIRRORED = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}


class QuotedFact(TypedDict):
    fact: str
    value: str
    quotation: str


@dataclass
class Reading:
    """What a scenario says.

    Attributes:
        facts: The facts for `Policy.decide`. One whose reading was refused is `UNKNOWN`, so never presumed.
        quotations: Each fact that was read, with the scenario's words for it.
        refused: A sentence on each reading that was refused.
        outcome: The one that the question asks for, if the policy has it.
        mistakes: The refusals that a model can correct. Made-up words and names are not among them,
            since a small model that is told of those only makes up others.
    """

    facts: dict[str, Any] = field(default_factory=dict)
    quotations: list[QuotedFact] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    outcome: Outcome | None = None
    reply: str = ""
    status: str = "ok"
    mistakes: list[str] = field(default_factory=list)


class _Refused(Exception):
    """A statement of the reply cannot be taken. The message says why."""


def read_case(policy: Policy, scenario: str, question: str, call: Call) -> Reading:
    """Have a model read a scenario's facts, and choose the outcome that `question` asks for, if any.

    If its code has mistakes, it is shown them once.
    """
    outcome = policy.outcome_for(question)
    choices = policy.outcomes if question and not outcome else ()
    if not (choices or (policy.facts and scenario.strip())):
        return Reading(outcome=outcome)
    said = f"{scenario}\nQuestion: {question}" if choices else scenario
    inputs: dict[str, Any] = {"form": form_for(policy, choices), "scenario": said}
    cap = _SPARE_REPLY_TOKENS + _TOKENS_A_FACT * inputs["form"].count("\n") + 4 * estimate_tokens(said)

    def attempt(**feedback: Any) -> Reading:
        reply, status = call(inputs | feedback, min(cap, _MOST_REPLY_TOKENS))
        return read_reply(policy, said, reply) if status == "ok" else Reading(reply=reply, status=status)

    reading = attempt()
    if choices and reading.status == "ok" and ASKED not in reading.reply:
        reading.mistakes.append(f"{ASKED} is not set.")
    if reading.mistakes:
        second = attempt(last_reply=reading.reply, mistakes=[*reading.mistakes, "Reply again, in full."])
        # Leaving out a fact that was stated would have it presumed.
        if second.status == "ok" and second.facts.keys() >= reading.facts.keys():
            reading = second
    return reading if choices else replace(reading, outcome=outcome)


def form_for(policy: Policy, choices: Sequence[Outcome] = ()) -> str:
    """The facts as the model sees them. `choices` are the outcomes that a question may be asking for."""
    lines, first_with = [], {}
    for record in dict.fromkeys(kind.present for kind in _types_in(policy.case) if kind.kind == "record"):
        lines += [f"{record.name}(...) takes, in order or by name:"] * bool(lines)
        for fact in record.fields:
            kind, unit = str(fact.type), (fact.type.item or fact.type).unit
            earlier = first_with.setdefault(kind, fact.name)
            if earlier != fact.name and len(kind) > _LONGEST_REPEATED:
                kind = f"as {earlier}"
            lines.append(f"{fact.name} ({kind}{f', in {unit}' * bool(unit)}): {fact.question}")
    if choices:
        lines.append(f"Set {ASKED} to the name of the one of these that asks the same, or else to None:")
        lines += [f'"{outcome.name}": {outcome.question}' for outcome in choices]
    return "\n".join(lines)


def _types_in(kind: Type) -> Iterator[Type]:
    yield kind
    for inner in [kind.item] if kind.item else (fact.type for fact in kind.fields):
        yield from _types_in(inner)


def read_reply(policy: Policy, scenario: str, reply: str) -> Reading:
    """Compute each statement of a reply whose words and figures the scenario bears out."""
    reading, text = Reading(reply=reply), Text(scenario)
    statements = [(code, {q: text.find(q) for q in quotes}) for code, quotes in _statements(code_in(reply))]
    if statements and not any(_IS_CODE.search(code) for code, _ in statements):
        return Reading(reply=reply, status="unreadable")
    figures = figures_in({quote: words for _, found in statements for quote, words in found.items()})
    choices = {option for kind in _types_in(policy.case) for option in kind.options}
    words: dict[str, list[str]] = {}
    for code, found in (each for each in statements if _IS_CODE.search(each[0]) and each[0] != "pass"):
        target = _TARGET.match(code)
        path = re.sub(r"\[(\d+)\]", r".\1", target[1]) if target else code[:40]
        if path == ASKED:
            reading.outcome = policy.outcome_for(code.partition("=")[2])
            continue
        try:
            if not (target and target[2]):
                raise _Refused("it is neither an assignment nor a bound")
            if whole := _unwritten_whole(reading.facts, path):
                path = whole
                raise _Refused("a part of it is set before the whole")
            value = _stated(policy, reading.facts, path, code, Evidence(found, figures, choices))
        except (_Refused, FactError, PolicyError) as error:
            reading.refused.append(
                f"{path} was not read: {getattr(error, 'problem', str(error)).rstrip('.')}."
            )
            words = {other: said for other, said in words.items() if not f"{other}.".startswith(f"{path}.")}
            if target and policy.has_fact(path):
                reading.facts = with_fact(reading.facts, path, UNKNOWN)
                reading.mistakes += reading.refused[-1:] if all(found.values()) else []
        else:
            if value is not BLANK:
                reading.facts = with_fact(reading.facts, path, value)
                words.setdefault(path, []).extend(filter(None, found.values()))
    for path, said in words.items():
        value = written_value(_value_at(reading.facts, path))
        reading.quotations.append(
            {"fact": path, "value": value, "quotation": " … ".join(dict.fromkeys(said))}
        )
    return reading


def _stated(policy: Policy, facts: dict[str, Any], path: str, code: str, evidence: Evidence) -> Any:
    """The fact's value after a statement, which may set it, add to it or narrow its bounds."""
    parts, kind = _parts_of(code), policy.field(path).type
    if ast.unparse(parts[0][1]) in ("unknown", "unknown" if kind.optional else "None"):
        # Models also say this of what is not mentioned, and then have no words to quote.
        return UNKNOWN if evidence.is_found else BLANK
    value = earlier = _value_at(facts, path)
    known = {name: fact for name, fact in facts.items() if fact is not UNKNOWN}
    for relation, expression in parts:
        if fault := evidence.fault_in(expression):
            raise _Refused(fault)
        code = ast.unparse(expression)
        if relation is ast.Add and value is not BLANK:
            code = f"so_far + ({code})"
        result = policy.compute(code, known | {"unknown": UNKNOWN, "so_far": value})
        if relation in _MIRRORED:
            end = "high" if relation in (ast.Lt, ast.LtE) else "low"
            bounds = value if isinstance(value, Between) else Between()
            result = replace(bounds, **{end: result, f"{end}_open": relation in (ast.Lt, ast.Gt)})
        value = result
    value = read_value(kind, value, path)
    is_new = parts[0][0] is ast.Eq and not re.search(rf"\b{re.escape(path)}\b", code)
    if is_new and earlier is not BLANK and not isinstance(earlier, Between) and earlier != value:
        raise _Refused("it is set twice")
    return value


def _statements(code: str) -> Iterator[tuple[str, list[str]]]:
    """Each statement, with the quotations above, inside and beside it, or else those of the one before."""
    lines: list[str] = []
    comments: list[str] = []
    quotes: list[str] = []
    depth = 0
    for line in code.splitlines():
        parts = _CODE_AND_COMMENT.match(line)
        assert parts
        if lines and depth > 0 and re.match(r"[\w.]+ *=(?!=)", line) and not lines[-1].endswith((",", "(")):
            yield "\n".join(lines), quotes  # Its bracket was never closed, which must not cost the others.
            lines, depth = [], 0
        comments += [parts[2].strip()] * bool(parts[2].strip())
        if statement := parts[1].strip():
            lines.append(statement)
            bare = re.sub(r""""[^"]*"|'[^']*'""", "", statement)
            depth += sum(map(bare.count, "([")) - sum(map(bare.count, ")]"))
        if lines and depth <= 0:
            quotes = (
                [quote for comment in comments for quote in _QUOTED.findall(comment)] or comments or quotes
            )
            yield "\n".join(lines), quotes
            lines, comments, depth = [], [], 0
    if lines:
        yield "\n".join(lines), quotes


def _parts_of(code: str) -> list[tuple[Any, ast.expr]]:
    """Each expression of a statement, after the class of the operator that relates the fact to it."""
    try:
        statement = parse_python(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise _Refused("it is not Python") from None
    match statement:
        case [ast.Assign([_], value) | ast.AnnAssign(_, _, ast.expr() as value)]:
            return [(ast.Eq, value)]
        case [ast.AugAssign(_, ast.Add(), value)]:
            return [(ast.Add, value)]
        case [ast.Expr(ast.Call(ast.Attribute(_, "append"), [item]))]:
            return [(ast.Add, ast.List([item]))]
        case [ast.Expr(ast.Compare(_, [only], [value]))] if type(only) in (ast.Eq, *_MIRRORED):
            return [(type(only), value)]
        case [ast.Expr(ast.Compare(low, [a, b], [_, high]))] if {type(a), type(b)} <= _MIRRORED.keys():
            return [(_MIRRORED[type(a)], low), (type(b), high)]
    raise _Refused("it is neither an assignment nor a bound")


def _unwritten_whole(facts: dict[str, Any], path: str) -> str | None:
    """The list or record that `path` leads into, if it is unknown or has no such item."""
    for step in re.finditer(r"\.(\w+)", path):
        whole, part = path[: step.start()], path[: step.end()]
        if _value_at(facts, whole) is UNKNOWN or (step[1].isdecimal() and _value_at(facts, part) is BLANK):
            return whole
    return None


def _value_at(facts: Any, path: str) -> Any:
    for step in path.split("."):
        if isinstance(facts, list | tuple):
            facts = {str(place): item for place, item in enumerate(facts)}
        facts = facts.get(step, BLANK) if isinstance(facts, dict) else facts
    return facts


def written_value(value: object) -> str:
    """A fact's value as JSON, or a bound in words."""
    if value is UNKNOWN or isinstance(value, Between):
        return write_value(value)
    return json.dumps(json_value(value), ensure_ascii=False)
