"""Checks all the files of a policy together, and finds its `Case` and its outcomes."""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from .. import nodes
from ..comments import Comment, Rule, read_comments, rules_by_line
from ..errors import PolicyError
from ..evaluation.interpreter import Interpreter
from ..evaluation.values import OutOfSteps, Stop
from ..flow import Flow
from ..nodes import Constant, Definition, Expression, Function
from ..source import FACTS_FILE, Source
from ..types import ANY, NONE, STR, Outcome, Type
from .calls import bind
from .declarations import default_question
from .expressions import Meaning, Scope, column_of, with_named_unit
from .files import File, Shared
from .syntax import Mistake, parse, text_of, version_of


@dataclass(frozen=True)
class Book:
    """The typed form of a whole policy.

    Attributes:
        functions: The function of each outcome, by its name.
        checks: The rules across facts, which only `assert`.
        definitions: Every function and constant, in the order in which they are written.
        types: The classes and named types.
    """

    source: Source
    case: Type
    outcomes: tuple[Outcome, ...]
    functions: Mapping[str, Function]
    checks: tuple[Function, ...]
    definitions: tuple[Function | Definition, ...]
    types: Mapping[str, Type]

    @cached_property
    def comments(self) -> tuple[Comment, ...]:
        return tuple(c for file in self.source.files for c in read_comments(file.text, file.first_line))

    @cached_property
    def rules(self) -> dict[int, Rule]:
        """The rule at each line of code that has comments, or that carries on the rule before it."""
        return rules_by_line(self.source, self.comments, _functions_among(self.definitions))

    @cached_property
    def flow(self) -> Flow:
        return Flow(_functions_among(self.definitions))


def _functions_among(definitions: Iterable[nodes.Node]) -> list[Function]:
    return [node for node in definitions if isinstance(node, Function)]


def check(source: Source, name: str) -> Book:
    """The typed form. A `PolicyError` names the first mistake, and lists the others."""
    shared = Shared(source.lines)
    with _reporting(shared, source, name):
        for file in source.files:
            tree = parse(file.text, file.first_line)
            shared.files[file.name] = File(file.name, tree, version_of(file.text), shared)
        _check_imports(shared)
        for file in shared.files.values():
            for defined, node in file.written.items():
                file.meaning(defined, node)
        book = _book(shared, source)
        if shared.has_gaps and not shared.mistakes:
            _look_for_gaps(book)
    return book


@contextmanager
def _reporting(shared: Shared, source: Source, name: str) -> Iterator[None]:
    try:
        yield
    except Mistake as mistake:
        shared.mistakes.append(mistake)
    except RecursionError:
        shared.mistakes.append(
            Mistake("The calls and expressions are nested too deeply. Name some of their parts.")
        )
    errors: list[PolicyError] = []
    for mistake in sorted(shared.mistakes, key=lambda mistake: mistake.line, reverse=True):
        code = source.lines[min(mistake.line, len(source.lines)) - 1]
        file, line = source.place(mistake.line)
        is_first = len(errors) == len(shared.mistakes) - 1
        column, place = column_of(code, mistake.offset) + 1, f"{file or name}, line {max(line, 1)}"
        errors.insert(0, PolicyError(mistake.problem, mistake.line, column, code, place, errors * is_first))
    if errors:
        raise errors[0]


def _check_imports(shared: Shared) -> None:
    imports = {
        name: {
            file.imported_file(node).file: node for node in file.tree.body if isinstance(node, ast.ImportFrom)
        }
        for name, file in shared.files.items()
    }
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        circle = error.args[1]
        problem = f"These files import each other: {', '.join(circle[1:])}."
        raise Mistake(
            f"{problem} Move what they share into a file of its own.", imports[circle[1]][circle[0]]
        ) from None


def _book(shared: Shared, source: Source) -> Book:
    own_files = [shared.files[file.name] for file in source.files if not file.is_imported]
    files = list(shared.files.values())
    declared = [(file, node) for file in files if isinstance(node := file.written.get("Case"), ast.ClassDef)]
    if not declared:
        raise Mistake("There is no `class Case:`. Add it, with a field for each fact, such as `age: int`.")
    for _, node in declared[1:]:
        raise Mistake(
            f"`Case` is declared in two files. Keep the one in {declared[0][0].file or FACTS_FILE}.", node
        )
    outcomes, functions, checks = dict[str, Outcome](), dict[str, Function](), list[Function]()
    for file in files:
        for name, node in file.written.items():
            function = file.meanings[name]
            if not isinstance(node, ast.FunctionDef) or not isinstance(function, Function):
                continue
            if [p.annotation and ast.unparse(p.annotation).strip("'") for p in node.args.args] != ["Case"]:
                continue
            if function.type == NONE:
                checks.append(function)
            elif file in own_files and not name.startswith("_"):
                if name in outcomes:
                    raise Mistake(
                        f"`{name}` is an outcome of {functions[name].span.file} too. Rename one.", node
                    )
                question = text_of(node.body[0]) or default_question(name, function.type)
                each, functions[name] = _for_each_member(function) if file.version > 1 else ("", function)
                outcomes[name] = Outcome(
                    name, question, with_named_unit(function.type, name, question), node.lineno, each
                )
    if not outcomes:
        advice = "Add a function whose only parameter is a Case, as in `def eligible(c: Case) -> bool:`."
        raise Mistake(
            f"The policy has no outcome. {advice}", (own_files[-1].tree.body or [declared[0][1]])[-1]
        )
    meanings = [(name, file.meanings[name]) for file in files for name in file.written]
    definitions = tuple(dict.fromkeys(m for _, m in meanings if not isinstance(m, Type)))
    types = {name: meaning for name, meaning in meanings if isinstance(meaning, Type)}
    case = types["Case"]
    if not shared.mistakes:
        case = Flow(_functions_among(definitions)).with_words(case)
    return Book(source, case, tuple(outcomes.values()), functions, tuple(checks), definitions, types)


