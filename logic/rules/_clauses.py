"""Cut a source sentence into subject-verb-object clauses, to compare its code with."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ._words import (
    AUXILIARY_VERBS,
    CLAUSE_BREAKS,
    DIGITS_OF_WORD,
    GENERIC_NOUNS,
    INDEFINITE_PRONOUNS,
    NEGATING_WORDS,
    STATE_VERBS,
    rule_words,
    word_stem,
)

ANY_PARTY = "?"

_LONGEST_NAME = 4
_PRONOUN_SUBJECTS = INDEFINITE_PRONOUNS | {"it"}
_UNNAMED_SUBJECTS = _PRONOUN_SUBJECTS | GENERIC_NOUNS
# "That" starts a new clause before one of these ("conclude that the cat"), but not in "food that rots".
_SUBJECT_OPENERS = _UNNAMED_SUBJECTS | {"the", "a", "an", "one", "you"}


@dataclass(eq=False)
class RuleClause:
    subject: str = ""
    """The subject, if this clause names one."""
    topic: str = ""
    """The latest subject named in the sentence so far, or ANY_PARTY after a word such as "someone"."""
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

    def add(self, word: str) -> None:
        self.words.append(word)
        if stem := word_stem(word):
            self.stems.append(stem)
        elif not self.stems:
            self.lead.append(word)

    def from_verb(self, verb: str) -> "RuleClause":
        """Drop filler before the verb, as in "at the same time helps". "Refuses to help" is kept whole."""
        if self.subject or not self.target or verb not in self.stems[1:] or self.describes:
            return self
        start = list(map(word_stem, self.words)).index(verb)
        if self.words[start - 1] == "to" or self.words[start].endswith("ing"):
            return self
        lead = [word for word in self.words[:start] if word in AUXILIARY_VERBS or word in NEGATING_WORDS]
        return replace(
            self, words=lead + self.words[start:], stems=self.stems[self.stems.index(verb) :], lead=lead
        )


def sentence_phrases(sentence: str) -> list[list[str]]:
    """The runs of words between punctuation and conjunctions, without asides in brackets."""
    plain = re.sub(r"\([^()]*\)|^\w+ ?\d+:", " ", sentence)
    words = rule_words(re.sub(r"\b\d\)", ",", plain).replace(" and a half", " point5"))
    phrases: list[list[str]] = [[]]
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word == "point5" and phrases[-1]:
            whole = phrases[-1].pop()
            phrases[-1].append(f"{DIGITS_OF_WORD.get(whole, whole)}.5")
        elif word in CLAUSE_BREAKS or (word == "that" and following in _SUBJECT_OPENERS):
            phrases.append(["nor"] if word == "nor" else [])
        else:
            phrases[-1].append(word)
    return [phrase for phrase in phrases if phrase]


def name_at(words: list[str], start: int, names: Collection[str]) -> str:
    """The longest of `names` that starts at `words[start]`, or "" if none does."""
    for end in range(min(len(words), start + _LONGEST_NAME), start, -1):
        if (name := " ".join(words[start:end])) in names:
            return name
    return ""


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
            elif word in _UNNAMED_SUBJECTS and _is_new_subject(word, phrase[position : position + 1], clause):
                topic = topic if word == "it" else ANY_PARTY
                clause = RuleClause(topic=topic)
            else:
                clause.add(word)
        if clause.stems:
            clauses.append(clause)
    return clauses


def _is_new_subject(word: str, following: list[str], clause: RuleClause) -> bool:
    if word in _PRONOUN_SUBJECTS:
        return not clause.words or (word == "it" and not clause.subject and bool(following))
    return not clause.subject and bool(following)
