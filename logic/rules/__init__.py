"""A prover for code in the logic dialect: facts, rules that other rules can defeat, and preferences."""

from ._evaluate import evaluate_rules as evaluate_rules
