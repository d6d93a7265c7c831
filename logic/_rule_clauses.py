"""Cut a source sentence into subject-verb-object clauses, to compare its code with."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from ._rule_words import (
    CLAUSE_BREAKS,
    GENERIC_NOUNS,
    INDEFINITE_PRONOUNS,
    MODAL_VERBS,
    NEGATING_WORDS,
    STATE_VERBS,
    rule_words,
    word_stem,
)

_LONGEST_NAME = 4
_PRONOUN_SUBJECTS = INDEFINITE_PRONOUNS | {"it"}


@dataclass(eq=False)
class RuleClause:
    subject: str = ""
    """Only when the clause names it; `topic` is the last one named before."""
    topic: str = ""
    target: str = ""
    words: list[str] = field(default_factory=list)
    """Everything after the subject."""
    stems: list[str] = field(default_factory=list)
    lead: list[str] = field(default_factory=list)
    """The grammar words ahead of the first stem, as in "does not"."""

    @property
    def negated(self) -> bool:
        return not NEGATING_WORDS.isdisjoint(self.lead)

    @property
    def passive(self) -> bool:
        return self.describes and self.words[len(self.lead) + 1 :][:1] == ["by"]

    @property
    def describes(self) -> bool:
        """Whether it says what the subject is or has, rather than what it does."""
        return "than" in self.words or ("going" not in self.lead and not STATE_VERBS.isdisjoint(self.lead))


def sentence_phrases(sentence: str) -> list[list[str]]:
    """The runs of words between punctuation and conjunctions, without asides in brackets."""
    plain = re.sub(r"\([^()]*\)|^\w+ ?\d+:", " ", sentence)
    words = rule_words(plain.replace(" and a half", " point5"))
    phrases: list[list[str]] = [[]]
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word == "point5" and phrases[-1]:
            phrases[-1][-1] += ".5"
        elif word in CLAUSE_BREAKS or (word == "that" and _opens_subject(following)):
            phrases.append(["nor"] if word == "nor" else [])
        else:
            phrases[-1].append(word)
    return [phrase for phrase in phrases if phrase]


def _opens_subject(word: str) -> bool:
    """Tells "conclude that the cat ..." from "the food that belongs to ...", where a verb follows."""
    return word not in STATE_VERBS and word not in MODAL_VERBS and not word.endswith("s")


def name_at(words: list[str], start: int, names: Collection[str]) -> str:
    """The longest of `names` that starts there, if any."""
    for end in range(min(len(words), start + _LONGEST_NAME), start, -1):
        if (name := " ".join(words[start:end])) in names:
            return name
    return ""


def named_subjects(phrases: list[list[str]], names: Collection[str]) -> Iterator[str]:
    for phrase in phrases:
        start = int(phrase[0] in MODAL_VERBS or phrase[0] in STATE_VERBS)
        if phrase[start : start + 1] == ["the"]:
            yield name_at(phrase, start + 1, names)


def named_targets(phrases: list[list[str]], names: Collection[str]) -> Iterator[str]:
    """Each name that is the last "the ..." ahead of a new verb or the phrase's end."""
    for phrase in phrases:
        last = ""
        for position, word in enumerate(phrase):
            if word == "the":
                last = name_at(phrase, position + 1, names)
            elif word in MODAL_VERBS:
                yield last
        yield last


def sentence_clauses(phrases: list[list[str]], parties: Collection[str]) -> list[RuleClause]:
    """A party ahead of the verb is a clause's subject; one after the verb is its target and ends it."""
    first_words = {party.partition(" ")[0] for party in parties}
    clauses: list[RuleClause] = []
    topic = ""
    for phrase in phrases:
        clause = RuleClause(topic=topic)
        position = 0
        while position < len(phrase):
            word = phrase[position]
            party = name_at(phrase, position, parties) if word in first_words else ""
            position += party.count(" ") + 1
            if party and (clause.stems or clause.subject):
                clause.target = party
                clause.words.append(party)
                clauses.append(clause)
                topic = topic or party
                clause = RuleClause(topic=topic)
            elif party:
                topic = party
                clause = RuleClause(subject=party, topic=party)
            elif (word in GENERIC_NOUNS and position < len(phrase)) or (
                word in _PRONOUN_SUBJECTS and not clause.words
            ):
                topic = topic if word == "it" else ""
                clause = RuleClause(topic=topic)
            else:
                clause.words.append(word)
                if stem := word_stem(word):
                    clause.stems.append(stem)
                elif not clause.stems:
                    clause.lead.append(word)
        if clause.stems:
            clauses.append(clause)
    return clauses
