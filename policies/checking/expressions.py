"""Gives each expression its typed form, and refuses what could never work."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from ...support.units import currency_symbol, unit_in_name
from .. import nodes
from ..evaluation.interpreter import Interpreter
from ..evaluation.operators import exact
from ..evaluation.reasoning import MAX_STEPS
from ..nodes import Constant, Expression, Operation, Span
from ..types import (
    ANY,
    BOOL,
    FAMILY_WORDS,
    FLOAT,
    INT,
    NONE,
    STR,
    Type,
    container,
    item_type,
    join,
    number_type,
    related,
    row_type,
)
from .syntax import Mistake, shown, suggestion

Scope = dict[str, Type]
Meaning = Type | nodes.Definition | nodes.Function

_SIGNS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//"}
_SIGNS |= {ast.Mod: "%", ast.Pow: "**", ast.In: "in", ast.NotIn: "not in", ast.Is: "is", ast.IsNot: "is not"}
_SIGNS |= {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_SPANS = "Use days_between, months_between or years_between, as in `days_between(c.start, c.end) <= 30`."


@dataclass
class Shared:
    """What the files of one policy share while they are checked."""

    lines: Sequence[str]
    files: dict[str, Any] = field(default_factory=dict)
    mistakes: list[Mistake] = field(default_factory=list)
    checking: list[ast.AST] = field(default_factory=list)
    field_names: set[str] = field(default_factory=set)
    # A value that may be None can be used once the policy tests it anywhere. That is looser than
    # following each path, and so never refuses a sound policy. A slip that is left fails its case.
    tested: set[str | None] = field(default_factory=set)
    run: Interpreter = field(default_factory=Interpreter)  # Computes the constants.
    # Whether an `if` has an arm that neither returns nor names a value, where another arm does. Only
    # running the policy on unknown facts shows whether that arm can be reached.
    has_gaps: bool = False


class Expressions:
    """A method `_Name` checks the syntax node `Name`. A subclass says what the top level defines."""

    file: str
    version: int
    shared: Shared
    written: dict[str, Any]  # The names at the top level.

    def meaning(self, name: str, place: ast.AST) -> Meaning | None:
        raise NotImplementedError

    def span(self, node: Any) -> Span:
        lines, line, end_line = self.shared.lines, int(node.lineno), int(node.end_lineno)
        first = column_of(lines[line - 1], node.col_offset)
        last = column_of(lines[end_line - 1], node.end_col_offset)
        return Span(self.file, line, first, end_line, last)

    def expression(self, node: ast.expr, scope: Scope) -> Expression:
        method = getattr(self, f"_{type(node).__name__}", None)
        if method is None:
            places = {ast.Lambda: "as the `key=` of min, max or sorted", ast.Starred: "inside a list"}
            raise Mistake(f"{shown(node)} can be used only {places.get(type(node), 'in a slice')}.", node)
        made = method(node, scope)
        if made.size > MAX_STEPS:
            raise Mistake("This is too intricate to compute. Name some of its parts.", node)
        is_tested = made.type.optional and subject(node) in self.shared.tested
        return replace(made, type=made.type.present) if is_tested else made

    def present(self, node: ast.expr, scope: Scope, *families: str) -> Expression:
        """A value that must not be None, and must be of one of `families` if any is given."""
        made = self.expression(node, scope)
        require(node, made.type, *families)
        return made

    def operation(self, node: ast.AST, type: Type, name: str, *operands: Expression) -> Operation:
        return Operation(self.span(node), type, name, operands)

    def target(self, node: ast.expr, value: Type, scope: Scope) -> nodes.Target:
        """Put the names that are given a value into the scope."""
        if isinstance(node, ast.Name):
            scope[node.id] = value
            return node.id
        if not isinstance(node, ast.Tuple | ast.List):
            raise Mistake(f"{shown(node)} cannot be changed. Give the new value a name of its own.", node)
        stars = [place for place, part in enumerate(node.elts) if isinstance(part, ast.Starred)]
        wrong_length = value.kind == "tuple" and not stars and len(value.parts) != len(node.elts)
        if value.family not in ("list", "any") or wrong_length or len(stars) > 1:
            problem = f"A value of type {value} cannot be unpacked into {shown(node)}."
            raise Mistake(f"{problem} Write one name for each of its parts.", node)
        targets = []
        for place, part in enumerate(node.elts):
            type = value.parts[place] if value.parts and not stars else value.item or ANY
            if isinstance(part, ast.Starred):
                part, type = part.value, container("list", type)
            targets.append(self.target(part, type, scope))
        return nodes.Unpack(tuple(targets), *stars)

    def _Constant(self, node: ast.Constant, scope: Scope) -> Expression:
        if node.value is ...:
            raise Mistake('`...` is not a value. Write the rule, or `undecided("reason")`.', node)
        # A decimal is taken as it is written, so that `0.1` is exactly a tenth.
        value = exact(Fraction(repr(node.value))) if type(node.value) is float else node.value
        return Constant(self.span(node), NONE if value is None else Type(type(node.value).__name__), value)

    def _Name(self, node: ast.Name, scope: Scope) -> Expression:
        if node.id in scope:
            return nodes.Name(self.span(node), scope[node.id], node.id)
        is_function = isinstance(self.written.get(node.id), ast.FunctionDef)
        if not is_function and isinstance(found := self.meaning(node.id, node), nodes.Definition):
            return nodes.Global(self.span(node), found.expression.type, found)
        if case := next((name for name, type in scope.items() if type.field(node.id)), None):
            advice = f"Write `{case}.{node.id}`."
        elif is_function:
            advice = f"To use the function, call it, as in `{node.id}(c)`."
        else:
            known = sorted({*scope, *self.written, "True", "False", "None"} - {node.id})
            advice = suggestion(node.id, known, "Name it above this line, or make it a field of `Case`.")
        raise Mistake(f"`{node.id}` has no value here. {advice}", node)

    def _Attribute(self, node: ast.Attribute, scope: Scope) -> Expression:
        owner = self.present(node.value, scope)
        if fact := owner.type.field(node.attr):
            type = with_named_unit(fact.type, fact.name, fact.question)
        elif owner.type.family == "any" and node.attr in self.shared.field_names:
            type = ANY
        elif owner.type.family in ("date", "any") and node.attr in ("year", "month", "day"):
            type = INT
        else:
            advice = "Use a field of a record, or the year, month or day of a date."
            if owner.type.kind == "record":
                names = [fact.name for fact in owner.type.fields]
                advice = suggestion(node.attr, names, f"Declare it in `class {owner.type.name}`.")
            start = (node.end_col_offset or 0) - len(node.attr.encode())
            problem = f"{shown(node.value)} has no field `{node.attr}`. {advice}"
            raise Mistake(problem, line=node.end_lineno or node.lineno, offset=start)
        return nodes.Attribute(self.span(node), type, owner, node.attr)

    def _Subscript(self, node: ast.Subscript, scope: Scope) -> Expression:
        if isinstance(node.slice, ast.Slice):
            items = self.present(node.value, scope, "list", "text")
            limits = [
                self.present(limit, scope, "number") if limit else Constant(self.span(node), NONE, None)
                for limit in (node.slice.lower, node.slice.upper, node.slice.step)
            ]
            type = container("list", items.type.item) if items.type.item else _text_or_any(items.type)
            return self.operation(node, type, "slice", items, *limits)
        items = self.present(node.value, scope, "list", "dict", "dated", "text")
        key = self.expression(node.slice, scope)
        type = items.type.item or _text_or_any(items.type)
        if items.type.kind in ("dict", "dated"):
            check_option(node.slice, items.type.parts[0])
            if not related(key.type, items.type.parts[0]):
                problem = f"is of type {key.type}, unlike the keys of {shown(node.value)}."
                raise Mistake(f"{shown(node.slice)} {problem} Use one of its keys.", node.slice)
        elif items.type.family != "any":
            require(node.slice, key.type, "number")
            if isinstance(key, Constant) and key.value in range(len(items.type.parts)):
                type = items.type.parts[key.value]
        return self.operation(node, type, "index", items, key)

    def _BinOp(self, node: ast.BinOp, scope: Scope) -> Expression:
        if isinstance(node.op, ast.BitOr):
            raise Mistake("`|` is only for types. Use `or`.", node)
        left, right = self.present(node.left, scope), self.present(node.right, scope)
        sign, families = _SIGNS[type(node.op)], {left.type.family, right.type.family}
        if sign == "+" and "list" in families and families <= {"list", "any"}:
            result = container("list", join([left.type.item or ANY, right.type.item or ANY]))
        elif sign == "+" and families <= {"text", "any"}:
            result = STR if "text" in families else ANY
        elif sign == "*" and families & {"list", "text"}:
            raise Mistake("A list or text cannot be repeated. Write `[x for i in range(n)]`.", node)
        else:
            require(node.left, left.type, "number")
            require(node.right, right.type, "number")
            result = _arithmetic_type(sign, left, right)
        return self.operation(node, result, sign, left, right)

    def _UnaryOp(self, node: ast.UnaryOp, scope: Scope) -> Expression:
        if isinstance(node.op, ast.Not):
            return self.operation(node, BOOL, "not", self.expression(node.operand, scope))
        operand = self.present(node.operand, scope, "number")
        sign = -1 if isinstance(node.op, ast.USub) else 1
        if isinstance(operand, Constant):
            return Constant(self.span(node), number_type(operand.type), sign * operand.value)
        zero = Constant(self.span(node), INT, 0)
        return self.operation(node, number_type(operand.type), "+" if sign > 0 else "-", zero, operand)

    def _BoolOp(self, node: ast.BoolOp, scope: Scope) -> Expression:
        operands = tuple(self.expression(value, scope) for value in node.values)
        type = join(operand.type for operand in operands)
        # `c.items and c.age > 18` is meant as a condition, though Python may give the list.
        if type != BOOL and any(operand.type == BOOL for operand in operands):
            type = ANY
        return nodes.Logic(self.span(node), type, "and" if isinstance(node.op, ast.And) else "or", operands)

    def _IfExp(self, node: ast.IfExp, scope: Scope) -> Expression:
        test, yes, no = (self.expression(part, scope) for part in (node.test, node.body, node.orelse))
        return nodes.Choose(self.span(node), join([yes.type, no.type]), test, yes, no)

    def _Compare(self, node: ast.Compare, scope: Scope) -> Expression:
        written = [node.left, *node.comparators]
        operands, links = [self.expression(operand, scope) for operand in written], []
        for place, sign in enumerate(_SIGNS[type(sign)] for sign in node.ops):
            left, right = operands[place : place + 2]
            _check_comparison(sign, written[place], left.type, written[place + 1], right.type)
            span = left.span._replace(end_line=right.span.end_line, end_column=right.span.end_column)
            links.append(Operation(span if len(node.ops) > 1 else self.span(node), BOOL, sign, (left, right)))
        return nodes.Logic(self.span(node), BOOL, "and", tuple(links)) if links[1:] else links[0]

    def _List(self, node: ast.List | ast.Tuple | ast.Set, scope: Scope) -> Expression:
        if not any(isinstance(item, ast.Starred) for item in node.elts):
            items = [self.expression(item, scope) for item in node.elts]
            types = [item.type for item in items]
            is_row = isinstance(node, ast.Tuple) and len(items) <= 12
            type = row_type(*types) if is_row else container("list", join(types))
            return self.operation(node, type, "list", *items)
        # `[*a, b]` is `[x for part in [a, [b]] for x in part]`.
        parts = [
            self.present(item.value, scope, "list", "dict")
            if isinstance(item, ast.Starred)
            else self.expression(ast.copy_location(ast.List([item]), item), scope)
            for item in node.elts
        ]
        span, item = self.span(node), join(item_type(part.type) for part in parts)
        type = container("list", item)
        outer = nodes.Clause(span, "_", self.operation(node, container("list", type), "list", *parts))
        inner = nodes.Clause(span, "_", nodes.Name(span, type, "_"))
        return nodes.Comprehension(span, type, (outer, inner), nodes.Name(span, item, "_"))

    _Tuple = _List

    def _Set(self, node: ast.Set | ast.SetComp, scope: Scope) -> Expression:
        items = self._List(node, scope) if isinstance(node, ast.Set) else self._ListComp(node, scope)
        return self.operation(node, items.type, "set", items)

    _SetComp = _Set

    def _Dict(self, node: ast.Dict, scope: Scope) -> Expression:
        keys, values, pairs, seen = [], [], [], set()
        for written, value in zip(node.keys, node.values, strict=True):
            if written is None:
                raise Mistake("`**` is not allowed. Write out each entry of the table.", node)
            keys.append(key := self.expression(written, scope))
            if isinstance(key, Constant) and key.value in seen and self.version > 1:
                raise Mistake("This key is in the table twice. Keep one.", written)
            seen.add(getattr(key, "value", key))
            values.append(self.expression(value, scope))
            pairs.append(self.operation(written, ANY, "list", key, values[-1]))
        key_type = join(key.type for key in keys)
        if keys and all(isinstance(key, Constant) and key.type == STR for key in keys):
            key_type = Type("literal", options=tuple(key.value for key in keys))
        type = container("dict", join(value.type for value in values), [key_type])
        return self.operation(node, type, "table", self.operation(node, ANY, "list", *pairs))

    def _ListComp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp, scope: Scope) -> Expression:
        if sum(1 + len(clause.ifs) for clause in node.generators) > 20:
            raise Mistake("This has more than 20 `for` and `if` clauses. Split it into helpers.", node)
        inner, clauses = dict(scope), []
        for clause in node.generators:
            items = self.present(clause.iter, inner, "list", "dict")
            target = self.target(clause.target, item_type(items.type), inner)
            tests = tuple(self.expression(test, inner) for test in clause.ifs)
            clauses.append(nodes.Clause(self.span(clause.iter), target, items, tests))
        element = self.expression(node.elt, inner)
        type = container("list", element.type)
        is_lazy = isinstance(node, ast.GeneratorExp)
        return nodes.Comprehension(self.span(node), type, tuple(clauses), element, is_lazy)

    _GeneratorExp = _ListComp

    def _DictComp(self, node: ast.DictComp, scope: Scope) -> Expression:
        pair = ast.copy_location(ast.Tuple([node.key, node.value]), node)
        pairs = self._ListComp(ast.copy_location(ast.ListComp(pair, node.generators), node), scope)
        key, value = item_type(pairs.type).parts or (ANY, ANY)
        return self.operation(node, container("dict", value, [key]), "table", pairs)


def column_of(line: str, offset: int) -> int:
    """The number of characters before an offset, which `ast` gives in bytes of UTF-8."""
    return offset if line.isascii() else len(line.encode(errors="replace")[:offset].decode(errors="ignore"))


def with_named_unit(type: Type, name: str, question: str) -> Type:
    """A number with no declared unit is shown in the one that its name gives."""
    if type.unit or type.kind not in ("int", "float"):
        return type
    return replace(type, unit=unit_in_name(name, question))


def require(node: ast.expr, found: Type, *families: str) -> None:
    if found.optional:
        test = shown(node)[:-1] + " is not None`"
        raise Mistake(f"{shown(node)} may be None. Test {test} before you use it.", node)
    if families and found.family not in (*families, "any"):
        wanted = " or ".join(FAMILY_WORDS[name] for name in families)
        advice = _SPANS if found.kind == "date" and "number" in families else f"Use {wanted} here."
        raise Mistake(f"{shown(node)} is of type {found}, not {wanted}. {advice}", node)


def check_option(node: ast.expr, wanted: Type) -> None:
    """Refuse a misspelt value of a Literal, which would silently never match."""
    allowed = (*wanted.options, None)
    if wanted.kind == "literal" and isinstance(node, ast.Constant) and node.value not in allowed:
        listed = ", ".join(map(repr, wanted.options[:20]))
        close = suggestion(repr(node.value), map(repr, wanted.options), "Use one of them, or add this one.")
        raise Mistake(f"{shown(node)} is not one of the values {listed}. {close}", node)


def _check_comparison(sign: str, left: ast.expr, first: Type, right: ast.expr, second: Type) -> None:
    if sign in ("is", "is not"):
        if not isinstance(right, ast.Constant) or not isinstance(right.value, bool | None):
            raise Mistake("`is` is only for None, True and False. Use `==` or `!=`.", right)
        return
    candidates = [right]
    if sign in ("in", "not in"):
        require(right, second, "list", "dict", "text")
        candidates = getattr(right, "elts", [])
        second = second.parts[0] if second.kind == "dict" else second.item or second
    elif sign in ("==", "!="):
        check_option(left, second)
    else:
        candidates = []
        require(left, first, "number", "date", "text", "list")
        require(right, second, "number", "date", "text", "list")
    if not related(first, second) and "none" not in (first.kind, second.kind):
        has_date = "date" in (first.kind, second.kind)
        advice = "Write a date as `date(2024, 1, 31)`." if has_date else "Compare values of one type."
        raise Mistake(f"This compares {first} with {second}. {advice}", right)
    for candidate in candidates:
        check_option(candidate, first)


def _arithmetic_type(sign: str, left: Expression, right: Expression) -> Type:
    """A sum keeps its unit, and a multiple of money is money. Any other unit is not known."""
    result = number_type(left.type, right.type)
    if sign in ("+", "-"):
        return result
    money = [side.type.unit.partition("/")[0] for side in (left, right) if currency_symbol(side.type.unit)]
    is_whole_power = isinstance(right, Constant) and right.value >= 0
    if sign == "/" or (sign == "**" and not is_whole_power):
        return FLOAT
    return replace(result, unit=money[0] if sign == "*" and len(money) == 1 else "")


def _text_or_any(items: Type) -> Type:
    return STR if items.family == "text" else ANY


def subject(node: ast.expr) -> str | None:
    """The field, variable, table or function whose value `node` is."""
    while isinstance(node, ast.Subscript | ast.Call):
        node = node.value if isinstance(node, ast.Subscript) else node.func
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else None


def tested_for_none(tree: ast.AST) -> Iterator[ast.expr]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare):
            operands = [node.left, *node.comparators]
            if any(isinstance(operand, ast.Constant) and operand.value is None for operand in operands):
                yield from operands
        elif isinstance(node, ast.If | ast.IfExp | ast.Assert):
            yield node.test
        elif isinstance(node, ast.BoolOp | ast.comprehension):
            yield from node.values if isinstance(node, ast.BoolOp) else node.ifs
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            yield node.operand
