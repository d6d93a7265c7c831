"""Finds the type of each expression, and refuses what could never work."""

import ast
from collections.abc import Iterator

from .._types import ANY, BOOL, FLOAT, INT, STR, Type
from ._declarations import Declarations
from ._rules import NONE, container, family, join, number_type, related, shown, suggestion
from ._syntax import Mistake

Scope = dict[str, Type]
_WORDS = {"number": "a number", "text": "text", "date": "a date", "list": "a list", "dict": "a table"}
_SPANS = "Use days_between, months_between or years_between, as in `days_between(c.start, c.end) <= 30`."


class Expressions:
    """A method `_Name` checks the syntax node `Name`."""

    def __init__(self, tree: ast.Module) -> None:
        self.declared = Declarations(tree)
        self.functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
        self.constants: Scope = {}
        # A value that may be None can be used once the policy tests it anywhere. That is looser than
        # following each path, and so never refuses a sound policy. A slip that is left fails its case.
        self.tested = set(map(subject, _tested_for_none(tree)))

    def type_of(self, node: ast.expr, scope: Scope) -> Type:
        method = getattr(self, f"_{type(node).__name__}", None)
        if method is None:
            places = {ast.Lambda: "as the `key=` of min, max or sorted", ast.Starred: "inside a list"}
            raise Mistake(f"{shown(node)} can be used only {places.get(type(node), 'in a slice')}.", node)
        found = method(node, scope)
        return found.present if found.optional and subject(node) in self.tested else found

    def present(self, node: ast.expr, scope: Scope, *families: str) -> Type:
        """The type of a value that must not be None, and must be of one of `families` if any is given."""
        found = self.type_of(node, scope)
        if found.optional:
            test = shown(node)[:-1] + " is not None`"
            raise Mistake(f"{shown(node)} may be None. Test {test} before you use it.", node)
        if families and family(found) not in (*families, "any"):
            wanted = " or ".join(_WORDS[name] for name in families)
            advice = _SPANS if found.kind == "date" and "number" in families else f"Use {wanted} here."
            raise Mistake(f"{shown(node)} is of type {found}, not {wanted}. {advice}", node)
        return found

    def item_of(self, node: ast.expr, scope: Scope) -> Type:
        found = self.present(node, scope, "list", "dict")
        return found.parts[0] if found.kind == "dict" else found.item or ANY

    def check_option(self, node: ast.expr, wanted: Type) -> None:
        """Refuse a misspelt value of a Literal, which would silently never match."""
        if wanted.kind != "literal" or not isinstance(node, ast.Constant) or node.value is None:
            return
        if node.value not in wanted.options:
            listed = ", ".join(map(repr, wanted.options[:20]))
            close = suggestion(
                repr(node.value), map(repr, wanted.options), "Use one of them, or add this one."
            )
            raise Mistake(f"{shown(node)} is not one of the values {listed}. {close}", node)

    def bind(self, target: ast.expr, value: Type, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            scope[target.id] = value
            return
        if not isinstance(target, ast.Tuple | ast.List):
            raise Mistake(f"{shown(target)} cannot be changed. Give the new value a name of its own.", target)
        stars = sum(isinstance(part, ast.Starred) for part in target.elts)
        wrong_length = value.kind == "tuple" and not stars and len(value.parts) != len(target.elts)
        if family(value) not in ("list", "any") or wrong_length or stars > 1:
            problem = f"A value of type {value} cannot be unpacked into {shown(target)}."
            raise Mistake(f"{problem} Write one name for each of its parts.", target)
        for place, part in enumerate(target.elts):
            if isinstance(part, ast.Starred):
                self.bind(part.value, container("list", value.item or ANY), scope)
            else:
                self.bind(part, value.parts[place] if value.parts and not stars else value.item or ANY, scope)

    def _Constant(self, node: ast.Constant, scope: Scope) -> Type:
        if node.value is ...:
            raise Mistake('`...` is not a value. Write the rule, or `undecided("reason")`.', node)
        return NONE if node.value is None else Type(type(node.value).__name__)

    def _Name(self, node: ast.Name, scope: Scope) -> Type:
        if found := scope.get(node.id) or self.constants.get(node.id):
            return found
        case = next((name for name, type in scope.items() if type.field(node.id)), None)
        if case:
            advice = f"Write `{case}.{node.id}`."
        elif node.id in self.functions:
            advice = f"To use the function, call it, as in `{node.id}(c)`."
        else:
            known = [*scope, *self.constants, "True", "False", "None"]
            advice = suggestion(node.id, known, "Name it above this line, or make it a field of `Case`.")
        raise Mistake(f"`{node.id}` has no value here. {advice}", node)

    def _Attribute(self, node: ast.Attribute, scope: Scope) -> Type:
        owner = self.present(node.value, scope)
        if field := owner.field(node.attr):
            return field.type
        if family(owner) == "any" and node.attr in self.declared.field_names:
            return ANY
        if family(owner) in ("date", "any") and node.attr in ("year", "month", "day"):
            return INT
        if owner.kind == "record":
            names = [field.name for field in owner.fields]
            advice = suggestion(node.attr, names, f"Declare it in `class {owner.name}`.")
        else:
            advice = "Use a field of a record, or the year, month or day of a date."
        start = (node.end_col_offset or 0) - len(node.attr.encode())
        problem = f"{shown(node.value)} has no field `{node.attr}`. {advice}"
        raise Mistake(problem, line=node.end_lineno or node.lineno, offset=start)

    def _Subscript(self, node: ast.Subscript, scope: Scope) -> Type:
        if isinstance(node.slice, ast.Slice):
            items = self.present(node.value, scope, "list", "text")
            for limit in filter(None, (node.slice.lower, node.slice.upper, node.slice.step)):
                self.present(limit, scope, "number")
            return container("list", items.item) if items.item else STR if family(items) == "text" else ANY
        items = self.present(node.value, scope, "list", "dict", "text")
        if items.kind == "dict":
            key = self.type_of(node.slice, scope)
            self.check_option(node.slice, items.parts[0])
            if not related(key, items.parts[0]):
                problem = f"{shown(node.slice)} is of type {key}, unlike the keys of {shown(node.value)}."
                raise Mistake(f"{problem} Use one of its keys.", node.slice)
        elif family(items) == "any":
            self.type_of(node.slice, scope)
        else:
            self.present(node.slice, scope, "number")
            place = getattr(node.slice, "value", None)
            if isinstance(place, int) and place < len(items.parts):
                return items.parts[place]
        return items.item or (STR if family(items) == "text" else ANY)

    def _BinOp(self, node: ast.BinOp, scope: Scope) -> Type:
        if isinstance(node.op, ast.BitOr):
            raise Mistake("`|` is only for types. Use `or`.", node)
        left, right = self.present(node.left, scope), self.present(node.right, scope)
        families = {family(left), family(right)}
        if isinstance(node.op, ast.Add) and families - {"any"} in ({"list"}, {"text"}, set()):
            if "list" in families:
                return container("list", join([left.item or ANY, right.item or ANY]))
            return STR if "text" in families else ANY
        if isinstance(node.op, ast.Mult) and families & {"list", "text"}:
            raise Mistake("A list or text cannot be repeated. Write it out, or multiply numbers.", node)
        for side, found in ((node.left, left), (node.right, right)):
            if family(found) not in ("number", "any"):
                self.present(side, scope, "number")
        return FLOAT if isinstance(node.op, ast.Div) else number_type(left, right)

    def _UnaryOp(self, node: ast.UnaryOp, scope: Scope) -> Type:
        if isinstance(node.op, ast.Not):
            self.type_of(node.operand, scope)
            return BOOL
        return number_type(self.present(node.operand, scope, "number"))

    def _BoolOp(self, node: ast.BoolOp, scope: Scope) -> Type:
        types = [self.type_of(value, scope) for value in node.values]
        # `c.items and c.age > 18` is meant as a condition, though Python may give the list.
        return ANY if BOOL in types and join(types) != BOOL else join(types)

    def _IfExp(self, node: ast.IfExp, scope: Scope) -> Type:
        self.type_of(node.test, scope)
        return join([self.type_of(node.body, scope), self.type_of(node.orelse, scope)])

    def _Compare(self, node: ast.Compare, scope: Scope) -> Type:
        nodes = [node.left, *node.comparators]
        types = [self.type_of(operand, scope) for operand in nodes]
        for place, sign in enumerate(node.ops):
            (left, right), (first, second) = nodes[place : place + 2], types[place : place + 2]
            if isinstance(sign, ast.Is | ast.IsNot):
                if not isinstance(right, ast.Constant) or not isinstance(right.value, bool | None):
                    raise Mistake("`is` is only for None, True and False. Use `==` or `!=`.", right)
                continue
            candidates = [right]
            if isinstance(sign, ast.In | ast.NotIn):
                if second.optional or family(second) not in ("list", "dict", "text"):
                    self.present(right, scope, "list", "dict", "text")
                candidates = getattr(right, "elts", [])
                second = second.parts[0] if second.kind == "dict" else second.item or second
            elif isinstance(sign, ast.Eq | ast.NotEq):
                self.check_option(left, second)
            else:
                candidates = []
                for side, found in ((left, first), (right, second)):
                    if found.optional or family(found) in ("record", "dict", "none"):
                        self.present(side, scope, "number", "date", "text", "list")
            if not related(first, second) and "none" not in (first.kind, second.kind):
                has_date = "date" in (first.kind, second.kind)
                advice = "Write a date as `date(2024, 1, 31)`." if has_date else "Compare values of one type."
                raise Mistake(f"This compares {first} with {second}. {advice}", right)
            for candidate in candidates:
                self.check_option(candidate, first)
        return BOOL

    def _List(self, node: ast.List | ast.Tuple | ast.Set, scope: Scope) -> Type:
        types = [
            self.item_of(item.value, scope) if isinstance(item, ast.Starred) else self.type_of(item, scope)
            for item in node.elts
        ]
        is_row = isinstance(node, ast.Tuple) and len(types) <= 12 and ast.Starred not in map(type, node.elts)
        return container("tuple", join(types), types) if is_row else container("list", join(types))

    _Tuple = _Set = _List

    def _Dict(self, node: ast.Dict, scope: Scope) -> Type:
        keys = [key for key in node.keys if key]
        if len(keys) < len(node.keys):
            raise Mistake("`**` is not allowed. Write out each entry of the table.", node)
        key_type = join([self.type_of(key, scope) for key in keys])
        written = [key.value for key in keys if isinstance(key, ast.Constant) and isinstance(key.value, str)]
        if written and len(written) == len(keys):
            key_type = Type("literal", options=tuple(written))
        return container("dict", join([self.type_of(value, scope) for value in node.values]), [key_type])

    def _ListComp(
        self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp, scope: Scope
    ) -> Type:
        inner = dict(scope)
        if sum(1 + len(clause.ifs) for clause in node.generators) > 20:
            raise Mistake("This has more than 20 `for` and `if` clauses. Split it into helpers.", node)
        for clause in node.generators:
            self.bind(clause.target, self.item_of(clause.iter, inner), inner)
            for test in clause.ifs:
                self.type_of(test, inner)
        if isinstance(node, ast.DictComp):
            return container("dict", self.type_of(node.value, inner), [self.type_of(node.key, inner)])
        return container("list", self.type_of(node.elt, inner))

    _SetComp = _GeneratorExp = _DictComp = _ListComp


def subject(node: ast.expr) -> str | None:
    """The field, variable, table or function whose value `node` is."""
    while isinstance(node, ast.Subscript | ast.Call):
        node = node.value if isinstance(node, ast.Subscript) else node.func
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else None


def _tested_for_none(tree: ast.Module) -> Iterator[ast.expr]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare):
            operands = [node.left, *node.comparators]
            if any(isinstance(operand, ast.Constant) and operand.value is None for operand in operands):
                yield from operands
        elif isinstance(node, ast.If | ast.IfExp):
            yield node.test
        elif isinstance(node, ast.BoolOp | ast.comprehension):
            yield from node.values if isinstance(node, ast.BoolOp) else node.ifs
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            yield node.operand
