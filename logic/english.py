"""The little English that the check needs: grammar words, stems and clauses. No domain vocabulary."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from ..support.spellings import NUMBER_IN_WORDS, value_of_words


def _vocabulary(*lines: str) -> frozenset[str]:
    return frozenset(" ".join(lines).split())


NEGATING_WORDS = _vocabulary("not no never cannot neither nor none nobody nothing unable")
STATE_VERBS = _vocabulary("has have had is are was were")
MODAL_VERBS = _vocabulary("do does did will would shall should must can could may might")
AUXILIARY_VERBS = STATE_VERBS | MODAL_VERBS
_CLAUSE_BREAKS = _vocabulary(
    ', . ; : ? ! " if then and but or nor when whenever where while because however unless'
)
INDEFINITE_PRONOUNS = _vocabulary("something someone somebody anything anyone anybody everything everyone")
GENERIC_NOUNS = _vocabulary("animal animals creature person people player players entity")
_GRAMMAR_WORDS = (NEGATING_WORDS | AUXILIARY_VERBS | _CLAUSE_BREAKS | INDEFINITE_PRONOUNS) | _vocabulary(
    "the a an some any all of to for from at in on with by as that which who whose it its he his",
    "she her they them their this there be been going also too s exists",
)
_INFLECTIONS = [
    (re.compile(ending), replacement)
    for ending, replacement in (
        (r"(?<=..)ie[sd]$", "y"),
        (r"(?<=.[^s])s$", ""),
        (r"(?<=...)ing$|(?<=.[^e])ed$|(?<=.[^e])e$", ""),
        (r"(.)\1$", r"\1"),
    )
]
_WORD = re.compile(r'\d+(?:\.\d+)?|[^\W\d_][^\W_]*|[,.;:?!"]')

ANY_PARTY = "?"

_LONGEST_NAME = 4
_PRONOUN_SUBJECTS = INDEFINITE_PRONOUNS | {"it"}
_UNNAMED_SUBJECTS = _PRONOUN_SUBJECTS | GENERIC_NOUNS
# "That" starts a new clause before one of these ("conclude that the cat"), but not in "food that rots".
_SUBJECT_OPENERS = _UNNAMED_SUBJECTS | {"the", "a", "an", "one", "you"}


def words_of(text: str) -> list[str]:
    """Lower-case words, numbers and punctuation."""
    text = text.lower().replace("’", "'").replace("can't", "cannot").replace("won't", "will not")
    return _WORD.findall(text.replace("n't", " not"))


@lru_cache(maxsize=4096)
def identifier_words(name: str) -> tuple[str, ...]:
    """The words of a snake_case or camelCase name."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return tuple(word for word in words_of(spaced) if word[0].isalnum())


@lru_cache(maxsize=4096)
def party_name(identifier: str) -> str:
    return " ".join(identifier_words(identifier)).removeprefix("the ")


@lru_cache(maxsize=4096)
def is_generic_name(name: str) -> bool:
    last = name.rpartition(" ")[2].rstrip("0123456789")
    return last in INDEFINITE_PRONOUNS or last in GENERIC_NOUNS or last in ("it", "x", "y", "z")


def roots_of(stems: Iterable[str]) -> frozenset[str]:
    """The first five letters of each stem, so that "defense" matches "defensive"."""
    return frozenset(stem[:5] if stem.isalpha() else stem for stem in stems if stem != "1")


def content_stems(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(word_stem, words)))


@lru_cache(maxsize=4096)
def word_stem(word: str) -> str:
    """The word without its inflection; empty for a grammar word or an adverb such as "certainly"."""
    is_adverb = len(word) > 5 and word.endswith("ly") and not word.endswith(("ply", "mily"))
    if word in _GRAMMAR_WORDS or is_adverb:
        return ""
    if re.fullmatch(NUMBER_IN_WORDS, word):
        return str(value_of_words(word))
    if not word.isalpha():
        return word
    for ending, replacement in _INFLECTIONS:
        word = ending.sub(replacement, word)
    return word


@dataclass(eq=False)
class SimpleSentence:
    """A subject, a verb and perhaps a target, which is the party that the verb acts on."""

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


def sentence_phrases(sentence: str) -> list[list[str]]:
    """The runs of words between punctuation and conjunctions, without asides in brackets."""
    plain = re.sub(r"\([^()]*\)|^\w+ ?\d+:", " ", sentence)
    words = words_of(re.sub(r"\b\d\)", ",", plain).replace(" and a half", " point5"))
    phrases: list[list[str]] = [[]]
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word == "point5" and phrases[-1]:
            whole = phrases[-1].pop()
            phrases[-1].append(f"{word_stem(whole)}.5")
        elif word in _CLAUSE_BREAKS or (word == "that" and following in _SUBJECT_OPENERS):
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


def sentence_clauses(phrases: list[list[str]], parties: Collection[str]) -> list[SimpleSentence]:
    """A party ahead of the verb is a clause's subject; one after the verb is its target and ends it."""
    first_words = {party.partition(" ")[0] for party in parties}
    clauses: list[SimpleSentence] = []
    topic = ""
    for phrase in phrases:
        clause = SimpleSentence(topic=topic)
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
                clause = SimpleSentence(topic=topic)
            elif party:
                topic = party
                clause = SimpleSentence(subject=party, topic=party)
            elif word in _UNNAMED_SUBJECTS and _is_new_subject(word, phrase[position : position + 1], clause):
                topic = topic if word == "it" else ANY_PARTY
                clause = SimpleSentence(topic=topic)
            else:
                clause.add(word)
        if clause.stems:
            clauses.append(clause)
    return clauses


def _is_new_subject(word: str, following: list[str], clause: SimpleSentence) -> bool:
    if word in _PRONOUN_SUBJECTS:
        return not clause.words or (word == "it" and not clause.subject and bool(following))
    return not clause.subject and bool(following)
