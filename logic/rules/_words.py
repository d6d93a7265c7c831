"""The little English that rule code needs: grammar words, numbers and stems. No domain vocabulary."""

import re
from collections.abc import Iterable
from functools import lru_cache


def _vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())


NEGATING_WORDS = _vocabulary("not no never cannot neither nor none nobody nothing unable")
STATE_VERBS = _vocabulary("has have had is are was were")
MODAL_VERBS = _vocabulary("do does did will would shall should must can could may might")
AUXILIARY_VERBS = STATE_VERBS | MODAL_VERBS
CLAUSE_BREAKS = _vocabulary(
    ', . ; : ? ! " if then and but or nor when whenever where while because however unless'
)
INDEFINITE_PRONOUNS = _vocabulary("something someone somebody anything anyone anybody everything everyone")
GENERIC_NOUNS = _vocabulary("animal animals creature person people player players entity")
GRAMMAR_WORDS = (
    NEGATING_WORDS
    | AUXILIARY_VERBS
    | CLAUSE_BREAKS
    | INDEFINITE_PRONOUNS
    | _vocabulary(
        "the a an some any all of to for from at in on with by as that which who whose it its he his she her"
        " they them their this there be been going also too s exists"
    )
)
_COUNTING_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
    " seventeen eighteen nineteen twenty"
)
DIGITS_OF_WORD = {word: str(number) for number, word in enumerate(_COUNTING_WORDS.split())}
_INFLECTIONS = [
    (re.compile(ending), replacement)
    for ending, replacement in (
        (r"(?<=..)ie[sd]$", "y"),
        (r"(?<=.[^s])s$", ""),
        (r"(?<=...)ing$|(?<=.[^e])ed$|(?<=.[^e])e$", ""),
        (r"(.)\1$", r"\1"),
    )
]
_RULE_WORD = re.compile(r'\d+(?:\.\d+)?|[^\W\d_][^\W_]*|[,.;:?!"]')


def rule_words(text: str) -> list[str]:
    """Lower-case words, numbers and punctuation."""
    text = text.lower().replace("’", "'").replace("can't", "cannot").replace("won't", "will not")
    return _RULE_WORD.findall(text.replace("n't", " not"))


@lru_cache(maxsize=4096)
def identifier_words(name: str) -> tuple[str, ...]:
    """The words of a snake_case or camelCase name."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return tuple(word for word in rule_words(spaced) if word[0].isalnum())


@lru_cache(maxsize=4096)
def party_name(identifier: str) -> str:
    return " ".join(identifier_words(identifier)).removeprefix("the ")


@lru_cache(maxsize=4096)
def is_generic_name(name: str) -> bool:
    last = name.rpartition(" ")[2].rstrip("0123456789")
    return last in INDEFINITE_PRONOUNS or last in GENERIC_NOUNS or last in ("it", "x", "y", "z")


def content_stems(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(word_stem, words)))


@lru_cache(maxsize=4096)
def word_stem(word: str) -> str:
    """The word without its inflection; empty for a grammar word or an adverb such as "certainly"."""
    if word in GRAMMAR_WORDS or (
        len(word) > 5 and word.endswith("ly") and not word.endswith(("ply", "mily"))
    ):
        return ""
    if word in DIGITS_OF_WORD or not word.isalpha():
        return DIGITS_OF_WORD.get(word, word)
    for ending, replacement in _INFLECTIONS:
        word = ending.sub(replacement, word)
    return word
