"""Read commented rule code into facts, rules, preferences and a question."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations

from ._listing import PART_HEADINGS, Block, split_blocks
from ._rule_clauses import named_subjects, named_targets, sentence_clauses, sentence_phrases
from ._rule_statements import (
    ANY_PARTY,
    RuleStatement,
    align_statements,
    coded_statement,
    has_state_verb,
    party_name,
    uncoded_statement,
)
from ._rule_syntax import BrokenRuleLine, RuleLimitExceeded, RuleLine, parse_rule_line
from ._rule_words import GENERIC_NOUNS, INDEFINITE_PRONOUNS, NEGATING_WORDS

MAX_RULE_ATOMS = 1_000

_RULE_NAME = re.compile(r"rule[ _]?(\d+)", re.IGNORECASE)


@dataclass(eq=False)
class DefeasibleRule:
    name: str
    conditions: list[RuleStatement]
    conclusion: RuleStatement
    complete: bool
    """False when its sentence seems to have a condition that its code lacks."""


@dataclass
class RuleProgram:
    facts: list[RuleStatement] = field(default_factory=list)
    rules: list[DefeasibleRule] = field(default_factory=list)
    preferences: dict[tuple[str, str], str] = field(default_factory=dict)
    """The source sentence for each pair of a stronger and a weaker rule."""
    question: RuleStatement | None = None
    uncoded: list[RuleStatement] = field(default_factory=list)
    """What sentences say and no code does."""
    unreadable: list[str] = field(default_factory=list)
    """Broken lines without a sentence, which might say anything."""
    actors: set[str] = field(default_factory=set)
    """The parties that are the subject of something."""
    parties: set[str] = field(default_factory=set)


@dataclass
class _ParsedBlock:
    sentence: str
    phrases: list[list[str]]
    lines: list[RuleLine] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)


def read_rule_program(code: str) -> RuleProgram:
    program = RuleProgram()
    blocks: list[_ParsedBlock] = []
    for block in split_blocks(code):
        blocks.append(_parse_rule_block(block, program))
        # Models run on after the question, with their own reasoning or another problem.
        if any(line.name == "question" for line in blocks[-1].lines) and any(b.lines for b in blocks[:-1]):
            break
    if sum(len(line.atoms) for block in blocks for line in block.lines) > MAX_RULE_ATOMS:
        raise RuleLimitExceeded(f"The code has more than {MAX_RULE_ATOMS:,} conditions and facts.")
    _find_parties(blocks, program)
    for block in blocks:
        _add_rule_block(block, program)
    return program


def _parse_rule_block(block: Block, program: RuleProgram) -> _ParsedBlock:
    """Preferences go straight into the program."""
    sentence = "" if block.sentence in PART_HEADINGS.values() else block.sentence
    stated = re.match(r"rule ?\d+ (?:is preferred|overrides|takes precedence|has priority)", sentence, re.I)
    if stated:
        stronger, *weaker = _rule_names(sentence)
        program.preferences.update({(stronger, name): sentence for name in weaker})
    parsed = _ParsedBlock(sentence, [] if stated else sentence_phrases(sentence))
    for line in block.code.splitlines():
        if _RULE_NAME.search(line) and not re.search("[=-]>|[→⇒]|implies", line):
            if stated:
                continue
            if pairs := list(_coded_preferences(line)):
                program.preferences.update(dict.fromkeys(pairs, sentence or line.strip()))
                continue
        try:
            parsed.lines += parse_rule_line(line)
        except BrokenRuleLine:
            parsed.broken.append(line.strip())
    return parsed


def _rule_names(text: str) -> list[str]:
    return [f"rule{number}" for number in _RULE_NAME.findall(text)]


def _coded_preferences(line: str) -> Iterator[tuple[str, str]]:
    for part in line.split(";"):
        names = list(dict.fromkeys(_rule_names(part)))
        yield from combinations(reversed(names) if "<" in part else names, 2)


def _is_generic_name(name: str) -> bool:
    last = name.rpartition(" ")[2].rstrip("0123456789")
    return last in INDEFINITE_PRONOUNS or last in GENERIC_NOUNS or last in ("it", "x", "y", "z")


def _line_variables(line: RuleLine, block: _ParsedBlock) -> set[str]:
    if not line.alternatives:
        return set()
    names = {party_name(name) for atom in line.atoms for name in atom.arguments}
    declared = {party_name(name) for name in line.parameters}
    candidates = declared | set(filter(_is_generic_name, names))
    return candidates.difference(named_subjects(block.phrases, candidates))


def _find_parties(blocks: list[_ParsedBlock], program: RuleProgram) -> None:
    """Tell the arguments that name someone from those that belong to the verb, like `food` in `eat(a, food, b)`."""
    names = {
        party_name(name)
        for block in blocks
        for line in block.lines
        for a in line.atoms
        for name in a.arguments
    }
    names = {name for name in names if name[:1].isalpha()}
    for block in blocks:
        program.actors.update(named_subjects(block.phrases, names))
        program.parties.update(named_targets(block.phrases, names))
        text = f" {' '.join(word for phrase in block.phrases for word in phrase)} "
        for line in block.lines:
            variables = _line_variables(line, block)
            for atom in line.atoms:
                if not atom.functions:
                    continue
                arguments = [name for name in map(party_name, atom.arguments) if name in names]
                for position, name in enumerate(arguments):
                    is_target = position == len(arguments) - 1 and not (
                        atom.comparator or has_state_verb(atom)
                    )
                    if name in variables or (position and not is_target):
                        continue
                    # Without a sentence that mentions it, only its place among the arguments tells.
                    unmentioned = not block.phrases or not any(f" {other} " in text for other in arguments)
                    if unmentioned or (name.title() in block.sentence and not position):
                        (program.parties if position else program.actors).add(name)
    program.actors.discard("")
    program.parties = (program.parties | program.actors) - {""}


def _add_rule_block(block: _ParsedBlock, program: RuleProgram) -> None:
    sentence = block.sentence
    clauses = sentence_clauses(block.phrases, program.parties)
    coded = [
        coded_statement(atom, sentence or str(atom), program.parties, variables)
        for line in block.lines
        for variables in [_line_variables(line, block)]
        for atom in line.atoms
    ]
    negations = sum(word in NEGATING_WORDS for phrase in block.phrases for word in phrase)
    statements, spare = align_statements(coded, clauses, negations)
    remaining = iter(statements)
    for line in block.lines:
        alternatives = [[next(remaining) for _ in atoms] for atoms in line.alternatives]
        claims = [next(remaining) for _ in line.claims]
        if line.alternatives:
            name = (_rule_names(sentence.partition(":")[0]) or _rule_names(line.name) or [line.name])[0]
            complete = not any(
                clause.target and (clause.subject or not clause.topic) and clause is not clauses[0]
                for clause in spare
            )
            program.rules += [
                _link_variables(DefeasibleRule(name, conditions, claim, complete))
                for conditions in alternatives
                for claim in claims
            ]
        elif line.name != "question":
            program.facts += claims
        elif len(claims) == 1:
            program.question = program.question or claims[0]
    if block.broken or not any(line.alternatives or line.name for line in block.lines):
        program.uncoded += [uncoded_statement(c, sentence) for c in spare if c.topic or c.target]
    if not block.phrases:
        program.unreadable += [line for line in block.broken if re.search("[(=]", line)]


def _link_variables(rule: DefeasibleRule) -> DefeasibleRule:
    """A subject that the code left out is the rule's variable."""
    statements = [*rule.conditions, rule.conclusion]
    variable = next((t for s in statements for t in s.terms if t[0] == "?" and t != ANY_PARTY), ANY_PARTY)
    for statement in statements:
        statement.terms = tuple(variable if term == ANY_PARTY else term for term in statement.terms)
    return rule
