"""Answers the question of a translated policy from its code, without running it."""

from ._finding import Finding


def evaluate_policy(code: str) -> Finding:
    return Finding(reason="policies are not judged yet")
