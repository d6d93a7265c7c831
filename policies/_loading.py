"""From the source of a policy to its checked and compiled parts."""

import ast
from dataclasses import dataclass
from typing import Any

from ._cells import BLANK
from ._errors import PolicyError
from ._types import Outcome, Type
from .checking import Checker, Mistake, is_type_alias, parse
from .evaluation import Compiler, Names, Run, Stop


@dataclass(frozen=True)
class Loaded:
    tree: ast.Module
    case: Type
    outcomes: tuple[Outcome, ...]
    compiler: Compiler

    def arguments(self, outcome: str, case: Any) -> Names:
        return {self.compiler.functions[outcome].args.args[0].arg: case}


def load(source: str, name: str) -> Loaded:
    """Raises a `PolicyError` for the first mistake, which holds those in other functions."""
    checker = None
    try:
        tree = parse(source)
        checker = Checker(tree)
        case, outcomes = checker.check()
        if not checker.mistakes:
            loaded = Loaded(tree, case, outcomes, _compiled(tree, checker.functions))
            for outcome in outcomes:
                loaded.compiler.function(outcome.name)
            if checker.has_gaps:
                _look_for_gaps(loaded)
            return loaded
        mistakes = []
    except Mistake as mistake:
        mistakes = [mistake]
    except RecursionError:
        mistakes = [Mistake("The calls and expressions are nested too deeply. Name some of their parts.")]
    lines = source.split("\n")
    first, *others = sorted([*(checker.mistakes if checker else []), *mistakes], key=lambda m: m.line)
    raise _error(first, lines, name, [_error(other, lines, name, []) for other in others])


def _error(mistake: Mistake, lines: list[str], name: str, others: list[PolicyError]) -> PolicyError:
    code = lines[min(mistake.line, len(lines)) - 1]
    column = len(code.encode(errors="replace")[: mistake.offset].decode(errors="ignore")) + 1
    return PolicyError(mistake.problem, mistake.line, column, code, name, others)


def _compiled(tree: ast.Module, functions: dict[str, ast.FunctionDef]) -> Compiler:
    compiler, run = Compiler(functions, {}), Run()
    for node in tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and not is_type_alias(node):
            named: Names = {}
            try:
                compiler.local_names = {n.id for n in ast.walk(node) if isinstance(n, ast.Name)}
                compiler.statement(node)(named, run)
            except Stop as stop:
                raise Mistake(f"This constant has no value. {stop.reason} Write its value.", node) from None
            compiler.constants.update(named)
    return compiler


def _look_for_gaps(loaded: Loaded) -> None:
    """Refuse a policy in which some facts lead to a missing `return`, or to a name with no value."""
    run = Run()
    case = with_unknowns(run, loaded.case, {}, "")
    for outcome in loaded.outcomes:
        result = run.conclude(
            loaded.compiler.function(outcome.name), loaded.arguments(outcome.name, case), run
        )
        for stop in (*(stop for _, stop in run.stops), result):
            if type(stop) is Stop and stop.kind == "unset":
                advice = 'Add an `else` for the remaining cases, with `undecided("reason")` if need be.'
                raise Mistake(f"{stop.reason} {advice}", line=stop.line or outcome.line, offset=4)


def with_unknowns(run: Run, type: Type, value: Any, path: str) -> Any:
    """Facts that have been read, with an unknown value in each gap."""
    if value is BLANK:
        if type.kind != "record" or type.optional:
            return run.unknown_of(type, run.fact, path)
        value = {}
    if value.__class__ is dict:
        prefix = path and f"{path}."
        return {
            f.name: with_unknowns(run, f.type, value.get(f.name, BLANK), prefix + f.name) for f in type.fields
        }
    if value.__class__ is tuple and type.item:
        return tuple([with_unknowns(run, type.item, item, f"{path}.{at}") for at, item in enumerate(value)])
    return value
