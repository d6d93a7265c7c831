"""Find where a policy's code may have lost a fact or a rule, by holding it against its sentences."""

import re
from dataclasses import replace

from ..tasks.listing import PART_HEADINGS
from .english import NEGATING_WORDS, content_stems, identifier_words, roots_of
from .policy_code import DOUBT, Assignment, PolicyCode, is_quantity
from .terms import FALSE, TRUE, CodeTerm

_NO_SENTENCE = ("", *PART_HEADINGS.values())
_OBLIGING_WORDS = frozenset({"must", "need", "needs", "required"})
_REQUIRING_WORDS = _OBLIGING_WORDS | {"minimum", "maximum"}
# In a name such as `must_pay` or `not_allowed`, these make True the unwelcome answer.
_REVERSING_WORDS = NEGATING_WORDS | _OBLIGING_WORDS
_RESTRICTING_WORDS = _REVERSING_WORDS | {"only"}
_EXCEPTING_WORDS = frozenset({"also", "always", "even", "except", "exempt", "regardless", "still", "unless"})
_RULE_WORDS = _RESTRICTING_WORDS | _EXCEPTING_WORDS | {"if", "may", "can", "get", "qualify", "eligible"}


def _topic(text: str) -> frozenset[str]:
    return roots_of(content_stems(identifier_words(text)))


class Gaps:
    """A topic is the set of word roots in a name or a sentence."""

    def __init__(self, policy: PolicyCode) -> None:
        self._policy = policy
        self._listing = listing = policy.listing
        self._topics = {name: _topic(spelling) for name, spelling in policy.spellings.items()}
        self._said = list(map(_topic, listing.sentences))
        self._unused_facts = [name for name in policy.facts if name not in policy.read]
        self._unused_rules = [name for name in policy.rules if name not in policy.read | policy.asked]
        groups = (*policy.facts.values(), *policy.rules.values(), policy.unfinished)
        self._coded = {block for group in groups for assignment in group for block in assignment.blocks}
        self._coded |= {line.block for line in listing.lines if line.tokens[-2:] == ("=", "None")}
        said = (at for at, words in enumerate(listing.sentences) if words not in _NO_SENTENCE)
        self._uncoded = [block for block in said if block not in self._coded]

    def may_be_stated(self, name: str) -> bool:
        """Whether the user may have given this fact although the code does not set it."""
        topic, unused = self._topics[name], [self._topics[other] for other in self._unused_facts]
        if name in self._policy.rules:  # The rules work it out, so only a fact in much the same words counts.
            uncoded = [self._said[block] for block in self._uncoded if self._listing.states_facts(block)]
            return any(topic <= other for other in unused + uncoded)
        if name in self._policy.declared:  # The translator looked for it and set it to None.
            return any(topic & other for other in unused)
        told = {block for block, part in enumerate(self._listing.parts) if part in ("scenario", "history")}
        return (
            bool(unused or told.intersection(self._uncoded))
            or any(topic <= self._said[block] for block in told)
            or any(topic & self._topics[other] for other in self._unused_rules)
        )

    def is_unclear(self, name: str) -> bool:
        """Whether the code's value for a name is probably not what the text says.

        Models turn "you must be a member" into `is_member = True`, which says nothing about the user. They
        also drop quotes, as in `status = retired`, and join a number to its unit, as in `30_days`.
        """
        rules = self._policy.rules.get(name)
        if not rules or name in self._policy.asked:
            return not rules and name[:1].isdigit()
        if self._listing.states_facts(min(rules[0].blocks)):
            return any(self.may_be_text(rule.value) for rule in rules)
        is_bare = all(not rule.guards and rule.value in (TRUE, FALSE) for rule in rules)
        return is_bare and self._listing.parts[min(rules[0].blocks)] == "document"

    def may_be_text(self, term: CodeTerm) -> bool:
        """Whether this is a name that nothing sets, such as `retired` in `status == retired`."""
        policy, name = self._policy, self._policy.resolve(term.text)
        return term.operator == "name" and not any(
            name in names for names in (policy.facts, policy.rules, policy.declared)
        )

    def has_joint_requirements(self, name: str) -> bool:
        """Whether each rule for a name is worded like "You must be 18", so that all have to hold."""
        for rule in self._policy.rules[name]:
            words = identifier_words(self._listing.sentences[min(rule.blocks)])
            is_option = words[:1] == ("or",) or {"if", "alternatively", "instead"}.intersection(words)
            if is_option or is_quantity(rule.value) or _REQUIRING_WORDS.isdisjoint(words):
                return False
        return not self._is_reversed(name)

    def lost_rules(self) -> list[Assignment]:
        """Rules that may change the answer although no code of theirs sets its name.

        They are branches with no body, conclusions under a similar name (`cannot_borrow` beside
        `may_borrow`), and rules of the document that got no code.
        """
        subject = self._topics[self._policy.subject]
        similar = [
            replace(rule, value=DOUBT)
            for name in self._unused_rules
            if (topic := self._topics[name]) and (topic <= subject or subject <= topic)
            for rule in self._policy.rules[name]
            if not is_quantity(rule.value) and (topic == subject or not rule.is_constant)
        ]
        stray_facts = self._stray_facts()
        uncoded = [
            Assignment("", value, (DOUBT,), 0, frozenset({block}))
            for block in self._uncoded
            if not self._listing.states_facts(block) and (value := self._possible_effect(block, stray_facts))
        ]
        return [*self._policy.unfinished, *similar, *uncoded]

    def _stray_facts(self) -> list[Assignment]:
        """The facts, other than false ones, that no code reads and no translated rule mentions."""
        translated = [self._said[block] for block in self._coded if not self._listing.states_facts(block)]
        return [
            fact
            for name in self._unused_facts
            if (fact := self._policy.facts[name][-1]).value != FALSE
            if self._topics[name] and not any(self._topics[name] <= topic for topic in translated)
        ]

    def _possible_effect(self, block: int, stray_facts: list[Assignment]) -> CodeTerm | None:
        """The answer that a sentence with no code might give. None for a heading or for boilerplate."""
        sentence, topic, subject = self._listing.sentences[block], self._said[block], self._policy.subject
        words = set(identifier_words(sentence))
        if not (sentence.removesuffix("</p>").endswith(".") and words & _RULE_WORDS):
            return None
        has_threshold = bool(re.search(r"\d", sentence))  # A rule about an amount would have one.
        for fact in stray_facts:
            if self._topics[fact.name] <= topic and (has_threshold or not fact.value.text[:1].isdigit()):
                return DOUBT
        is_on_subject = self._topics[subject] and self._topics[subject] <= topic
        if not (is_on_subject and words & (_EXCEPTING_WORDS | _RESTRICTING_WORDS)):
            return None
        # "Nobody may hire in a storm" can only turn a yes into a no, unless the question is `must_pay`.
        cuts_both_ways = words & _EXCEPTING_WORDS or self._policy.asks_opposite or self._is_reversed(subject)
        return DOUBT if cuts_both_ways else FALSE

    def _is_reversed(self, name: str) -> bool:
        return not _REVERSING_WORDS.isdisjoint(identifier_words(self._policy.spellings[name]))
