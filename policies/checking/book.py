"""Checks all the files of a policy together, and finds its `Case` and its outcomes."""

import ast
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from graphlib import CycleError, TopologicalSorter

from .. import nodes
from ..evaluation.interpreter import Interpreter
from ..evaluation.shortcuts import Shortcuts
from ..evaluation.values import OutOfSteps, Stop
from ..flow import Flow
from ..nodes import Definition, Expression, Function
from ..source import FACTS_FILE, Comment, PolicyError, QuotedRule, Source, read_comments, rules_by_line
from ..types import NONE, Outcome, Type
from .declarations import default_question
from .expressions import Meaning, Scope, Shared, column_of, with_named_unit
from .files import File, Outside
from .syntax import Mistake, parse, text_of, version_of


@dataclass
class Book:
    """The typed form of a whole policy.

    Attributes:
        functions: The function of each outcome, by its name. That of an outcome for each member is a copy,
            in which one member may stop while the rest go on. Callers need the definition, which stops whole.
        checks: The rules across facts, which only `assert`.
        definitions: Every function and constant as the others use it, in the order of the text.
        types: The classes and named types.
    """

    source: Source
    case: Type
    outcomes: tuple[Outcome, ...]
    functions: Mapping[str, Function]
    checks: tuple[Function, ...]
    definitions: tuple[Function | Definition, ...]
    types: Mapping[str, Type]
    shortcuts: Shortcuts = field(default_factory=Shortcuts, init=False)

    @cached_property
    def comments(self) -> tuple[Comment, ...]:
        return tuple(c for file in self.source.files for c in read_comments(file.text, file.first_line))

    @cached_property
    def rules(self) -> dict[int, QuotedRule]:
        return rules_by_line(self.source, self.comments, self.definitions)

    @cached_property
    def flow(self) -> Flow:
        return Flow(node for node in self.definitions if isinstance(node, Function))

    def with_nodes(self, replacements: Mapping[nodes.Node, nodes.Node]) -> "Book":
        rewrite = partial(nodes.rewritten, done=dict(replacements), amend=_recomputed)
        functions = {name: rewrite(function) for name, function in self.functions.items()}
        checks, definitions = rewrite(self.checks), rewrite(self.definitions)
        return replace(self, functions=functions, checks=checks, definitions=definitions)


def _recomputed(node: nodes.Node) -> nodes.Node:
    if not isinstance(node, Definition):
        return node
    try:
        return replace(node, value=Interpreter().evaluate(node.expression, {}))
    except (Stop, OutOfSteps):
        raise PolicyError(f"`{node.name}` would have no value.", node.span.line) from None


def check(source: Source, name: str) -> Book:
    """The typed form. A `PolicyError` names the first mistake, and lists the others."""
    with _reporting(source, name) as shared:
        for file in source.files:
            tree = parse(file.text, file.first_line)
            shared.files[file.name] = File(file.name, tree, version_of(file.text), shared)
        _check_imports(shared.files)
        for file in shared.files.values():
            for defined, node in file.written.items():
                file.meaning(defined, node)
        book = _book(shared.files, source)
        if not shared.mistakes:
            book.case = book.flow.with_words(book.case)
        if shared.has_gaps and not shared.mistakes:
            _look_for_gaps(book)
    return book


def check_expression(book: Book, text: str, scope: Scope) -> Expression:
    """The typed form of one expression over the names in `scope`. It raises a `PolicyError`."""
    meanings = dict[str, Meaning | None](book.types)
    counts = Counter(n.name for n in book.definitions)
    for node in book.definitions:
        if node.name not in book.functions:
            meanings[node.name] = node if counts[node.name] == 1 else None
        elif node.span == book.functions[node.name].span:
            meanings[node.name] = node
    source = Source(text.strip())
    with _reporting(source, "The expression") as shared:
        match parse(source.text).body:
            case [ast.Expr(value)]:
                return Outside(meanings, shared).expression(value, scope)
        raise Mistake("This is not one expression. Write one value or condition.")


