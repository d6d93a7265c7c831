"""A policy as a flat list of assignments, each with the conditions that it stands under."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from .._listing import QUESTION_NAME, CodeLine, CodeListing, outside_brackets, read_code_listing
from ._terms import PolicyTerm, constant_term, doubtful_term, read_policy_term

MAX_POLICY_GUARDS = 100


class PolicyTooComplex(Exception):
    """The code is nested too deeply, or needs too many steps, to be judged quickly."""


def policy_key(name: str) -> str:
    """One key for the spellings `is_member`, `isMember` and `IS_MEMBER`."""
    return re.sub(r"[\W_]", "", name).casefold()


@dataclass(frozen=True)
class PolicyClause:
    """`name` gets `value` when all `guards` hold. An "else" guard holds if its operand is false.

    The clauses of one top-level statement share their `rule`. `blocks` index the source sentences.
    """

    name: str
    value: PolicyTerm
    guards: tuple[PolicyTerm, ...]
    rule: int
    blocks: frozenset[int]
    is_fact: bool = False

    @cached_property
    def reads(self) -> frozenset[str]:
        return frozenset(policy_key(name) for term in (*self.guards, self.value) for name in term.names())

    @property
    def is_constant(self) -> bool:
        return not self.guards and self.value.operator == "constant"


@dataclass
class ParsedPolicy:
    """All names are keys (see `policy_key`), and `spellings` gives each as it was first written.

    `declared` names were set to None, and `garbled` ones are set by lines that could not be read.
    `unfinished` holds the branches that have no body or end in `return`: they may set anything.
    """

    listing: CodeListing
    question: str = ""
    clauses: list[PolicyClause] = field(default_factory=list)
    unfinished: list[PolicyClause] = field(default_factory=list)
    declared: set[str] = field(default_factory=set)
    garbled: set[str] = field(default_factory=set)
    read: set[str] = field(default_factory=set)
    spellings: dict[str, str] = field(default_factory=dict)

    def note_names(self, term: PolicyTerm) -> list[str]:
        keys = [(policy_key(name), name) for name in term.names()]
        for key, name in keys:
            self.spellings.setdefault(key, name)
        return [key for key, _ in keys]


@dataclass
class _PolicyBranch:
    """An `if`, `elif` or `else` being read. A body that is not indented (`flat`) ends with its sentence."""

    header: CodeLine
    failed: tuple[PolicyTerm, ...]
    condition: tuple[PolicyTerm, ...]
    flat: bool

    def holds(self, line: CodeLine) -> bool:
        level = self.flat and line.block == self.header.block and not line.opens_body
        return line.indent > self.header.indent or (level and line.indent == self.header.indent)


def parse_policy(code: str) -> ParsedPolicy:
    policy = ParsedPolicy(read_code_listing(code))
    lines = policy.listing.lines
    branches: list[_PolicyBranch] = []
    rule = 0
    for index, line in enumerate(lines):
        sibling = None
        while branches and not branches[-1].holds(line):
            closed = branches.pop()
            sibling = closed if sibling is None or closed.header.indent == line.indent else sibling
        if not branches and line.tokens[0] not in ("elif", "else"):
            rule = index
        if line.opens_body:
            branches.append(_open_policy_branch(policy, line, sibling, policy.listing.lacks_body(index)))
        guards = tuple(guard for branch in branches for guard in (*branch.failed, *branch.condition))
        if len(guards) > MAX_POLICY_GUARDS:
            raise PolicyTooComplex
        blocks = frozenset([line.block, *(branch.header.block for branch in branches)])
        if line.tokens[0] == "return":
            policy.unfinished.append(PolicyClause("", doubtful_term(), guards, rule, blocks))
        elif not line.opens_body:
            _add_policy_statement(policy, line, guards, rule, blocks)
        elif index + 1 == len(lines) or not branches[-1].holds(lines[index + 1]):
            policy.unfinished.append(PolicyClause("", doubtful_term(), guards, rule, blocks))
    return policy


def _open_policy_branch(
    policy: ParsedPolicy, line: CodeLine, sibling: _PolicyBranch | None, flat: bool
) -> _PolicyBranch:
    word, *tokens = line.tokens
    failed: tuple[PolicyTerm, ...] = ()
    if word in ("elif", "else"):
        follows = sibling and sibling.condition and (*sibling.failed, PolicyTerm("else", sibling.condition))
        failed = follows or (doubtful_term(),)
    if word == "else" and not tokens:
        return _PolicyBranch(line, failed, (), flat)
    if word == "else" and tokens[0] == "if":
        word, *tokens = tokens
    condition = read_policy_term(tokens) if word in ("if", "elif") else doubtful_term(line.tokens)
    policy.read.update(policy.note_names(condition))
    if word == "else":  # With no colon, the header has run into its body.
        policy.garbled.update(policy.note_names(condition))
    return _PolicyBranch(line, failed, (condition,), flat)


def _add_policy_statement(
    policy: ParsedPolicy, line: CodeLine, guards: tuple[PolicyTerm, ...], rule: int, blocks: frozenset[int]
) -> None:
    targets, value = _policy_assignment(line.tokens)
    policy.read.update(policy.note_names(value))
    for target in targets:
        names = policy.note_names(target)
        if target.operator != "name":
            policy.garbled.update(names)
            continue
        name = names[0]
        declares = value == constant_term(None) and not guards
        asks = line.marks_answer or (declares and policy.listing.parts[line.block] == "question")
        if (name == QUESTION_NAME and not declares) or (asks and not policy.question):
            policy.question = name
        if declares:
            policy.declared.add(name)
        else:
            is_stated = not guards and (value.operator == "doubt" or not value.names())
            is_fact = is_stated and policy.listing.states_facts(line.block)
            policy.clauses.append(PolicyClause(name, value, guards, rule, blocks, is_fact))


def _policy_assignment(tokens: tuple[str, ...]) -> tuple[list[PolicyTerm], PolicyTerm]:
    """The targets and the value. A bare `name` or `not name` states that it is true or false."""
    signs = [index for index, token in outside_brackets(tokens) if token in ("=", "+=", "-=", "*=", "/=")]
    if not signs:
        negated = tokens[0] == "not"
        return [read_policy_term(tokens[negated:])], constant_term(not negated)
    *targets, value = (
        read_policy_term(tokens[start + 1 : end])
        for start, end in zip([-1, *signs], [*signs, len(tokens)], strict=True)
    )
    if any(target.operator != "name" for target in targets):
        return [doubtful_term(tokens)], doubtful_term()
    sign = tokens[signs[-1]]
    return targets, value if sign == "=" else PolicyTerm(sign[0], (targets[-1], value))
