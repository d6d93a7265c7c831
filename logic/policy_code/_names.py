"""What each name of a loose policy stands for, and where the translation may have lost something."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cached_property

from ...tasks import PART_HEADINGS
from .._listing import QUESTION_NAME
from ._parse import ParsedPolicy, PolicyClause, policy_key
from ._terms import doubtful_term

_AUXILIARY_WORDS = frozenset({"is", "are", "am", "was", "has", "have", "had", "does", "can", "may", "must"})
_FILLER_WORDS = _AUXILIARY_WORDS | {"a", "an", "the", "of", "to", "for", "be"}
_NEGATING_WORDS = frozenset({"no", "not", "cannot", "never"})


def _policy_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def _policy_topic(text: str) -> frozenset[str]:
    """The words that carry meaning, cut short so that `borrow` and `borrowing` are one."""
    words = set(_policy_words(text)) - _FILLER_WORDS - _NEGATING_WORDS
    return frozenset(word.removesuffix("s")[:5] for word in words)


class PolicyNames:
    """The facts and rules of each name. `asked` is the question variable and the name that it is bound to."""

    def __init__(self, policy: ParsedPolicy) -> None:
        self.policy = policy
        self.aliases = self._other_spellings()
        self.read = {self.aliases.get(name, name) for name in policy.read}
        clauses = [clause for clause in policy.clauses if clause.name != QUESTION_NAME]
        bindings = [clause for clause in policy.clauses if clause.name == QUESTION_NAME]
        # Small models bind the question under other sentences too. The last binding is the real one.
        bindings = bindings[-1:] if bindings and not bindings[-1].guards else bindings
        self.subject = self.resolve(policy.question)
        if len(bindings) == 1 and not bindings[0].guards:
            value = bindings[0].value
            value = value.operands[0] if value.operator == "not" else value
            self.subject = self.resolve(value.value) if value.operator == "name" else self.subject
        self.asked = {policy.question, self.subject}
        self.facts: dict[str, list[PolicyClause]] = defaultdict(list)
        self.rules: dict[str, list[PolicyClause]] = defaultdict(list)
        for clause in clauses + bindings:
            # A "fact" that sets the very name asked about begs the question.
            if not (clause.is_fact and clause.name in self.asked):
                (self.facts if clause.is_fact else self.rules)[clause.name].append(clause)

    def resolve(self, name: str) -> str:
        key = policy_key(name)
        return self.aliases.get(key, key)

    def may_be_stated(self, name: str) -> bool:
        """Whether the user may have given this fact although the code does not set it."""
        topic = self._topics[name]
        if name in self.policy.declared:  # The translator itself found it missing.
            return any(topic & self._topics[stray] for stray in self._stray_facts)
        return (
            bool(self._stray_facts)
            or any(self.policy.listing.parts[block] in ("scenario", "history") for block in self._uncoded)
            or any(topic <= sentence for sentence in self._fact_topics)
            or any(topic & self._topics[stray] for stray in self._stray_conclusions if stray != name)
        )

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        rules = (clause for clauses in self.rules.values() for clause in clauses if clause.reads)
        terms = (term for clause in rules for root in (*clause.guards, clause.value) for term in root.walk())
        return frozenset(t.value for t in terms if t.operator == "constant" and isinstance(t.value, str))

    @cached_property
    def lost_rules(self) -> list[PolicyClause]:
        """Rules that may bear on the question without setting its name, each with a doubtful value.

        They are branches with no body, conclusions under a kindred name (`cannot_borrow` beside
        `may_borrow`), and sentences with no code that speak of the question or of an unused fact.
        """
        subject, listing = self._topics[self.subject], self.policy.listing
        kindred = [
            clause
            for name in self._stray_conclusions
            if (topic := self._topics[name]) and (topic <= subject or subject <= topic)
            for clause in self.rules[name]
            if isinstance(clause.value.value, bool) or clause.value.operator in ("and", "or", "not", "name")
        ]
        topics = {topic for topic in (subject, *map(self._topics.get, self._stray_facts)) if topic}
        sentences = [
            PolicyClause("", doubtful_term(), (), 0, frozenset({block}))
            for block in self._uncoded
            if not listing.states_facts(block)
            and listing.sentences[block]
            .removesuffix("</p>")
            .endswith(".")  # Not a title or a list's opening.
            and any(map(_policy_topic(listing.sentences[block]).issuperset, topics))
        ]
        return [*self.policy.unfinished, *(replace(c, value=doubtful_term()) for c in kindred), *sentences]

    @cached_property
    def _topics(self) -> dict[str, frozenset[str]]:
        return {name: _policy_topic(spelling) for name, spelling in self.policy.spellings.items()}

    @cached_property
    def _stray_facts(self) -> list[str]:
        return [name for name in self.facts if name not in self.read]

    @cached_property
    def _stray_conclusions(self) -> list[str]:
        return [name for name in self.rules if name not in self.read and name not in self.asked]

    @cached_property
    def _fact_topics(self) -> list[frozenset[str]]:
        listing = self.policy.listing
        told = zip(listing.sentences, listing.parts, strict=True)
        return [_policy_topic(sentence) for sentence, part in told if part in ("scenario", "history")]

    @cached_property
    def _uncoded(self) -> list[int]:
        """The sentences that gave no usable code."""
        listing = self.policy.listing
        kept = [clause for group in (*self.facts.values(), *self.rules.values()) for clause in group]
        coded = {block for clause in (*kept, *self.policy.unfinished) for block in clause.blocks}
        coded |= {line.block for line in listing.lines if line.tokens[-2:] == ("=", "None")}
        return [
            block
            for block, sentence in enumerate(listing.sentences)
            if block not in coded and sentence not in ("", *PART_HEADINGS.values())
        ]

    def _other_spellings(self) -> dict[str, str]:
        """Pair a name that is read but never set with the one set name that differs only in filler words."""
        policy = self.policy

        def shape(name: str) -> tuple[tuple[str, ...], frozenset[str]]:
            words = _policy_words(policy.spellings[name])
            stems = tuple(word.removesuffix("s") for word in words if word not in _FILLER_WORDS)
            return stems, _AUXILIARY_WORDS.intersection(words)

        assigned = {clause.name for clause in policy.clauses}
        by_stems = defaultdict(list)
        for name in assigned:
            stems, verbs = shape(name)
            by_stems[stems].append((name, verbs))
        aliases = {}
        for name in (policy.read | {policy.question}) - assigned:
            stems, verbs = shape(name)
            if stems and len(by_stems[stems]) == 1:
                other, other_verbs = by_stems[stems][0]
                # `is_child` is not `has_child`, but `can_vote` is `may_vote`.
                if (
                    not verbs
                    or not other_verbs
                    or verbs == other_verbs
                    or verbs | other_verbs == {"can", "may"}
                ):
                    aliases[name] = other
        return aliases
