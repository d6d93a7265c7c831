"""Checks a whole policy: its constants, its functions and the calls between them."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from .._limits import MAX_CALL_DEPTH, MAX_STEPS
from .._signatures import bind_helper, defaults_of
from .._types import ANY, Outcome, Type
from ..evaluation import size_of, targets_of
from ._calls import Calls
from ._declarations import default_question, is_type_alias, text_of
from ._expressions import Scope, subject
from ._rules import fits, join, shown
from ._syntax import Mistake

_MOST_MISTAKES = 10


@dataclass
class _Function:
    node: ast.FunctionDef
    declared: Type
    steps: int
    depth: int = 1
    returned: list[Type] = field(default_factory=list)

    @property
    def result(self) -> Type:
        found = join(self.returned)
        if self.node.returns is None:
            return found if found.kind not in ("never", "none") else ANY
        is_wider = self.declared.kind == "int" and found.kind == "float"
        return replace(self.declared, kind="float") if is_wider else self.declared


class Checker(Calls):
    def __init__(self, tree: ast.Module) -> None:
        super().__init__(tree)
        self.tree = tree
        self.mistakes: list[Mistake] = []
        # Whether an `if` has an arm that neither returns nor names a value, where another arm does. Only
        # running the policy on unknown facts shows whether that arm can be reached.
        self.has_gaps = False
        self._checked: dict[str, _Function] = {}
        self._checking: list[_Function] = []

    def check(self) -> tuple[Type, tuple[Outcome, ...]]:
        """The type of `Case` and the outcomes. Mistakes inside functions are gathered in `mistakes`."""
        self._check_top_level()
        case = self.declared.types.get("Case")
        if case is None or case.kind != "record":
            raise Mistake(
                "There is no `class Case:`. Add it, with a field for each fact, such as `age: int`."
            )
        outcomes = []
        for name, node in self.functions.items():
            result = self._function(name, node).result
            parameters = [
                ast.unparse(p.annotation).strip("'") if p.annotation else "" for p in node.args.args
            ]
            if parameters == ["Case"] and not name.startswith("_"):
                question = text_of(node.body[0]) or default_question(name, result)
                outcomes.append(Outcome(name, question, result, node.lineno))
        if not outcomes:
            advice = "Add a function whose only parameter is a Case, as in `def eligible(c: Case) -> bool:`."
            raise Mistake(f"The policy has no outcome. {advice}", self.tree.body[-1])
        return case, tuple(outcomes)

    def _check_top_level(self) -> None:
        taken = set()
        for node in self.tree.body:
            names = [n.id for target in targets_of(node) for n in ast.walk(target) if isinstance(n, ast.Name)]
            if isinstance(node, ast.ClassDef | ast.FunctionDef):
                names = [node.name]
            elif not isinstance(node, ast.Assign | ast.AnnAssign):
                if text_of(node) is None:
                    advice = "Move this into a function."
                    raise Mistake(
                        f"The top level holds only classes, constants and functions. {advice}", node
                    )
            elif not is_type_alias(node):
                if node.value is None:
                    raise Mistake("A constant needs a value. If this is a fact, move it into `Case`.", node)
                self._assignment(node, self.constants)
            for name in names:
                if name in taken:
                    raise Mistake(f"`{name}` is defined twice. Rename one, or delete it.", node)
                taken.add(name)

    def _function(self, name: str, place: ast.AST) -> _Function:
        if any(function.node.name == name for function in self._checking):
            raise Mistake(f"`{name}` would call itself. Recursion is not allowed: use a generator.", place)
        if name not in self._checked:
            if len(self._checking) >= MAX_CALL_DEPTH:
                raise _too_deep(place)
            node = self.functions[name]
            function = _Function(node, ANY, size_of(node))
            self._checking.append(function)
            try:
                self._check_function(function)
            except Mistake as mistake:
                if len(self.mistakes) < _MOST_MISTAKES:
                    self.mistakes.append(mistake)
                function.steps = function.depth = 0  # So that its callers are not blamed too.
            self._checked[name] = self._checking.pop()
        return self._checked[name]

    def _check_function(self, function: _Function) -> None:
        node, arguments = function.node, function.node.args
        names = [parameter.arg for parameter in arguments.args]
        if node.decorator_list:
            raise Mistake("Decorators are not allowed. Delete this line.", node.decorator_list[0])
        extras = arguments.vararg or arguments.kwarg or arguments.kwonlyargs or arguments.posonlyargs
        if extras or len(set(names)) < len(names):
            raise Mistake("List plain parameters, each once, as in `def fee(bag: Bag, place: int)`.", node)
        function.declared = self.declared.annotation(node.returns)
        scope = {
            parameter.arg: self.declared.annotation(parameter.annotation) for parameter in arguments.args
        }
        for name, default in defaults_of(node).items():
            self._check_fit(default, {}, scope[name], f"`{name}` is")
        if self._block(node.body, scope):
            if not function.returned:
                raise Mistake(f"`{node.name}` returns nothing. End it with `return` and a value.", node)
            self.has_gaps = True

    def _block(self, statements: Sequence[ast.stmt], scope: Scope) -> bool:
        """Check the statements, and say whether they may end without returning."""
        return all([self._statement(node, scope) for node in statements])  # noqa: C419

    def _statement(self, node: ast.stmt, scope: Scope) -> bool:
        function = self._checking[-1]
        if isinstance(node, ast.Return):
            value = node.value or ast.copy_location(ast.Constant(None), node)
            found = self._check_fit(value, scope, function.declared, f"`{function.node.name}` returns")
            function.returned.append(found)
            return False
        if isinstance(node, ast.If):
            self.type_of(node.test, scope)
            arms = [(dict(scope), node.body), (dict(scope), node.orelse)]
            going_on = [inner for inner, statements in arms if self._block(statements, inner)]
            for name in {name for inner in going_on for name in inner}:
                self.has_gaps |= any(name not in inner for inner in going_on)
                scope[name] = join(inner[name] for inner in going_on if name in inner)
            return bool(going_on)
        if isinstance(node, ast.Assign | ast.AnnAssign):
            self._assignment(node, scope)
        elif isinstance(node, ast.Expr) and text_of(node) is None:
            if self.type_of(node.value, scope).kind != "never":
                raise Mistake("This value is never used. Put `return` before it, or give it a name.", node)
            function.returned.append(ANY)
            return False
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            raise Mistake(f"Move `{node.name}` to the top level, and pass it what it needs.", node)
        return True

    def _assignment(self, node: ast.Assign | ast.AnnAssign, scope: Scope) -> None:
        wanted = self.declared.annotation(node.annotation if isinstance(node, ast.AnnAssign) else None)
        if node.value:
            found = self._check_fit(node.value, scope, wanted, "this is declared as")
            for target in targets_of(node):
                self.bind(target, found, scope)

    def _check_fit(self, node: ast.expr, scope: Scope, wanted: Type, what: str) -> Type:
        if isinstance(node, ast.IfExp):
            self.type_of(node.test, scope)
            return join([self._check_fit(arm, scope, wanted, what) for arm in (node.body, node.orelse)])
        found = self.type_of(node, scope)
        self.check_option(node, wanted)
        if not fits(found, wanted):
            advice = "Change the value, or the declared type."
            if found.kind == "none":
                advice = 'Write `undecided("reason")` where the document does not say, or declare `T | None`.'
            elif fits(found.present, wanted):
                advice = "Test that it `is not None` first."
            raise Mistake(f"{shown(node)} is of type {found}, but {what} {wanted}. {advice}", node)
        return found

    def _Call(self, node: ast.Call, scope: Scope) -> Type:
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        if name not in self.functions:
            return super()._Call(node, scope)
        called = self._function(name, node)
        given, parameters = bind_helper(called.node, node), called.node.args.args
        if given is None:
            names = ", ".join(parameter.arg for parameter in parameters)
            raise Mistake(f"These arguments do not fit `{name}`. Call it as `{name}({names})`.", node)
        for parameter in parameters:
            if parameter.arg in given and called.depth:
                wanted = self.declared.annotation(parameter.annotation)
                self._check_fit(given[parameter.arg], scope, wanted, f"`{name}` takes")
                if wanted.optional:  # The helper may be the test for None.
                    self.tested.add(subject(given[parameter.arg]))
        if self._checking:
            caller = self._checking[-1]
            caller.steps, caller.depth = caller.steps + called.steps, max(caller.depth, called.depth + 1)
            if caller.depth > MAX_CALL_DEPTH:
                raise _too_deep(node)
            if caller.steps > MAX_STEPS:
                advice = "Call each helper once, and name its result."
                raise Mistake(f"These calls could take more than {MAX_STEPS:,} steps. {advice}", node)
        return called.result


def _too_deep(place: ast.AST) -> Mistake:
    return Mistake(
        f"Calls are nested more than {MAX_CALL_DEPTH} deep here. Merge some of the helpers.", place
    )
