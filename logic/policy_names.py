"""Sort a policy's assignments into facts and rules, put them in order, and find where one may be lost."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

from ..tasks.listing import PART_HEADINGS
from .english import NEGATING_WORDS, content_stems, identifier_words, roots_of
from .listing import QUESTION_NAME
from .policy_syntax import Assignment, CodeTerm, PolicyCode, constant, doubtful, name_key

_AUXILIARY_WORDS = frozenset({"is", "are", "am", "was", "has", "have", "had", "does", "can", "may", "must"})
_FILLER_WORDS = _AUXILIARY_WORDS | {"a", "an", "the", "of", "to", "for", "be"}
_OBLIGING_WORDS = frozenset({"must", "need", "needs", "required"})
_REQUIRING_WORDS = _OBLIGING_WORDS | {"minimum", "maximum"}
# In a name such as `must_pay` or `not_allowed`, these make True the unwelcome answer.
_REVERSING_WORDS = NEGATING_WORDS | _OBLIGING_WORDS
_RESTRICTING_WORDS = _REVERSING_WORDS | {"only"}
_EXCEPTING_WORDS = frozenset({"also", "always", "even", "except", "exempt", "regardless", "still", "unless"})
_RULE_WORDS = _RESTRICTING_WORDS | _EXCEPTING_WORDS | {"if", "may", "can", "get", "qualify", "eligible"}


def _topic(text: str) -> frozenset[str]:
    return roots_of(content_stems(identifier_words(text)))


class Names:
    """The facts and rules of each name. `asked` is the question variable and the name that it is bound to."""

    def __init__(self, policy: PolicyCode) -> None:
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
        self.facts: dict[str, list[Assignment]] = defaultdict(list)
        self.rules: dict[str, list[Assignment]] = defaultdict(list)
        for clause in clauses + bindings:
            # A "fact" that sets the name asked about is the translator's own answer, so it is ignored.
            if not (clause.is_fact and clause.name in self.asked):
                (self.facts if clause.is_fact else self.rules)[clause.name].append(clause)
        self._topics = {name: _topic(spelling) for name, spelling in policy.spellings.items()}
        self._unused_facts = [name for name in self.facts if name not in self.read]
        self._unused_conclusions = [
            name for name in self.rules if not (name in self.read or name in self.asked)
        ]
        told = zip(policy.listing.sentences, policy.listing.parts, strict=True)
        self._fact_topics = [_topic(sentence) for sentence, part in told if part in ("scenario", "history")]
        self._uncoded = self._sentences_without_code()

    def resolve(self, name: str) -> str:
        key = name_key(name)
        return self.aliases.get(key, key)

    def may_be_stated(self, name: str) -> bool:
        """Whether the user may have given this fact although the code does not set it."""
        topic = self._topics[name]
        if self.rules.get(name):  # The rules work it out, so only a fact in much the same words counts.
            return any(topic <= self._topics[other] for other in self._unused_facts) or any(
                topic <= _topic(self.policy.listing.sentences[block])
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
        wordings = [identifier_words(sentences[min(rule.blocks)]) for rule in rules]
        return (
            not _REVERSING_WORDS.intersection(identifier_words(self.policy.spellings[name]))
            and not any(rule.value.is_quantity for rule in rules)
            and all(_REQUIRING_WORDS.intersection(words) for words in wordings)
            and not any(
                {"if", "alternatively", "instead"} & {*words} or words[0] == "or" for words in wordings
            )
        )

    def may_be_text(self, term: CodeTerm) -> bool:
        """Whether this is a name that nothing sets, such as `retired` in `status == retired`."""
        name = self.resolve(term.value) if term.operator == "name" else ""
        is_set = self.facts.get(name) or self.rules.get(name) or name in self.policy.declared
        return bool(name) and not is_set

    def lost_rules(self) -> list[Assignment]:
        """Rules that may change the answer although no code of theirs sets its name.

        They are branches with no body, conclusions under a similar name (`cannot_borrow` beside
        `may_borrow`), and rules of the document that got no code.
        """
        subject, listing = self._topics[self.subject], self.policy.listing
        similar = [
            replace(clause, value=doubtful())
            for name in self._unused_conclusions
            if (topic := self._topics[name]) and (topic <= subject or subject <= topic)
            for clause in self.rules[name]
            if not clause.value.is_quantity and (topic == subject or not clause.is_constant)
        ]
        sentences = [
            Assignment("", value, (doubtful(),), 0, frozenset({block}))
            for block in self._uncoded
            if not listing.states_facts(block) and (value := self._possible_effect(listing.sentences[block]))
        ]
        return [*self.policy.unfinished, *similar, *sentences]

    def _possible_effect(self, sentence: str) -> CodeTerm | None:
        """The answer that a sentence with no code might give. None for a heading or for boilerplate."""
        words, topic = set(identifier_words(sentence)), _topic(sentence)
        if not (sentence.removesuffix("</p>").endswith(".") and words & _RULE_WORDS):
            return None
        for fact in self._facts_without_a_rule:
            # A rule about an amount would name a threshold.
            is_amount = type(self.facts[fact][-1].value.value) in (int, Fraction)
            if self._topics[fact] <= topic and (not is_amount or re.search(r"\d", sentence)):
                return doubtful()
        if not (self._topics[self.subject] and self._topics[self.subject] <= topic):
            return None
        if words & _EXCEPTING_WORDS:
            return doubtful()
        if not words & _RESTRICTING_WORDS:
            return None
        # "Nobody may hire in a storm" can only turn a yes into a no, unless the question is `must_pay`.
        asked = set(identifier_words(self.policy.spellings[self.subject]))
        is_reversed = self._asks_opposite or asked & _REVERSING_WORDS
        return doubtful() if is_reversed else constant(False)

    @cached_property
    def _facts_without_a_rule(self) -> list[str]:
        """The facts, other than false ones, that no code reads and no translated rule mentions."""
        sentences = self.policy.listing.sentences
        blocks = {block for clauses in self.rules.values() for clause in clauses for block in clause.blocks}
        translated = [_topic(sentences[b]) for b in blocks if not self.policy.listing.states_facts(b)]
        return [
            name
            for name in self._unused_facts
            if self.facts[name][-1].value.value is not False
            and self._topics[name]
            and not any(self._topics[name] <= sentence for sentence in translated)
        ]

    def _sentences_without_code(self) -> list[int]:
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
            words = identifier_words(policy.spellings[name])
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
                    not (verbs and other_verbs)
                    or verbs == other_verbs
                    or verbs | other_verbs == {"can", "may"}
                ):
                    aliases[name] = other
        return aliases


def orders_of(clauses: list[Assignment]) -> Iterator[list[Assignment]]:
    """Yield each reasonable order of one name's clauses. Within an order, the last that applies wins.

    Run as written, a later `if ... else` would erase every earlier rule, which no author means. So its
    `else` is moved to the front, as the default. Two such complete rules may be alternatives or joint
    requirements, so each gets a reading of its own.
    """
    guarded = {clause.guards for clause in clauses}
    general = {clause.rule: clause for clause in clauses if _is_catch_all(clause, guarded)}
    if len(general) > 1 and clauses[0].is_constant:  # An opening `x = False` is only a default.
        clauses = clauses[1:]
        general = {rule: clause for rule, clause in general.items() if rule >= clauses[0].rule}
    for catch_all in general.values() or [None]:
        rivals = general.keys() - {catch_all and catch_all.rule}
        written = [clause for clause in clauses if clause is not catch_all and clause.rule not in rivals]
        start = [replace(catch_all, guards=())] if catch_all else []
        exceptions = [clause for clause in written if _is_early_exception(clause, written)]
        yield start + [clause for clause in written if clause not in exceptions] + exceptions
        # A refusal before a complete rule is an exception to it. Otherwise a later grant may override it.
        if exceptions and not (catch_all and catch_all.rule > exceptions[-1].rule):
            yield start + written


def _is_catch_all(clause: Assignment, guarded: set[tuple]) -> bool:
    """An unconditional assignment, or the `else` of an `if` whose other branches all set the name too."""
    return clause.name not in clause.reads and all(
        guard.operator == "else" and (*clause.guards[:index], *guard.operands) in guarded
        for index, guard in enumerate(clause.guards)
    )


def _is_early_exception(clause: Assignment, clauses: list[Assignment]) -> bool:
    """Whether this sets False before other rules set True, and none of those tests its conditions."""
    refusal = constant(False)
    if clause.value != refusal or any(guard.operator == "else" for guard in clause.guards[-1:]):
        return False
    grants = [other for other in clauses if other.rule > clause.rule and other.value != refusal]
    return bool(grants) and not any(clause.reads <= grant.reads for grant in grants)
