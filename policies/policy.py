"""A checked policy, ready to decide cases."""

import copy
import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from fractions import Fraction
from functools import cached_property, reduce
from itertools import groupby
from pathlib import Path
from typing import Any

from ..support import InputError
from . import nodes
from .cells import name_key, plain_value, refusal
from .checking.book import check, check_expression
from .checking.syntax import parse
from .comments import Comment, Rule, extend_rules, read_comments
from .deciding import Evaluation
from .decision import Condition, Decision, Explanation, Open, Question, Value
from .errors import FactError, PolicyError
from .evaluation.interpreter import Interpreter, call_key
from .evaluation.shortcuts import Shortcuts
from .evaluation.tracing import Step, Tracer
from .evaluation.values import OutOfSteps, Stop, leaves
from .facts import Notes, field_at, flat_facts, place_of, reader_for, with_fact
from .flow import Flow
from .grounds import Ground, Grounds
from .language import phrase
from .questions import deciding_facts, is_within, question_for, questions_for
from .source import Source, read_source
from .types import ANY, Field, Outcome, Type
from .wording import Wording, can_show

Facts = Mapping[str, Any]
ShouldStop = Callable[[], bool] | None
_MOST_SHOWN = 200
_MISSING = Open("missing", phrase("It depends on facts that are not known."))


@dataclass(frozen=True)
class Trace:
    """A decision with no explanations, and all that was done to reach it.

    Attributes:
        steps: The evaluation of each outcome's function.
        results: Each outcome's exact value, `Stop` or unknown value. One for each member has several.
    """

    decision: Decision
    steps: dict[str, Step]
    results: dict[str, list[Any]]
    evaluation: Evaluation


