"""Evaluate code written as logic rules."""

from ._finding import Finding
from ._listing import split_blocks


def is_rule_code(code: str) -> bool:
    return any("=>" in block.code for block in split_blocks(code))


def evaluate_rules(code: str) -> Finding:
    return Finding(reason="Logic rules are not evaluated yet.")
