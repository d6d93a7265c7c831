"""Translate a case in prose to code, check that code against the case's words, and compute its facts.

The model does the language, and the policy's evaluator does the arithmetic. A reply is like this:

    # "earned $300 a week all year"
    income = 300 * 52
    # "is under 18"
    age < 18
"""

import ast
import json
import re
import textwrap
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import permutations
from typing import Any

from ..models.calls import estimate_tokens
from ..policies import FactError, Outcome, Policy, PolicyError
from ..policies.cells import BLANK, UNKNOWN, Between, json_value, write_value
from ..policies.facts import read_value
from ..support.python_code import parse_python
from ..support.spellings import find_numbers, read_number
from ..support.units import UNITS
from .writing import code_in

# Quotations as a model wrote them, each with the scenario's own words, or None if it does not hold them.
Found = Mapping[str, str | None]

# The name under which the model says which outcome a question asks for.
_ASKED = "question_asked"
_AGAIN = "Reply again, in full. Text cannot be computed, but a number will do as a name."
_SPARE_REPLY_TOKENS, _TOKENS_A_FACT, _MOST_REPLY_TOKENS = 128, 24, 4096
_LONGEST_REPEATED = 80

# The comments above a statement, its first line, and the lines that are indented or close a bracket.
_STATEMENT = re.compile(r"(?:#.*\n|[ \t]*\n)*+(?P<code>.+(?:\n[ \t\])].*)*)\n?")
_QUOTED = re.compile(r'["“„«「](.+?)["”“»」]')
_MIRRORED = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}

# A number is one token, so that "500" is not found in "1,500". So is a word, except in the scripts after
# Armenian, many of which put no space between words, or join small ones to the next.
_NUMBER = r"\d{1,3}(?:[ \u00a0\u202f\u2009]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,'’]\d+)*"
_TOKEN = re.compile(rf"[$£€¥₹]?(?:{_NUMBER})%?|(?:(?=[\0-\u058f\u1e00-\u1fff])[^\W\d_])+|[^\W\d_]")
# The digits that a model adds after a number in words, as in "cuarenta [40] años".
_GLOSS = re.compile(r"\[([\d.,/ ]+)\]")

# None, one, and a whole day, week or year can be meant with no figure, as in "all year".
_WHOLES = {0, 1, 7, 12, 24, 52, 60, 365, 366}
_CALENDAR_STEPS = {Fraction(step) ** power for step in (7, 12, 24, 52, 60) for power in (1, -1)}
# Months, and the counts that are written as words or follow from a list.
_SMALL, _MONTH_ENDS = set(range(13)), set(range(28, 32))
# The small steps between units and periods, and the powers of ten. Other steps come from the table of units.
_FACTORS = {14, 16, 26, 36, Fraction(1, 2), Fraction(1, 4), *(10**n for n in range(2, 10))}
_ROUNDING_OF_A_FACTOR = Fraction(1, 400)


@dataclass
class CaseReading:
    """What a scenario says.

    Attributes:
        facts: The facts for `Policy.decide`. One whose reading was refused is `UNKNOWN`, so never presumed.
        quotations: Each `fact` that was read, with its `value` and the scenario's `quotation` for it.
        refused: A sentence on each reading that was refused.
        outcome: The one that the question asks for, if the policy has it.
        mistakes: The refusals that a model can correct. Made-up words and names are not among them,
            since a small model that is told of those only makes up others.
    """

    facts: dict[str, Any] = field(default_factory=dict)
    quotations: list[dict[str, str]] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    outcome: Outcome | None = None
    reply: str = ""
    status: str = "ok"
    mistakes: list[str] = field(default_factory=list)