class Policy:
    """Rules in the policy language, checked once and then applied to any number of cases.

    Args:
        source: The text of the policy.
        name: What error messages call it, such as the name of its file.

    Attributes:
        source: The text, with Unix line ends. That of a rule book holds all its files.
        digest: The SHA-256 of that text, which names this version of the policy.
        outcomes: What the policy decides.
        facts: The fields of `Case`.

    Raises:
        PolicyError: If the text has a mistake, or is outside the language.

    Example:
        >>> policy = Policy("class Case:\\n  age: int\\ndef adult(c: Case) -> bool:\\n  return c.age >= 18")
        >>> policy.decide({"age": 20}).outcomes
        {'adult': True}
        >>> policy.decide({}).missing[0].question
        'What is the age?'
    """

    def __init__(self, source: str, name: str = "The policy") -> None:
        self._source, self.name = Source(source), name
        self.source = self._source.text
        self.book = check(self._source, name)
        self.digest = hashlib.sha256(self.source.encode()).hexdigest()
        self.case: Type = self.book.case
        self.outcomes: tuple[Outcome, ...] = self.book.outcomes
        self.facts: tuple[Field, ...] = self.case.fields
        self._read, self._shortcuts = reader_for(self.case), Shortcuts()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.source, self.name)

    def __repr__(self) -> str:
        return f"<Policy {self.digest[:12]}: {', '.join(outcome.name for outcome in self.outcomes)}>"

    @property
    def files(self) -> dict[str, str]:
        """The text of each file by its name. A policy of one file has the name ""."""
        return {file.name: file.text for file in self._source.files}

    @property
    def constants(self) -> dict[str, Any]:
        """The value of each constant and table."""
        return {node.name: node.value for node in self.book.definitions if isinstance(node, nodes.Definition)}

    @cached_property
    def comments(self) -> tuple[Comment, ...]:
        """The quotations, assumptions and fitted changes, in the order of the file."""
        return tuple(c for file in self._source.files for c in read_comments(file.text, file.first_line))

    @cached_property
    def rules(self) -> dict[int, Rule]:
        """The rule at each line of code that has comments, or that carries on the rule before it."""
        by_line = groupby(sorted(self.comments, key=lambda c: c.code_line), lambda c: c.code_line)
        rules = {line: Rule(self.place(line)[0], line, tuple(comments)) for line, comments in by_line}
        extend_rules(rules, self._functions())
        return rules

    @cached_property
    def flow(self) -> Flow:
        return Flow(self._functions())

    def _functions(self) -> list[nodes.Function]:
        return [node for node in self.book.definitions if isinstance(node, nodes.Function)]

    def place(self, line: int) -> tuple[str, int]:
        """The file that a line of `source` is in, and its number there."""
        return self._source.place(line)

    def code(self, node: nodes.Node) -> str:
        return self._source.code(node.span)

    def field(self, path: str) -> Field:
        """The field at a dotted path, such as `bikes.0.price`. Raises a `FactError` if there is none."""
        if found := field_at(self.case, path):
            return found
        raise FactError(path, f"There is no such fact. Use one of {', '.join(f.name for f in self.facts)}.")

    def outcome_for(self, question: str) -> Outcome | None:
        """The outcome that has this question or this name, whatever its capitals and punctuation."""
        wanted = name_key(question)
        return next((o for o in self.outcomes if wanted in (name_key(o.question), name_key(o.name))), None)

    def has_fact(self, path: str) -> bool:
        """Whether a key or a column with this name is read as a fact."""
        return place_of(self.case, path) is not None

    def holds_values(self, path: str) -> bool:
        """Whether a key or a column with this name is read as a number or a date."""
        place = place_of(self.case, path)
        field = place and field_at(self.case, ".".join(filter(None, place)))
        return field is not None and field.type.kind in ("int", "float", "date")

    @cached_property
    def tree(self) -> Any:
        return parse(self.source)

    def thresholds(self, facts: Facts | None = None) -> dict[str, tuple[Any, ...]]:
        """For each number or date among the facts, the values at which some comparison turns."""

        def one_of_each(type: Type) -> Any:
            if type.kind == "record":
                return {field.name: one_of_each(field.type) for field in type.fields}
            return [one_of_each(type.item)] if type.item else ""

        known, found = self.read_facts(facts or {}), {}
        varied = [
            with_fact(known, p, "") for p, v in flat_facts(known).items() if type(v) in (int, Fraction, date)
        ]
        for trial in (one_of_each(self.case), known, *varied):
            for path, limits in self._decide(Interpreter, trial, presume=False)[2].run.limits.items():
                if self.field(path).type.kind == "date":
                    limits = {
                        date.fromordinal(int(day)) for day in limits if 1 <= day <= date.max.toordinal()
                    }
                found.setdefault(path, set()).update(limits)
        return {path: tuple(sorted(limits)) for path, limits in found.items()}

    def reachable_lines(self) -> frozenset[int]:
        """The lines of the statements that some facts could reach, and any that are in doubt."""
        reached = set()

        class Noting(Interpreter):
            def evaluate(self, node: nodes.Node, names: Any) -> Any:
                if (
                    isinstance(node, nodes.Statement)
                    and reduce(self.both, self.assumptions, True) is not False
                ):
                    reached.add(node.span.line)
                return super().evaluate(node, names)

        evaluation = Evaluation(self.book, self._shortcuts, Noting(), {}, _never)
        for function in self.book.functions.values():
            with suppress(OutOfSteps):
                evaluation.run.conclude(evaluation.run.call, function, [evaluation.case])
        return frozenset(reached)

    def decide(
        self,
        facts: Facts,
        *,
        outcomes: Collection[str] | None = None,
        explain: bool = True,
        skipped: Collection[str] = (),
        order: Sequence[str] = (),
        presume: bool = True,
        should_stop: ShouldStop = None,
    ) -> Decision:
        """Decide one case. An outcome is given only if no value of the unknown facts would change it.

        Args:
            facts: What is known, as nested records or by dotted paths. Text is read by the field's type.
                A fact that is absent or empty is presumed or else unknown, and other keys are ignored.
            outcomes: The names of the outcomes to decide, if not all of them.
            explain: Whether to record how each outcome was reached. It is quicker not to.
            skipped: The dotted paths of facts that the person does not know. They are not presumed, and
                are not asked again.
            order: The facts to ask for first, as from `learn_order`.
            presume: Whether a fact of which nothing is said takes its presumed value.
            should_stop: Is asked often during long work. Once it says True, a `TimeoutError` is raised.

        Raises:
            FactError: If a fact cannot be read as its type, or the facts break a rule across them.
        """
        if not explain:
            return self._decide(Interpreter, facts, outcomes, skipped, order, presume, should_stop)[0]
        trace = self.trace(facts, outcomes, skipped, order, presume, should_stop)
        wording = Wording(self.case, self.flow, trace.evaluation.presumed)
        explanations = {name: self._explanation(trace, name, wording) for name in trace.steps}
        return replace(trace.decision, explanations=explanations)

    def trace(
        self,
        facts: Facts,
        outcomes: Collection[str] | None = None,
        skipped: Collection[str] = (),
        order: Sequence[str] = (),
        presume: bool = True,
        should_stop: ShouldStop = None,
    ) -> Trace:
        """As `decide`, with every step of the evaluation in place of the explanations."""
        decision, results, evaluation = self._decide(
            Tracer, facts, outcomes, skipped, order, presume, should_stop
        )
        assert isinstance(evaluation.run, Tracer)
        keys = {name: call_key(self.book.functions[name], [evaluation.case]) for name in results}
        return Trace(
            decision, {name: evaluation.run.functions[key] for name, key in keys.items()}, results, evaluation
        )

    def outcomes_for(self, facts: Facts) -> dict[str, Any]:
        """Only the outcomes of `decide`."""
        return self._decide(Interpreter, facts, lists_presumed=False)[0].outcomes

    def next_question(
        self,
        facts: Facts,
        skipped: Collection[str] = (),
        order: Sequence[str] = (),
        outcomes: Collection[str] | None = None,
    ) -> Question | None:
        """The best question to ask next, or None if no answer could help. See `decide` for the arguments."""
        decision = self._decide(Interpreter, facts, outcomes, skipped, order, lists_presumed=False)[0]
        return decision.missing[0] if decision.missing else None

    def read_facts(self, facts: Facts) -> dict[str, Any]:
        """The known facts as nested, exact values. Raises a `FactError` for the first that is bad."""
        read, faults = self.sift_facts(facts)
        if faults:
            raise faults[0]
        return read

    def sift_facts(self, facts: Facts) -> tuple[dict[str, Any], list[FactError]]:
        """As `read_facts`, but a bad fact is left unknown, and its error is listed."""
        notes: Notes = []
        return self._read(facts, "", notes) or {}, list(filter(None, notes))

    def unknown_facts(self, facts: Facts) -> list[str]:
        """The dotted path of each fact that is not given, whether or not it matters."""
        evaluation = Evaluation(self.book, self._shortcuts, Interpreter(), self.read_facts(facts), _never)
        return list(evaluation.run.ranks)

    def expression(self, text: str, scope: Mapping[str, Type]) -> nodes.Expression:
        """The typed form of an expression, which may use the policy's functions and make its records."""
        return check_expression(self.book, text, dict(scope))

    def compute(self, text: str, names: Mapping[str, Any] | None = None) -> Any:
        """The exact value of an `expression` over these names. A `PolicyError` says why it has none."""
        values = dict(names or {})
        try:
            return Interpreter().evaluate(self.expression(text, dict.fromkeys(values, ANY)), values)
        except Stop as stop:
            raise PolicyError(stop.reason, place="The expression") from None
        except (OutOfSteps, RecursionError):
            raise PolicyError("It takes too long to compute.", place="The expression") from None

    def with_nodes(self, replacements: Mapping[nodes.Node, nodes.Node]) -> "Policy":
        """A policy that decides as this one would with these nodes replaced. Its text stays the same."""
        rewrite, changed = _Recomputing(replacements).rewrite, copy.copy(self)
        functions = {name: rewrite(function) for name, function in self.book.functions.items()}
        checks, definitions = rewrite(self.book.checks), rewrite(self.book.definitions)
        changed.book = replace(self.book, functions=functions, checks=checks, definitions=definitions)
        changed._shortcuts = Shortcuts()
        return changed

    def __copy__(self) -> "Policy":
        made = object.__new__(type(self))
        made.__dict__ = {name: value for name, value in self.__dict__.items() if name != "flow"}
        return made

    def _decide(
        self,
        interpreter: type[Interpreter],
        facts: Facts,
        outcomes: Collection[str] | None = None,
        skipped: Collection[str] = (),
        order: Sequence[str] = (),
        presume: bool = True,
        should_stop: ShouldStop = None,
        lists_presumed: bool = True,
    ) -> tuple[Decision, dict[str, list[Any]], Evaluation]:
        notes: Notes = []
        record = self._read(facts, "", notes)
        if notes and not isinstance(facts, Mapping):
            raise refusal(facts, 'the facts as a record, such as {"age": 30}')
        for fault in filter(None, notes):
            raise fault

        def start(
            may_presume: Callable[[str], bool], interpreter: type[Interpreter] = Interpreter
        ) -> Evaluation:
            run = interpreter(should_stop)
            return Evaluation(self.book, self._shortcuts, run, record, may_presume if notes else None)

        evaluation = start(lambda path: presume and not is_within(path, skipped), interpreter)
        if self.book.checks and self._fault(evaluation):
            # What a person says outranks a presumption that it contradicts.
            unpresumed = start(_never)
            involved = {
                f for rule in self.book.checks for f in unpresumed.run.facts_of(unpresumed.result(rule))
            }
            kept = {path for path in evaluation.presumed if not any(is_within(f, [path]) for f in involved)}
            evaluation = start(kept.__contains__, interpreter)
            if fault := self._fault(evaluation):
                raise fault
        run, wanted = evaluation.run, self.outcomes if outcomes is None else self._named(outcomes)
        results, values, why_open, needed = {}, {}, {}, set()
        for outcome in wanted:
            found = results[outcome.name] = evaluation.results(outcome)
            if not outcome.each and type(found[0]) is bool:
                values[outcome.name] = found[0]
                continue
            reasons = [self.why_open(evaluation, result) for result in found]
            given = [None if why else plain_value(result) for result, why in zip(found, reasons, strict=True)]
            values[outcome.name] = (
                given if outcome.each and type(evaluation.case[outcome.each]) is tuple else given[0]
            )
            for result, why in zip(found, reasons, strict=True):
                if why:
                    why_open.setdefault(outcome.name, why)
                    needed |= deciding_facts(run, result, skipped)
        missing = questions_for(self.case, needed, run, order) if needed else ()
        presumptions = (
            self._presumptions(start(_never), wanted, evaluation)
            if evaluation.presumed and lists_presumed
            else ()
        )
        return Decision(values, why_open, missing, {}, self.digest, presumptions), results, evaluation

    def _presumptions(
        self, unpresumed: Evaluation, outcomes: Sequence[Outcome], presuming: Evaluation
    ) -> tuple[Question, ...]:
        """The presumed facts on which an outcome would turn, if none of them were presumed."""
        results = (result for outcome in outcomes for result in unpresumed.results(outcome))
        facts = {fact for result in results for fact in deciding_facts(unpresumed.run, result)}
        paths = {
            ".".join(steps[:end])
            for fact in facts
            for steps in [fact.split(".")]
            for end in range(len(steps) + 1)
        }
        return tuple(question_for(self.case, path) for path in presuming.presumed if path in paths)

    def _fault(self, evaluation: Evaluation) -> FactError | None:
        stops = (stop for rule in self.book.checks if type(stop := evaluation.result(rule)) is Stop)
        return next((FactError("", stop.reason) for stop in stops if stop.kind == "invalid"), None)

    def why_open(self, evaluation: Evaluation, result: Any) -> Open | None:
        """Why one of an evaluation's results is no value, if it is none."""
        if type(result) is not Stop and not evaluation.run.facts_of(result):
            return None
        stop, *others = leaves(result)
        if any(type(value) is not Stop for value in (stop, *others)):
            return _MISSING
        if stop.kind == "invalid" and not others:
            raise FactError("", stop.reason)
        file, line = self.place(stop.line or 1)
        place = f"{file}, line {line}" if file else f"Line {line}"
        return Open("undecided" if stop.kind == "undecided" else "error", stop.reason, stop.line, place)

    def grounds(self, trace: Trace, name: str, member: int | None = None) -> list[Ground]:
        """What an outcome rests on, or where it needs more facts."""
        run, step, type = trace.evaluation.run, trace.steps[name], self._named([name])[0].type
        results = trace.results[name] if member is None else [trace.results[name][member]]
        if unknown := [result for result in results if self.why_open(trace.evaluation, result) is _MISSING]:
            return Grounds(self.rules).of_gaps(
                step, run, {f for r in unknown for f in deciding_facts(run, r)}
            )
        return Grounds(self.rules).of_value(step, (type.item or type).unit, member)

    def _explanation(self, trace: Trace, name: str, wording: Wording) -> Explanation:
        grounds, steps = self.grounds(trace, name), list(trace.steps[name].walk())
        found = [(ground, wording.sentence(ground)) for ground in grounds if _is_condition(ground)]
        conditions = {
            said: self._condition(ground.step, said) for ground, said in found[:_MOST_SHOWN] if said
        }
        named = (step.node.definition if isinstance(step.node, nodes.Global) else step.node for step in steps)
        lines = tuple(dict.fromkeys(node.span.line for node in named))
        # A reading that was passed through may have changed the outcome, though nothing was found there.
        readings = (
            c for line in lines if line in self.rules for c in self.rules[line].comments if c.kind != "quote"
        )
        why = trace.decision.open.get(name)
        sources = [c for ground in grounds for c in ground.rule.comments] + ([] if why else list(readings))
        values = {(v.name, v.line, repr(v.value)): v for step in steps for v in self._values(step)}
        return Explanation(
            tuple(dict.fromkeys(sources)),
            lines,
            why.line if why else _returning_line(trace.steps[name]),
            tuple(values.values())[-_MOST_SHOWN:],
            tuple(conditions.values()),
        )

    def _condition(self, step: Step, sentence: str) -> Condition:
        line = step.node.span.line
        parts = [part for part in step.parts if not isinstance(part.node, nodes.Constant)]
        facts = [part for part, _ in zip(step.walk(), range(50), strict=False) if part.path]
        shown = {
            part.path or self.code(part.node): part.value for part in (*parts, *facts) if can_show(part.value)
        }
        values = tuple(Value(name, plain_value(value), line) for name, value in shown.items())
        return Condition(line, self.code(step.node), bool(step.value), values, sentence)

    def _values(self, step: Step) -> list[Value]:
        match step.node:
            case nodes.Assign(targets=[str(name), *_]) if step.parts and can_show(step.parts[0].value):
                return [Value(name, plain_value(step.parts[0].value), step.node.span.line)]
            case nodes.Call() if can_show(step.value):
                return [Value(self.code(step.node), plain_value(step.value), step.node.span.line)]
        return []

    def _named(self, names: Collection[str]) -> Sequence[Outcome]:
        known = [outcome.name for outcome in self.outcomes]
        for name in set(names).difference(known):
            raise InputError(f"{self.name} has no outcome {name!r}. Choose from {', '.join(known)}.")
        return [outcome for outcome in self.outcomes if outcome.name in names]