@contextmanager
def _reporting(source: Source, name: str) -> Iterator[Shared]:
    """Raises all the mistakes that are found inside it as one `PolicyError`."""

    def error(mistake: Mistake, *others: Mistake) -> PolicyError:
        code = source.lines[min(mistake.line, len(source.lines)) - 1]
        file, line = source.place(mistake.line)
        column = column_of(code, mistake.offset) + 1
        place = f"{file or name}, line {max(line, 1)}"
        return PolicyError(mistake.problem, mistake.line, column, code, place, [*map(error, others)])

    shared = Shared(source.lines)
    try:
        yield shared
    except Mistake as mistake:
        shared.mistakes.append(mistake)
    except RecursionError:
        problem = "The calls and expressions are nested too deeply. Name some of their parts."
        shared.mistakes.append(Mistake(problem))
    if shared.mistakes:
        shared.mistakes.reverse()  # Of those on one line, the last that was found comes first.
        raise error(*sorted(shared.mistakes, key=lambda mistake: mistake.line))


def _check_imports(files: Mapping[str, File]) -> None:
    imports = {}
    for name, file in files.items():
        lines = (node for node in file.tree.body if isinstance(node, ast.ImportFrom))
        imports[name] = {file.imported_file(node).file: node for node in lines}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        imported, *circle = error.args[1]
        problem = f"These files import each other: {', '.join(circle)}."
        advice = "Move what they share into a file of its own."
        raise Mistake(f"{problem} {advice}", imports[circle[0]][imported]) from None


def _book(files: Mapping[str, File], source: Source) -> Book:
    declaring = [file for file in files.values() if isinstance(file.written.get("Case"), ast.ClassDef)]
    if not declaring:
        raise Mistake("There is no `class Case:`. Add it, with a field for each fact, such as `age: int`.")
    if len(declaring) > 1:
        problem = f"`Case` is declared in two files. Keep the one in {declaring[0].file or FACTS_FILE}."
        raise Mistake(problem, declaring[1].written["Case"])
    own_files = [files[file.name] for file in source.files if not file.is_imported]
    outcomes, functions, checks, definitions, types = [], {}, [], {}, {}
    for file in files.values():
        for name, node in file.written.items():
            if isinstance(meaning := file.meanings[name], Type):
                types[name] = meaning
                continue
            definitions[meaning] = None
            if not isinstance(meaning, Function) or not _takes_only_a_case(node):
                continue
            if meaning.type == NONE:
                checks.append(meaning)
            elif file in own_files and not name.startswith("_"):
                if other := functions.get(name):
                    raise Mistake(f"`{name}` is an outcome of {other.span.file} too. Rename one.", node)
                each, functions[name] = _for_each_member(meaning) if file.version > 1 else ("", meaning)
                question = text_of(node.body[0]) or default_question(name, meaning.type)
                type = with_named_unit(meaning.type, name, question)
                outcomes.append(Outcome(name, question, type, node.lineno, each))
    if not outcomes:
        advice = "Add a function whose only parameter is a Case, as in `def eligible(c: Case) -> bool:`."
        last = (own_files[-1].tree.body or [declaring[0].written["Case"]])[-1]
        raise Mistake(f"The policy has no outcome. {advice}", last)
    return Book(source, types["Case"], tuple(outcomes), functions, tuple(checks), tuple(definitions), types)


def _takes_only_a_case(node: ast.stmt) -> bool:
    """It goes by the text, since a function with a mistake has no typed parameters."""
    parameters = node.args.args if isinstance(node, ast.FunctionDef) else []
    return [p.annotation and ast.unparse(p.annotation).strip("'") for p in parameters] == ["Case"]


def _for_each_member(function: Function) -> tuple[str, Function]:
    """If the outcome always gives a value for each item of one list of facts, that list and the outcome."""
    loops: dict[nodes.Node, nodes.Node] = {}
    lists = set()
    for value in (node.value for node in function.walk() if isinstance(node, nodes.Return)):
        match value:
            case nodes.Comprehension(clauses=[nodes.Clause(items=nodes.Attribute() as items, tests=())]):
                loops[value] = replace(value, is_separate=True)
                lists.add(items.name if items.owner.type.name == "Case" else "")
            case _ if value.type.kind != "never":
                lists.add("")
    if len(lists) != 1 or "" in lists:
        return "", function
    return lists.pop(), nodes.rewritten(function, loops)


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