def read_case(policy: Policy, scenario: str, question: str, extract: Callable[..., Any]) -> CaseReading:
    """Have `extract` read a scenario's facts, and choose the outcome that `question` asks for, if any.

    If its code has mistakes, it is shown them once.
    """
    outcome = policy.outcome_for(question)
    choices = policy.outcomes if question and not outcome else ()
    if not (choices or (policy.facts and scenario.strip())):
        return CaseReading(outcome=outcome)
    form = form_for(policy, choices)
    said = f"{scenario}\nQuestion: {question}" if choices else scenario
    cap = _SPARE_REPLY_TOKENS + _TOKENS_A_FACT * form.count("\n") + 4 * estimate_tokens(said)

    def attempt(**feedback: Any) -> CaseReading:
        made = extract(form=form, scenario=said, reply_tokens=min(cap, _MOST_REPLY_TOKENS), **feedback)
        failed = CaseReading(reply=made.facts, status=made.status)
        return read_case_code(policy, said, made.facts) if made.status == "ok" else failed

    reading = attempt()
    if choices and reading.status == "ok" and _ASKED not in reading.reply:
        reading.mistakes.append(f"{_ASKED} is not set.")
    if reading.mistakes:
        second = attempt(last_reply=reading.reply, mistakes=[*reading.mistakes, _AGAIN])
        # Leaving out a fact that was stated would have it presumed.
        if second.status == "ok" and second.facts.keys() >= reading.facts.keys():
            reading = second
    return reading if choices else replace(reading, outcome=outcome)


def form_for(policy: Policy, choices: Sequence[Outcome] = ()) -> str:
    """The facts as the model sees them. `choices` are the outcomes that a question may be asking for."""
    lines, first_with = [], {}
    for record in dict.fromkeys(kind.present for kind in policy.case.walk() if kind.kind == "record"):
        if lines:
            lines.append(f"{record.name}(...) takes, in order or by name:")
        for fact in record.fields:
            kind, unit = str(fact.type), (fact.type.item or fact.type).unit
            if first_with.setdefault(kind, fact.name) != fact.name and len(kind) > _LONGEST_REPEATED:
                kind = f"as {first_with[kind]}"
            lines.append(f"{fact.name} ({kind}{unit and f', in {unit}'}): {fact.question}")
    if choices:
        lines.append(f"Set {_ASKED} to the name of the one of these that asks the same, or else to None:")
        lines += [f'"{outcome.name}": {outcome.question}' for outcome in choices]
    return "\n".join(lines)


def read_case_code(policy: Policy, scenario: str, reply: str) -> CaseReading:
    """Compute each statement of a reply whose words and figures the scenario bears out."""
    code, text = textwrap.dedent(code_in(reply)) + "\n", Text(scenario)
    statements = [(line, {quote: text.find(quote) for quote in quotes}) for line, quotes in _statements(code)]
    if not statements and not re.match(r"pass\b|#", code):
        return CaseReading(reply=reply, status="unreadable")
    figures = _figures_in({quote: words for _, found in statements for quote, words in found.items()})
    reading, facts, words = CaseReading(reply=reply), {}, {}
    for statement, found in statements:
        path, parts = _parts_of(statement)
        if path == _ASKED:
            reading.outcome = policy.outcome_for(ast.unparse(parts[0][1])) if parts else None
            continue
        try:
            value = _value_of(policy, facts, path, parts, found, figures)
        except (FactError, PolicyError) as error:
            reading.refused.append(f"{path} was not read: {error.problem}")
            words.pop(path, None)
            if policy.has_fact(path):
                facts[path] = UNKNOWN
                reading.mistakes += reading.refused[-1:] if all(found.values()) else []
            continue
        if value is not BLANK:
            facts[path], words[path] = value, words.get(path, {}) | dict.fromkeys(found.values())
    # A part of a list or record that is unknown must not have the rest presumed.
    unknown = tuple(f"{path}." for path, value in facts.items() if value is UNKNOWN)
    facts = {path: value for path, value in facts.items() if not path.startswith(unknown)}
    reading.facts = policy.sift_facts(facts)[0]
    reading.quotations = [quoted(p, facts[p], " … ".join(words[p])) for p in words if p in facts]
    return reading


