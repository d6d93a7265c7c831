"""A checked policy, ready to decide cases."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..support import InputError
from . import nodes
from .cells import FactError, name_key, refusal
from .checking.book import check, check_expression
from .deciding import CaseRun, Facts, ShouldStop, Terms, decide_case, quick_outcomes
from .decision import Decision, Question, Verdict
from .evaluation.interpreter import Interpreter
from .evaluation.values import OutOfSteps, Stop
from .facts import Notes, field_at, reader_for
from .language import ENGLISH, Language
from .reasons import explanations_of, verdicts_of
from .source import Comment, PolicyError, Source, read_source
from .types import ANY, Field, Outcome, Type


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
        self.book, self.name = check(Source(source), name), name
        self.source, self.digest, self.case = self.book.source.text, self.book.source.digest, self.book.case
        self.outcomes: tuple[Outcome, ...] = self.book.outcomes
        self.facts: tuple[Field, ...] = self.case.fields
        self._reader = reader_for(self.case)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.source, self.name)

    def __repr__(self) -> str:
        return f"<Policy {self.digest[:12]}: {', '.join(outcome.name for outcome in self.outcomes)}>"

    @property
    def files(self) -> dict[str, str]:
        """The text of each file by its name. A policy of one file has the name ""."""
        return {file.name: file.text for file in self.book.source.files}

    @property
    def constants(self) -> dict[str, Any]:
        """The value of each constant and table."""
        return {node.name: node.value for node in self.book.definitions if isinstance(node, nodes.Definition)}

    @property
    def comments(self) -> tuple[Comment, ...]:
        """The quotations, assumptions and fitted changes, in the order of the file."""
        return self.book.comments

    def place(self, line: int) -> tuple[str, int]:
        """The file that a line of `source` is in, and its number there."""
        return self.book.source.place(line)

    def code(self, node: nodes.Node) -> str:
        return self.book.source.code(node.span)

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
        return field_at(self.case, path) is not None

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
        wanted = self._outcomes_named(outcomes)
        terms = Terms(self.book, wanted, explain, skipped, order, presume, should_stop)
        record, is_whole = self._read(facts)
        if is_whole and not explain and (values := quick_outcomes(record, terms)):
            return Decision(values, {}, (), {}, self.digest)
        case = decide_case(record, terms)
        explanations = explanations_of(case) if explain else {}
        return replace(case.decision, explanations=explanations, presumptions=case.presumptions())

    def trace(
        self, facts: Facts, outcomes: Collection[str] | None = None, is_traced: bool = True, **more: Any
    ) -> CaseRun:
        """The work behind a decision. `more` has any of the other `Terms`."""
        terms = Terms(self.book, self._outcomes_named(outcomes), is_traced, **more)
        return decide_case(self.read_facts(facts), terms)

    def outcomes_for(self, facts: Facts) -> dict[str, Any]:
        """Only the outcomes of `decide`."""
        (record, is_whole), terms = self._read(facts), Terms(self.book, self.outcomes)
        return (is_whole and quick_outcomes(record, terms)) or decide_case(record, terms).decision.outcomes

    def next_question(
        self,
        facts: Facts,
        skipped: Collection[str] = (),
        order: Sequence[str] = (),
        outcomes: Collection[str] | None = None,
    ) -> Question | None:
        """The best question to ask next, or None if no answer could help. See `decide` for the arguments."""
        case = self.trace(facts, outcomes, is_traced=False, skipped=skipped, order=order)
        return next(iter(case.decision.missing), None)

    def read_facts(self, facts: Facts) -> dict[str, Any]:
        """The known facts as nested, exact values. Raises a `FactError` for the first that is bad."""
        return self._read(facts)[0]

    def sift_facts(self, facts: Facts) -> tuple[dict[str, Any], list[FactError]]:
        """As `read_facts`, but a bad fact is left unknown, and its error is listed."""
        notes: Notes = []
        return self._reader(facts, "", notes) or {}, list(filter(None, notes))

    def filled(self, facts: Facts, presume: bool = True) -> CaseRun:
        """The case with a presumed or an unknown value in each gap. Nothing is decided or checked."""
        return CaseRun(self.read_facts(facts), Terms(self.book, self.outcomes), lambda path: presume)

    def unknown_facts(self, facts: Facts) -> list[str]:
        """The dotted path of each fact that is not given, whether or not it matters."""
        return list(self.filled(facts, presume=False).run.ranks)

    def expression(self, text: str, scope: Mapping[str, Type]) -> nodes.Expression:
        """The typed form of an expression, which may use the policy's functions and make its records."""
        return check_expression(self.book, text, dict(scope))

    def compute(self, text: str, names: Mapping[str, Any] | None = None) -> Any:
        """The exact value of an `expression` over these names. A `PolicyError` says why it has none."""
        values = dict(names or {})
        try:
            return Interpreter().evaluate(self.expression(text, dict.fromkeys(values, ANY)), values)
        except (Stop, OutOfSteps, RecursionError) as stop:
            raise PolicyError(getattr(stop, "reason", OutOfSteps.reason), place="The expression") from None

    def with_nodes(self, replacements: Mapping[nodes.Node, nodes.Node]) -> "Policy":
        """A policy that decides as this one would with these nodes replaced. Its text stays the same."""
        changed = object.__new__(Policy)  # A copy would check the text again.
        changed.__dict__ = self.__dict__ | {"book": self.book.with_nodes(replacements)}
        return changed

    def _read(self, facts: Facts) -> tuple[dict[str, Any], bool]:
        """The facts as read, and whether all of them are given."""
        notes: Notes = []
        record = self._reader(facts, "", notes)
        if notes and not isinstance(facts, Mapping):
            raise refusal(facts, 'the facts as a record, such as {"age": 30}')
        for fault in filter(None, notes):
            raise fault
        return record, not notes

    def _outcomes_named(self, names: Collection[str] | None) -> Sequence[Outcome]:
        if names is None:
            return self.outcomes
        if unknown := set(names).difference(known := self.book.functions):
            raise InputError(f"{self.name} has no outcome {min(unknown)!r}. Choose from {', '.join(known)}.")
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


def verdicts_for(
    policy: Policy,
    facts: Facts,
    outcomes: Collection[str] | None = None,
    *,
    skipped: Collection[str] = (),
    presume: bool = True,
    language: Language | None = None,
    names: Mapping[str, str] | None = None,
    should_stop: ShouldStop = None,
) -> tuple[Verdict, ...]:
    """Decide a case, and put each outcome in words for the person whose case it is.

    Args:
        policy: The policy that decides.
        facts: What is known. This, `outcomes`, `skipped`, `presume` and `should_stop` are as for
            `Policy.decide`.
        language: The language to speak, if not English.
        names: What to call the people in a list, as in `{"members.1": "Ana"}`.

    Example:
        >>> policy = load_policy("examples/relocation/relocation.policy")
        >>> (verdict,) = verdicts_for(policy, {"distance_km": 45}, ["eligible"])
        >>> verdict.answer, verdict.reasons[0].found
        ('No', ('Distance is 45 km, which is less than 80 km.',))
    """
    case = policy.trace(facts, outcomes, skipped=skipped, presume=presume, should_stop=should_stop)
    return tuple(verdicts_of(case, language or ENGLISH, names or {}))
