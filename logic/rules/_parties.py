"""Find the parties: `cat` and `dog` in `give(cat, food, dog)`, where `food` is part of the action."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from ._clauses import name_at
from ._syntax import RuleAtom, RuleLine
from ._words import (
    AUXILIARY_VERBS,
    GENERIC_NOUNS,
    INDEFINITE_PRONOUNS,
    MODAL_VERBS,
    content_stems,
    identifier_words,
    is_generic_name,
    party_name,
    word_stem,
)


@dataclass
class ParsedRuleBlock:
    sentence: str
    phrases: list[list[str]]
    lines: list[RuleLine] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)


@dataclass
class RuleParties:
    actors: set[str] = field(default_factory=set)
    """The parties that are the subject of something."""
    everyone: set[str] = field(default_factory=set)


def find_parties(blocks: list[ParsedRuleBlock]) -> RuleParties:
    lines = [line for block in blocks for line in block.lines]
    given = {name for line in lines if not line.alternatives for name in line.argument_names}
    # "The player" is a party if a fact names it, and otherwise stands for anyone.
    generic = {name for line in lines for name in line.argument_names - given if is_generic_name(name)}
    names = {name for line in lines for name in line.argument_names - generic if name[:1].isalpha()}
    names -= INDEFINITE_PRONOUNS
    verbs = {stem for line in lines for atom in line.atoms for stem in _leading_stem(atom)}
    actors: set[str] = set()
    targets: set[str] = set()
    for block in blocks:
        actors.update(_named_subjects(block.phrases, names, verbs))
        targets.update(_named_targets(block.phrases, names))
        words = {word for phrase in block.phrases for word in phrase}
        for line in block.lines:
            constants = names.difference(map(party_name, line.parameters))
            for atom in line.atoms:
                first, last = _outer_arguments(atom)
                # With no help from the sentence, the first argument is the subject and the last the object.
                by_place = all(words.isdisjoint(identifier_words(name)) for name in atom.arguments)
                if first in constants and (by_place or _is_proper_name(first, block.sentence)):
                    actors.add(first)
                if (
                    last in constants
                    and (by_place or _is_proper_name(last, block.sentence))
                    and not atom.describes
                ):
                    targets.add(last)
    return RuleParties(actors - {""}, (actors | targets) - {""})


def line_variables(line: RuleLine, block: ParsedRuleBlock, parties: RuleParties) -> set[str]:
    """A rule's variables: arguments like `x` or `someone`, and parameters that name no real party."""
    if not line.alternatives:
        return set()
    declared = set(map(party_name, line.parameters))
    named = parties.everyone.intersection(_named_subjects(block.phrases, declared, ())) if declared else ()
    return declared.difference(named).union(filter(is_generic_name, line.argument_names - parties.everyone))


def _is_proper_name(name: str, sentence: str) -> bool:
    return len(name) > 1 and f" {name.title()}" in f" {sentence}"


def _leading_stem(atom: RuleAtom) -> tuple[str, ...]:
    return content_stems(identifier_words(atom.functions[0])[:1]) if atom.functions else ()


def _outer_arguments(atom: RuleAtom) -> tuple[str, str]:
    arguments = [party_name(name) for name in atom.arguments if name[0].isalpha()]
    return (arguments[0], arguments[-1]) if arguments and atom.functions else ("", "")


def _named_subjects(
    phrases: list[list[str]], names: Collection[str], verbs: Collection[str]
) -> Iterator[str]:
    """The X of each phrase that starts "the X", where X is one of `names` or is followed by a verb."""
    for phrase in phrases:
        start = int(phrase[0] in AUXILIARY_VERBS)
        if phrase[start : start + 1] != ["the"]:
            continue
        if name := name_at(phrase, start + 1, names):
            yield name
            continue
        following = phrase[start + 1 : start + 4]
        stems = list(map(word_stem, following))
        end = next((end for end in (1, 2) if stems[end:] and stems[end] in verbs), 0)
        if all(stems[:end]) and GENERIC_NOUNS.isdisjoint(following[:end]):
            yield " ".join(following[:end])


def _named_targets(phrases: list[list[str]], names: Collection[str]) -> Iterator[str]:
    """The last "the X" before each modal verb and before the end of each phrase, if X is in `names`."""
    for phrase in phrases:
        last = ""
        for position, word in enumerate(phrase):
            if word == "the":
                last = name_at(phrase, position + 1, names)
            elif word in MODAL_VERBS:
                yield last
        yield last