def quoted(path: str, value: object, quotation: str = "") -> dict[str, str]:
    """A fact as people are shown it: its value as JSON, or a bound in words."""
    is_open = value is UNKNOWN or isinstance(value, Between)
    written = write_value(value) if is_open else json.dumps(json_value(value), ensure_ascii=False)
    return {"fact": path, "value": written, "quotation": quotation}


def _statements(code: str) -> Iterator[tuple[str, list[str]]]:
    """Each statement, with the quotations above, inside and beside it, or else those of the one before."""
    quotes: list[str] = []
    position = 0
    while block := _STATEMENT.match(code, position):
        position, comments = block.end(), re.findall(r"# *(.+)", block[0])
        quotes = _QUOTED.findall("\n".join(comments)) or comments or quotes
        if re.search(r"[=<>]|\.append\(", block["code"]):  # Anything else is a remark.
            yield block["code"].strip(), quotes


def _parts_of(statement: str) -> tuple[str, list[tuple[Any, ast.expr]]]:
    """The path that a statement is about, and each expression with the operator that relates it to that."""
    try:
        parsed = parse_python(statement).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        parsed = None
    match parsed:
        case [ast.Assign([target], value)]:
            parts = [(ast.Eq, value)]
        case [ast.AugAssign(target, ast.Add(), value)]:
            parts = [(ast.Add, value)]
        case [ast.Expr(ast.Compare(target, [only], [value]))] if type(only) in _MIRRORED:
            parts = [(type(only), value)]
        case [ast.Expr(ast.Compare(low, [a, b], [target, high]))] if {type(a), type(b)} <= _MIRRORED.keys():
            parts = [(_MIRRORED[type(a)], low), (type(b), high)]
        case _:
            target, parts = ast.Constant(None), []
    path = re.sub(r"\[(\d{1,3})\]", r".\1", ast.unparse(target))
    if parts and re.fullmatch(r"\w+(\.\w+)*", path):
        return path, parts
    return next(iter(re.findall(r"[^\W\d]\w*", statement)), "A line"), []


def _value_of(
    policy: Policy, facts: dict[str, Any], path: str, parts: list[Any], found: Found, figures: set[Fraction]
) -> Any:
    """The fact's value after a statement, which may set it, add to it or narrow its bounds."""
    kind, is_found = policy.field(path).type, found and all(found.values())
    if not parts:
        raise FactError(path, "It is not Python with =, += or a bound.")
    if ast.unparse(parts[0][1]) in ("unknown", "unknown" if kind.optional else "None"):
        # Models also say this of what is not mentioned, and then have no words to quote.
        return UNKNOWN if is_found else BLANK
    if not is_found:
        problem = "The words quoted are not in the scenario." if found else "It has no quotation."
        raise FactError(path, problem)
    choices = {option for inner in kind.walk() for option in inner.options}
    value = earlier = facts.get(path, BLANK)
    names = {name: fact for name, fact in facts.items() if fact is not UNKNOWN} | {"unknown": UNKNOWN}
    for relation, expression in parts:
        if figure := _unfounded_figure(expression, _figures_in(found), figures, choices):
            raise FactError(path, f"{figure} is not in the words quoted.")
        code = ast.unparse(expression)
        is_added = relation is ast.Add and path in facts
        result = policy.compute(f"{path} + ({code})" if is_added else code, names)
        if relation in _MIRRORED:
            end = "high" if relation in (ast.Lt, ast.LtE) else "low"
            bounds = value if isinstance(value, Between) else Between()
            result = replace(bounds, **{end: result, f"{end}_open": relation in (ast.Lt, ast.Gt)})
        value = read_value(kind, result, path)
        if relation is ast.Eq and earlier not in (BLANK, value) and not isinstance(earlier, Between):
            raise FactError(path, "It is set twice. To add to it, use +=.")
    return value


