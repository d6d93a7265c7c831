"""A lenient reader of code in the policy dialect: the assignments and `if` statements that models write."""

from ._evaluate import evaluate_policy as evaluate_policy