def _for_each_member(function: Function) -> tuple[str, Function]:
    """If the outcome always gives a value for each item of one list of facts, that list and the outcome."""
    loops: dict[nodes.Node, nodes.Node] = {}
    lists = set()
    for value in (node.value for node in function.walk() if isinstance(node, nodes.Return)):
        match value:
            case nodes.Comprehension(
                clauses=[nodes.Clause(items=nodes.Attribute(owner=nodes.Name() as owner) as items, tests=())]
            ):
                loops[value] = replace(value, is_separate=True)
                lists.add(items.name if owner.type.name == "Case" else "")
            case _ if value.type.kind != "never":
                lists.add("")
    if len(lists) != 1 or "" in lists:
        return "", function
    return lists.pop(), nodes.Substitution(loops).rewrite(function)


def _look_for_gaps(book: Book) -> None:
    """Refuse a policy in which some facts lead to a missing `return`, or to a name with no value."""
    run = Interpreter()
    case = run.unknown_of(book.case, run.fact)
    with suppress(OutOfSteps):
        for function in book.functions.values():
            result, stops = run.isolated(run.call, function, [case])
            for stop in (*(stop for _, stop in stops.values()), result):
                if isinstance(stop, Stop) and stop.kind == "unset":
                    advice = 'Add an `else` for the remaining cases, with `undecided("reason")` if need be.'
                    raise Mistake(f"{stop.reason} {advice}", line=stop.line or 1, offset=4)


class _Outside(File):
    """Checks an expression from outside the policy. It may use the policy's names, and make records."""

    def __init__(self, book: Book, source: Source) -> None:
        super().__init__("", ast.Module([], []), 2, Shared(source.lines))
        self.meanings = dict[str, Meaning]({node.name: node for node in book.definitions}) | dict(book.types)
        self.written = dict.fromkeys(self.meanings)
        counts = Counter(node.name for node in book.definitions)
        self._ambiguous = {name for name in counts if counts[name] > 1} - book.functions.keys()
        self.meanings |= {
            n.name: n
            for n in book.definitions
            if n.name in book.functions and n.span == book.functions[n.name].span
        }
        self.field_names.update(field.name for type in book.types.values() for field in type.fields)
        # The writer of one expression knows the values, so one that may be None needs no test.
        self.tested.update(self.field_names, self.meanings)

    def meaning(self, name: str, place: ast.AST) -> Meaning | None:
        if name in self._ambiguous:
            raise Mistake(f"Several files define `{name}`. Write its value, or rename one.", place)
        return self.meanings.get(name)

    def _Call(self, node: ast.Call, scope: Scope) -> Expression:
        match self.meaning(getattr(node.func, "id", ""), node):
            case Function() as function:
                given = bind(node, function.parameters, len(function.parameters)).values()
                arguments = tuple(self.expression(argument, scope) for argument in given)
                return nodes.Call(self.span(node), function.type, function, arguments)
            case Type(kind="record") as record:
                pairs = [
                    self.operation(
                        value,
                        ANY,
                        "list",
                        Constant(self.span(value), STR, name),
                        self.expression(value, scope),
                    )
                    for name, value in bind(node, [field.name for field in record.fields], 0).items()
                ]
                return self.operation(node, record, "table", self.operation(node, ANY, "list", *pairs))
        return super()._Call(node, scope)


def check_expression(book: Book, text: str, scope: Scope) -> Expression:
    """The typed form of one expression over the names in `scope`. It raises a `PolicyError`."""
    source = Source(text.strip())
    shared = Shared(source.lines)
    with _reporting(shared, source, "The expression"):
        tree = parse(source.text)
        if len(tree.body) != 1 or not isinstance(tree.body[0], ast.Expr):
            raise Mistake("This is not one expression. Write one value or condition.")
        return _Outside(book, source).expression(tree.body[0].value, scope)
