"""Scores for a set of answers. A prediction of None is an unreadable reply: wrong, and never a class."""

from collections import Counter
from collections.abc import Sequence

from ..support import InputError
from ._spans import normalised_words
from ._tallies import Answer, check_answers, metric_names, tally

# The confusion matrix's column for unreadable replies. The brackets keep it apart from a task's own
# label "unreadable".
UNREADABLE = "(unreadable)"


def score_answers(
    gold: Sequence[Answer], predicted: Sequence[Answer | None], labels: Sequence[str]
) -> dict[str, float]:
    """Percentages: `macro_f1`, `weighted_f1` and `accuracy`, or without labels `f1`, `em` and `yes_no_f1`.

    Macro F1 averages over the labels that occur in `gold` or `predicted`. `yes_no_f1` covers the
    questions with a gold answer of yes or no, and is 0 where there are none.

    Args:
        gold: The right answer of each row: a label, or a tuple of spans.
        predicted: The answer given for each row, or None where the reply was unreadable.
        labels: The task's labels. A span task has none.

    Example:
        >>> score_answers(["yes", "no"], ["yes", None], ("yes", "no"))
        {'macro_f1': 50.0, 'weighted_f1': 50.0, 'accuracy': 50.0}
    """
    return {metric: tally(gold, predicted, labels, metric).score() for metric in metric_names(labels)}


def is_correct(gold: Answer, predicted: Answer | None) -> bool:
    """Whether one answer is right. Some of the gold spans will do, provided that no other is given."""
    if predicted is None or isinstance(gold, str) or isinstance(predicted, str):
        return gold == predicted
    if not predicted:
        return not gold
    return set(map(normalised_words, predicted)) <= set(map(normalised_words, gold))


def confusion_matrix(
    gold: Sequence[Answer], predicted: Sequence[Answer | None], labels: Sequence[str]
) -> dict[str, dict[str, int]]:
    """Counts by gold label, then by predicted label or `UNREADABLE`. Empty for a span task.

    Args:
        gold, predicted, labels: As for `score_answers`.
    """
    check_answers(gold, predicted, labels)
    if not labels:
        return {}
    if UNREADABLE in labels:
        raise InputError(f"The label {UNREADABLE!r} is kept for replies that cannot be read. Rename it.")
    pairs = Counter(zip(gold, predicted, strict=True))
    return {
        wanted: {given: pairs[wanted, given] for given in labels} | {UNREADABLE: pairs[wanted, None]}
        for wanted in labels
    }
