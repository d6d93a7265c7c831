"""From the source of a policy to its checked and compiled parts."""

import ast
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cached_property
from typing import Any

from ._errors import PolicyError
from ._tracing import TracingCompiler
from ._types import BOOL, Outcome, Type
from .cells import BLANK, UNKNOWN, Between, refusal
from .checking import Checker, Mistake, is_type_alias, parse
from .evaluation import Compiler, Names, QuickCompiler, Run, Stop
from .facts import Notes, reader_for

Body = Callable[[Run, Any], Any]
_LARGEST_OUTCOME = 10**300


class Loaded:
    """A sound policy, with the means to read a case and to evaluate its outcomes."""

    def __init__(
        self, tree: ast.Module, case: Type, outcomes: tuple[Outcome, ...], compiler: Compiler
    ) -> None:
        self.tree, self.case, self.outcomes, self.constants = tree, case, outcomes, compiler.constants
        self.read = reader_for(case)
        self.quick = self._bodies(compiler)

    @cached_property
    def traced(self) -> dict[str, Body]:
        return self._bodies(TracingCompiler(self.tree, self.constants))

    def _bodies(self, compiler: Compiler) -> dict[str, Body]:
        return {outcome.name: _body(compiler, outcome) for outcome in self.outcomes}

    def start(self, facts: Mapping[str, Any]) -> tuple[Run, Any]:
        """A run for these facts, and the `Case` that they make."""
        notes: Notes = []
        run, case = Run(), self.read(facts, "", notes)
        if not notes:
            return run, case
        if not isinstance(facts, Mapping):
            raise refusal(facts, 'the facts as a record, such as {"age": 30}')
        for fault in filter(None, notes):
            raise fault
        return run, _with_unknowns(run, self.case, case, "")

    def result(self, outcome: Outcome, run: Run, case: Any) -> Any:
        """A value, a `Stop`, or something unknown. It is traced if the run has a trace."""
        return run.conclude((self.traced if run.trace else self.quick)[outcome.name], run, case)


def _body(compiler: Compiler, outcome: Outcome) -> Body:
    function, parameter = compiler.function(outcome.name), compiler.functions[outcome.name].args.args[0].arg

    def evaluate(run: Run, case: Any) -> Any:
        value = function({parameter: case}, run)
        if type(value) is bool:
            return value
        if outcome.type == BOOL:
            return run.truth(value)
        run.weigh(value)
        _check_size(value, outcome.line)
        return value

    return evaluate


def _check_size(value: Any, line: int) -> None:
    if type(value) in (int, Fraction) and abs(value) > _LARGEST_OUTCOME:
        raise Stop("The outcome is too large a number to write.", line)
    if type(value) in (tuple, dict):
        for item in value.values() if type(value) is dict else value:
            _check_size(item, line)


def load(source: str, name: str) -> Loaded:
    """Check and compile a policy. A `PolicyError` names its first mistake, and lists the others."""
    checker = None
    try:
        tree = parse(source)
        checker = Checker(tree)
        case, outcomes = checker.check()
        if not checker.mistakes:
            loaded = Loaded(tree, case, outcomes, _compiled(tree, checker.functions))
            if checker.has_gaps:
                _look_for_gaps(loaded)
            return loaded
        mistakes = []
    except Mistake as mistake:
        mistakes = [mistake]
    except RecursionError:
        mistakes = [Mistake("The calls and expressions are nested too deeply. Name some of their parts.")]
    lines = source.split("\n")
    found: list[Mistake] = [*(checker.mistakes if checker else []), *mistakes]
    first, *others = sorted(found, key=lambda mistake: mistake.line)
    raise _error(first, lines, name, [_error(other, lines, name, []) for other in others])


def _error(mistake: Mistake, lines: list[str], name: str, others: list[PolicyError]) -> PolicyError:
    code = lines[min(mistake.line, len(lines)) - 1]
    column = len(code.encode(errors="replace")[: mistake.offset].decode(errors="ignore")) + 1
    return PolicyError(mistake.problem, mistake.line, column, code, name, others)


def _compiled(tree: ast.Module, functions: dict[str, ast.FunctionDef]) -> Compiler:
    compiler, run = QuickCompiler(functions, {}), Run()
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
    run, case = loaded.start({})
    for outcome in loaded.outcomes:
        result = loaded.result(outcome, run, case)
        for stop in (*(stop for _, stop in run.stops), result):
            if type(stop) is Stop and stop.kind == "unset":
                advice = 'Add an `else` for the remaining cases, with `undecided("reason")` if need be.'
                raise Mistake(f"{stop.reason} {advice}", line=stop.line or outcome.line, offset=4)


def _with_unknowns(run: Run, type: Type, value: Any, path: str) -> Any:
    """Facts that have been read, with an unknown value in each gap."""
    if value is BLANK or value is UNKNOWN or isinstance(value, Between):
        if type.kind != "record" or type.optional:
            return run.unknown_of(type, run.fact, path)
        value = {}
    if value.__class__ is dict:
        prefix = path and f"{path}."
        return {
            f.name: _with_unknowns(run, f.type, value.get(f.name, BLANK), prefix + f.name)
            for f in type.fields
        }
    if value.__class__ is tuple and type.item:
        return tuple([_with_unknowns(run, type.item, item, f"{path}.{at}") for at, item in enumerate(value)])
    return value