def load_policy(path: str | Path) -> Policy:
    """Read and check a policy file, or a folder of them that makes a rule book.

    Args:
        path: A file in the policy language, saved as UTF-8, or a folder that has `facts.policy`.

    Raises:
        InputError: If a file cannot be read.
        PolicyError: If one has a mistake.

    Example:
        >>> load_policy("examples/relocation/relocation.policy").decide({"contract": "agency"}).outcomes
        {'eligible': False, 'allowance': 0}
    """
    return Policy(read_source(Path(path).expanduser()), str(path))


class _Recomputing(nodes.Rewriter):
    def changed(self, node: nodes.Node) -> nodes.Node:
        if not isinstance(node, nodes.Definition):
            return node
        try:
            return replace(node, value=Interpreter().evaluate(node.expression, {}))
        except (Stop, OutOfSteps):
            raise PolicyError(f"`{node.name}` would have no value.", node.span.line) from None


def _never(path: str) -> bool:
    return False


def _is_condition(ground: Ground) -> bool:
    is_test = ground.kind == "test" or (ground.kind == "fact" and type(ground.step.value) is bool)
    return is_test and not ground.setting.is_detail


def _returning_line(function: Step) -> int | None:
    """The last `return` that was run, or that of the helper whose result it only hands on."""
    step = function
    while step.parts and isinstance(step.node, nodes.Function | nodes.If):
        step = step.parts[-1]
    if not isinstance(step.node, nodes.Return):
        return None
    is_handed_on = isinstance(step.node.value, nodes.Call) and step.parts[0].parts
    return (is_handed_on and _returning_line(step.parts[0].parts[-1])) or step.node.span.line
