"""Read commented rule code into facts, rules, preferences and a question."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations

from ...tasks.listing import PART_HEADINGS, Block, split_blocks
from ._clauses import ANY_PARTY, sentence_clauses, sentence_phrases
from ._parties import ParsedRuleBlock, RuleParties, find_parties, line_variables
from ._statements import RuleStatement, align_statements, coded_statement, uncoded_statement
from ._syntax import BrokenRuleLine, RuleLimitExceeded, parse_rule_line
from ._words import NEGATING_WORDS, rule_words

MAX_RULE_ATOMS = 1_000
MAX_RULE_LINE_CHARACTERS = 2_000
UNNAMED_PARTY = "something"

_RULE_NAME = re.compile(r"rule[ _]?(\d+)", re.IGNORECASE)
_CONTROL_FLOW = re.compile(r"^[ \t]*(?:if|elif|else|for|def)\b.*:", re.MULTILINE)
_DENYING_WORDS = NEGATING_WORDS | {"unless", "except", "false"}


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
    """Statements that are in a sentence but missing from its code."""
    unreadable: list[str] = field(default_factory=list)
    """Lines that cannot be parsed and have no sentence to show what they meant."""
    parties: RuleParties = field(default_factory=RuleParties)


def read_rule_program(code: str) -> RuleProgram:
    if any(len(line) > MAX_RULE_LINE_CHARACTERS for line in code.splitlines()):
        raise RuleLimitExceeded(f"A line is longer than {MAX_RULE_LINE_CHARACTERS:,} characters.")
    program = RuleProgram()
    blocks: list[ParsedRuleBlock] = []
    for block in split_blocks(code):
        blocks.append(_parse_rule_block(block, program))
        # Models run on after the question, with their own reasoning or another problem.
        if any(line.name == "question" for line in blocks[-1].lines) and any(b.lines for b in blocks[:-1]):
            break
    if sum(len(line.atoms) for block in blocks for line in block.lines) > MAX_RULE_ATOMS:
        raise RuleLimitExceeded(f"The code has more than {MAX_RULE_ATOMS:,} conditions and facts.")
    program.parties = find_parties(blocks)
    for block in blocks:
        _add_rule_block(block, program)
    return program


def _parse_rule_block(block: Block, program: RuleProgram) -> ParsedRuleBlock:
    """Parse one sentence's code. A preference between rules is added to `program` instead of returned."""
    sentence = "" if block.sentence in PART_HEADINGS.values() else block.sentence
    stated = re.match(r"rule ?\d+ (?:is preferred|overrides|takes precedence|has priority)", sentence, re.I)
    if stated:
        stronger, *weaker = _rule_names(sentence)
        program.preferences.update({(stronger, name): sentence for name in weaker})
    parsed = ParsedRuleBlock(sentence, [] if stated else sentence_phrases(sentence))
    if _CONTROL_FLOW.search(block.code):  # An assignment under an `if` is not a fact.
        parsed.broken.append(block.code)
        return parsed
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


def _add_rule_block(block: ParsedRuleBlock, program: RuleProgram) -> None:
    sentence = block.sentence
    clauses = sentence_clauses(block.phrases, program.parties.everyone)
    coded = [
        coded_statement(atom, sentence or str(atom), program.parties.everyone, variables)
        for line in block.lines
        for variables in [line_variables(line, block, program.parties)]
        for atom in line.atoms
    ]
    negations = sum(word in _DENYING_WORDS for word in rule_words(re.sub(r"\([^()]*\)", "", sentence)))
    statements, spare = align_statements(coded, clauses, negations)
    remaining = iter(statements)
    for line in block.lines:
        alternatives = [[next(remaining) for _ in atoms] for atoms in line.alternatives]
        claims = [next(remaining) for _ in line.claims]
        if line.alternatives:
            name = (_rule_names(sentence.partition(":")[0]) or _rule_names(line.name) or [line.name])[0]
            complete = not any(clause.target and clause.topic for clause in spare)
            program.rules += [
                _link_variables(DefeasibleRule(name, conditions, claim, complete))
                for conditions in alternatives
                for claim in claims
            ]
        elif line.name != "question":
            program.facts += [_name_unknown_subject(claim) for claim in claims]
        elif len(claims) == 1:
            program.question = program.question or _name_unknown_subject(claims[0])
    if block.broken or not any(line.alternatives or line.name for line in block.lines):
        program.uncoded += [uncoded_statement(clause, sentence) for clause in spare]
    if not block.phrases:
        program.unreadable += [line for line in block.broken if re.search("[(=]", line)]


def _name_unknown_subject(statement: RuleStatement) -> RuleStatement:
    """In a fact or the question, "someone" is one unnamed party, not a variable."""
    statement.terms = tuple(UNNAMED_PARTY if term == ANY_PARTY else term for term in statement.terms)
    return statement


def _link_variables(rule: DefeasibleRule) -> DefeasibleRule:
    """Where the code left out a subject, fill in the rule's own variable."""
    statements = [*rule.conditions, rule.conclusion]
    variable = next((t for s in statements for t in s.terms if t[0] == "?" and t != ANY_PARTY), ANY_PARTY)
    for statement in statements:
        statement.terms = tuple(variable if term == ANY_PARTY else term for term in statement.terms)
    return rule
