"""Sort a policy's assignments into facts and rules, and find where the translation may have lost one."""

import re
from collections import defaultdict
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

from ...tasks.listing import PART_HEADINGS
from .._listing import QUESTION_NAME
from ._parse import ParsedPolicy, PolicyClause, policy_key
from ._terms import PolicyTerm, constant_term, doubtful_term

_AUXILIARY_WORDS = frozenset({"is", "are", "am", "was", "has", "have", "had", "does", "can", "may", "must"})
_FILLER_WORDS = _AUXILIARY_WORDS | {"a", "an", "the", "of", "to", "for", "be"}
_NEGATING_WORDS = frozenset({"no", "not", "cannot", "never"})
_OBLIGING_WORDS = frozenset({"must", "need", "needs", "required"})
_REQUIRING_WORDS = _OBLIGING_WORDS | {"minimum", "maximum"}
# In a name such as `must_pay` or `not_allowed`, these make True the unwelcome answer.
_REVERSING_WORDS = _NEGATING_WORDS | _OBLIGING_WORDS
_RESTRICTING_WORDS = _REVERSING_WORDS | {"nobody", "only"}
_EXCEPTING_WORDS = frozenset({"also", "always", "even", "except", "exempt", "regardless", "still", "unless"})
_RULE_WORDS = _RESTRICTING_WORDS | _EXCEPTING_WORDS | {"if", "may", "can", "get", "qualify", "eligible"}
_SHORT_DECIMAL = re.compile(r"(?<![\w.$£€])\d{1,4}\.\d\d?(?![\w.])")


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
        self._asks_opposite = any(clause.value.operator == "not" for clause in bindings)
        if len(bindings) == 1 and not bindings[0].guards:
            value = bindings[0].value
            value = value.operands[0] if value.operator == "not" else value
            self.subject = self.resolve(value.value) if value.operator == "name" else self.subject
        self.asked = {policy.question, self.subject}
        self.facts: dict[str, list[PolicyClause]] = defaultdict(list)
        self.rules: dict[str, list[PolicyClause]] = defaultdict(list)
        for clause in clauses + bindings:
            # A "fact" that sets the name asked about is the translator's own answer, so it is ignored.
            if not (clause.is_fact and clause.name in self.asked):
                (self.facts if clause.is_fact else self.rules)[clause.name].append(clause)

    def resolve(self, name: str) -> str:
        key = policy_key(name)
        return self.aliases.get(key, key)

    def may_be_stated(self, name: str) -> bool:
        """Whether the user may have given this fact although the code does not set it."""
        topic = self._topics[name]
        if self.rules.get(name):  # The rules work it out, so only a fact in much the same words counts.
            return any(topic <= self._topics[other] for other in self._unused_facts) or any(
                topic <= _policy_topic(self.policy.listing.sentences[block])
                for block in self._uncoded
                if self.policy.listing.states_facts(block)
            )
        if name in self.policy.declared:  # The translator looked for it and set it to None.
            return any(topic & self._topics[other] for other in self._unused_facts)
        return (
            bool(self._unused_facts)
            or any(self.policy.listing.parts[block] in ("scenario", "history") for block in self._uncoded)
            or any(topic <= sentence for sentence in self._fact_topics)
            or any(topic & self._topics[other] for other in self._unused_conclusions if other != name)
        )

    def is_unclear(self, name: str) -> bool:
        """Whether the code's value for a name is probably not what the text says.

        Models turn "you must be a member" into `is_member = True`, which says nothing about the user. They
        also drop quotes, as in `status = retired`, and join a number to its unit, as in `30_days`.
        """
        rules, listing = self.rules.get(name, []), self.policy.listing
        if not rules or name in self.asked:
            return not rules and name[:1].isdigit()
        if listing.states_facts(min(rules[0].blocks)):
            return any(self.may_be_text(rule.value) for rule in rules)
        is_bare = all(rule.is_constant and isinstance(rule.value.value, bool) for rule in rules)
        return is_bare and listing.parts[min(rules[0].blocks)] == "document"

    def has_joint_requirements(self, name: str) -> bool:
        """Whether each rule for a name is worded like "You must be 18", so that all have to hold."""
        rules, sentences = self.rules.get(name, []), self.policy.listing.sentences
        wordings = [_policy_words(sentences[min(rule.blocks)]) for rule in rules]
        return (
            not _REVERSING_WORDS.intersection(_policy_words(self.policy.spellings[name]))
            and not any(rule.value.is_quantity for rule in rules)
            and all(
                _REQUIRING_WORDS.intersection(words)
                and not {"if", "alternatively", "instead"} & {*words}
                and words[0] != "or"
                for words in wordings
            )
        )

    def may_be_text(self, term: PolicyTerm) -> bool:
        """Whether this is a name that nothing sets, such as `retired` in `status == retired`."""
        name = self.resolve(term.value) if term.operator == "name" else ""
        return bool(name) and not (
            self.facts.get(name) or self.rules.get(name) or name in self.policy.declared
        )

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        """The texts that the rules mention."""
        rules = (clause for clauses in self.rules.values() for clause in clauses if clause.reads)
        terms = (term for clause in rules for root in (*clause.guards, clause.value) for term in root.walk())
        return frozenset(t.value for t in terms if t.operator == "constant" and isinstance(t.value, str))

    @cached_property
    def decimals(self) -> dict[Fraction, set[str]]:
        """How the code spells each number that has one or two decimal places, and no currency sign."""
        spellings = defaultdict(set)
        for line in self.policy.listing.lines:
            for written in _SHORT_DECIMAL.findall(line.text):
                spellings[Fraction(written)].add(written)
        return dict(spellings)

    @cached_property
    def lost_rules(self) -> list[PolicyClause]:
        """Rules that may change the answer although no code of theirs sets its name.

        They are branches with no body, conclusions under a similar name (`cannot_borrow` beside
        `may_borrow`), and rules of the document that got no code.
        """
        subject, listing = self._topics[self.subject], self.policy.listing
        similar = [
            replace(clause, value=doubtful_term())
            for name in self._unused_conclusions
            if (topic := self._topics[name]) and (topic <= subject or subject <= topic)
            for clause in self.rules[name]
            if not clause.value.is_quantity and (topic == subject or not clause.is_constant)
        ]
        sentences = [
            PolicyClause("", value, (doubtful_term(),), 0, frozenset({block}))
            for block in self._uncoded
            if not listing.states_facts(block) and (value := self._possible_effect(listing.sentences[block]))
        ]
        return [*self.policy.unfinished, *similar, *sentences]

    def _possible_effect(self, sentence: str) -> PolicyTerm | None:
        """The answer that a sentence with no code might give. None for a heading or for boilerplate."""
        words, topic = set(_policy_words(sentence)), _policy_topic(sentence)
        if not (sentence.removesuffix("</p>").endswith(".") and words & _RULE_WORDS):
            return None
        for fact in self._facts_without_a_rule:
            # A rule about an amount would name a threshold.
            is_amount = type(self.facts[fact][-1].value.value) in (int, Fraction)
            if self._topics[fact] <= topic and (not is_amount or re.search(r"\d", sentence)):
                return doubtful_term()
        if not (self._topics[self.subject] and self._topics[self.subject] <= topic):
            return None
        if words & _EXCEPTING_WORDS:
            return doubtful_term()
        if not words & _RESTRICTING_WORDS:
            return None
        # "Nobody may hire in a storm" can only turn a yes into a no, unless the question is `must_pay`.
        asked = set(_policy_words(self.policy.spellings[self.subject]))
        is_reversed = self._asks_opposite or asked & _REVERSING_WORDS
        return doubtful_term() if is_reversed else constant_term(False)

    @cached_property
    def _facts_without_a_rule(self) -> list[str]:
        """The facts, other than false ones, that no code reads and no translated rule mentions."""
        sentences = self.policy.listing.sentences
        blocks = {block for clauses in self.rules.values() for clause in clauses for block in clause.blocks}
        translated = [_policy_topic(sentences[b]) for b in blocks if not self.policy.listing.states_facts(b)]
        return [
            name
            for name in self._unused_facts
            if self.facts[name][-1].value.value is not False
            and self._topics[name]
            and not any(self._topics[name] <= sentence for sentence in translated)
        ]

    @cached_property
    def _topics(self) -> dict[str, frozenset[str]]:
        return {name: _policy_topic(spelling) for name, spelling in self.policy.spellings.items()}

    @cached_property
    def _unused_facts(self) -> list[str]:
        return [name for name in self.facts if name not in self.read]

    @cached_property
    def _unused_conclusions(self) -> list[str]:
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