class Text:
    """A scenario or a document, in which to find quotations. Any language will do."""

    def __init__(self, text: str) -> None:
        self._text = unicodedata.normalize("NFC", text)
        self._tokens, self._keys = list(_TOKEN.finditer(self._text)), _keys(self._text)

    def find(self, quotation: str) -> str | None:
        """The text's own words for a quotation, with any that an ellipsis skips, or None."""
        return self._passage(quotation) or self._passage(_GLOSS.sub(" ", quotation))

    def _passage(self, quotation: str) -> str | None:
        pieces = [keys for piece in re.split(r"\.{3}|…", quotation) if (keys := _keys(piece)).strip()]
        places, end = [], 0
        for number, piece in enumerate(pieces, 1):
            # The last words of a long passage may stand inside it too.
            search = self._keys.rfind if 1 < number == len(pieces) else self._keys.find
            places.append(search(piece, end))
            end = places[-1] + len(piece) - 1
        if not places or -1 in places:
            return None
        first, last = self._keys.count(" ", 0, places[0]), self._keys.count(" ", 0, end) - 1
        return self._text[self._tokens[first].start() : self._tokens[last].end()]


def _keys(text: str) -> str:
    """The tokens between spaces, without the capitals and punctuation that models change when they quote."""
    tokens = _TOKEN.findall(unicodedata.normalize("NFC", text))
    return " ".join(["", *(re.sub(r"\W", "", token).casefold() for token in tokens), ""])


def _figures_in(found: Found) -> set[Fraction]:
    """Each value that a number in the passages can have, and those that the quotations add in brackets."""
    text = " ; ".join(" ; ".join([words, *_GLOSS.findall(quote)]) for quote, words in found.items() if words)
    figures = {abs(number.value) for number in find_numbers(text) if number.value is not None}
    figures = figures.union(*map(_readings, re.findall(_NUMBER, text)))
    return figures | {figure / 100 for figure in figures if "%" in text}


def _readings(number: str) -> set[Fraction]:
    """`1.250` is either of two numbers, and `12.03.2024`, which is none, is three."""
    digits = "".join(str(unicodedata.decimal(character, character)) for character in number[:100])
    values = {read_number(digits), read_number(digits.translate(str.maketrans(".,", ",.")))}
    return {v for v in values if v is not None} or {Fraction(part) for part in re.findall(r"\d+", digits)}


def _unfounded_figure(
    value: ast.expr, own: set[Fraction], quoted: set[Fraction], choices: Collection[object]
) -> str | None:
    """A figure in `value` that is neither quoted nor a constant of the calendar or of units.

    One that stands alone must be in its `own` quotation. Others may be any that the reply has `quoted`, since
    a year that is stated once serves many facts. The policy's `choices`, such as "under 21", are no figures.
    """
    allowed = quoted | _WHOLES | _SMALL | _MONTH_ENDS
    if isinstance(value, ast.Constant) and not isinstance(value.value, str):
        # Small models write 48 for "four years", however they are asked.
        converted = {figure * step for figure in own for step in _CALENDAR_STEPS}
        allowed = own | converted | _WHOLES | (set() if own else _SMALL)
    operands = [side for n in ast.walk(value) if isinstance(n, ast.BinOp) for side in (n.left, n.right)]
    for node in ast.walk(value):
        if isinstance(node, ast.Constant) and node.value not in choices:
            for number in re.findall(_NUMBER, str(node.value)):
                readings = _readings(number) if isinstance(node.value, str) else {Fraction(number)}
                if not (readings & allowed or (node in operands and any(map(_is_factor, readings)))):
                    return number
    return None


def _is_factor(figure: Fraction) -> bool:
    if figure in _FACTORS or (figure.denominator == 1 and figure < 100):
        return figure in _FACTORS
    ratios = (a.size / b.size for a, b in permutations(UNITS, 2) if a.dimension == b.dimension)
    return any(abs(figure / ratio - 1) <= _ROUNDING_OF_A_FACTOR for ratio in ratios)
