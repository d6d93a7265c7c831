"""Scores for a set of answers. A prediction of None is an unreadable reply: wrong, and never a class.

Every metric is a formula over counts that add up across rows. Scoring a resample then takes one weighted
sum, and a score and its interval share one definition.
"""

import math
import re
import string
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..support import InputError

# A label, or the spans that answer a question; no spans means that it is unanswerable.
Answer = str | tuple[str, ...]
Formula = Callable[[np.ndarray], np.ndarray]
# The confusion matrix's column for unreadable replies. The brackets keep it apart from a task's own
# label "unreadable".
UNREADABLE = "(unreadable)"
_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")

Words = tuple[str, ...]


@dataclass(frozen=True)
class Tally:
    """One program's counts, a line for each of the `rows` that the metric covers.

    `formula` turns summed counts (the last axis) into a percentage. `hit` and `miss` are the counts
    that one more right or wrong answer would add.
    """

    rows: np.ndarray
    counts: np.ndarray
    formula: Formula
    hit: np.ndarray
    miss: np.ndarray

    def score(self) -> float:
        return float(self.formula(self.counts.sum(axis=0)))


def metric_names(labels: Sequence[str]) -> tuple[str, ...]:
    return ("macro_f1", "weighted_f1", "accuracy") if labels else ("f1", "em", "yes_no_f1")


def check_rows(gold: Sequence[object], predicted: Sequence[object]) -> None:
    if len(gold) != len(predicted):
        raise InputError(
            f"There are {len(gold)} gold answers but {len(predicted)} predictions. "
            "Give one prediction a row, with None for a reply that could not be read."
        )
    if len(gold) == 0:
        raise InputError("There is nothing to score. Give at least one row with a gold answer.")


def _check_answers(gold: Sequence[Answer], predicted: Sequence[Answer | None], labels: Sequence[str]) -> None:
    check_rows(gold, predicted)
    for answer in (*gold, *(answer for answer in predicted if answer is not None)):
        if labels and answer not in labels:
            raise InputError(f"{answer!r} is not a label of this task. Use one of: {', '.join(labels)}.")
        if not labels and not isinstance(answer, tuple | list):
            raise InputError(f"{answer!r} is not a tuple of spans. Give a tuple, or name the task's labels.")


def tally(
    gold: Sequence[Answer], predicted: Sequence[Answer | None], labels: Sequence[str], metric: str
) -> Tally:
    if metric not in (names := metric_names(labels)):
        raise InputError(f"This task has no metric {metric!r}. Use one of: {', '.join(names)}.")
    _check_answers(gold, predicted, labels)
    if metric in ("macro_f1", "weighted_f1"):
        return class_tally(gold, predicted, labels, _macro_f1 if metric == "macro_f1" else _weighted_f1)
    if metric == "accuracy":
        return mean_tally({row: float(answer == predicted[row]) for row, answer in enumerate(gold)})
    credit = {
        row: 0.0 if given is None else _span_credit(tuple(wanted), tuple(given), metric == "em")
        for row, (wanted, given) in enumerate(zip(gold, predicted, strict=True))
        if metric != "yes_no_f1" or "yes" in wanted or "no" in wanted
    }
    return mean_tally(credit)


def mean_tally(credit_by_row: Mapping[int, float]) -> Tally:
    """Counts are a row's credit, and 1 for the row itself."""
    credit = np.fromiter(credit_by_row.values(), float)
    return Tally(
        rows=np.fromiter(credit_by_row, int),
        counts=np.column_stack([credit, np.ones_like(credit)]),
        formula=lambda totals: 100 * _ratio(totals[..., 0], totals[..., 1]),
        hit=np.array([1.0, 1.0]),
        miss=np.array([0.0, 1.0]),
    )


def class_tally(
    gold: Sequence[Answer], predicted: Sequence[Answer | None], labels: Sequence[str], formula: Formula
) -> Tally:
    """Counts are three blocks with a column for each label: in gold, predicted, and both."""
    column: dict[Answer | None, int] = {label: index for index, label in enumerate(labels)}
    wanted, given = (
        np.array([column.get(answer, -1) for answer in answers])[:, None] == np.arange(len(labels))
        for answers in (gold, predicted)
    )
    # An extra row is shared equally among the gold classes, as the rare ones are the least certain.
    share = wanted.any(axis=0) / wanted.any(axis=0).sum()
    return Tally(
        rows=np.arange(len(gold)),
        counts=np.hstack([wanted, given, wanted & given]),
        formula=formula,
        hit=np.concatenate([share, share, share]),
        miss=np.concatenate([share, share, np.zeros_like(share)]),
    )


def _macro_f1(totals: np.ndarray) -> np.ndarray:
    wanted, given, both = np.split(totals, 3, axis=-1)
    return 100 * np.average(_ratio(2 * both, wanted + given), weights=wanted + given > 0, axis=-1)


def _weighted_f1(totals: np.ndarray) -> np.ndarray:
    wanted, given, both = np.split(totals, 3, axis=-1)
    return 100 * np.average(_ratio(2 * both, wanted + given), weights=wanted, axis=-1)


def macro_recall(totals: np.ndarray) -> np.ndarray:
    wanted, _, both = np.split(totals, 3, axis=-1)
    return 100 * np.average(_ratio(both, wanted), weights=wanted > 0, axis=-1)


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Zero where there is nothing to divide, as in scikit-learn and ConditionalQA's script."""
    return part / np.where(whole > 0, whole, 1)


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
    return set(map(_normalised_words, predicted)) <= set(map(_normalised_words, gold))


def confusion_matrix(
    gold: Sequence[Answer], predicted: Sequence[Answer | None], labels: Sequence[str]
) -> dict[str, dict[str, int]]:
    """Counts by gold label, then by predicted label or `UNREADABLE`. Empty for a span task.

    Args:
        gold, predicted, labels: As for `score_answers`.
    """
    _check_answers(gold, predicted, labels)
    if not labels:
        return {}
    if UNREADABLE in labels:
        raise InputError(f"The label {UNREADABLE!r} is kept for replies that cannot be read. Rename it.")
    pairs = Counter(zip(gold, predicted, strict=True))
    return {
        wanted: {given: pairs[wanted, given] for given in labels} | {UNREADABLE: pairs[wanted, None]}
        for wanted in labels
    }


def _normalised_words(span: str) -> Words:
    return tuple(_ARTICLES.sub(" ", span.lower().translate(_PUNCTUATION)).split())


def _similarity(gold: Words, predicted: Words, exact: bool) -> float:
    """Whether two spans match exactly, or else the F1 of their words."""
    if exact or not gold or not predicted:
        return float(gold == predicted)
    shared = (Counter(gold) & Counter(predicted)).total()
    return 2 * shared / (len(gold) + len(predicted))


@lru_cache(4096)  # Programs and seeds mostly give the same answers.
def _span_credit(gold: tuple[str, ...], predicted: tuple[str, ...], exact: bool) -> float:
    """ConditionalQA's credit for one question, from 0 to 1, with conditions ignored (Sun et al., ACL 2022).

    Spans are paired one to one in the best way, and surplus ones are penalised.
    """
    if not gold:
        return float(not predicted)
    wanted = [_normalised_words(span) for span in gold]
    given = [_normalised_words(span) for span in predicted] + [()] * (len(gold) - len(predicted))
    paired = _best_pairing([[_similarity(one, other, exact) for other in given] for one in wanted])
    return paired / len(wanted) * math.exp(1 - len(given) / len(wanted))


def _best_pairing(similarities: list[list[float]]) -> float:
    """The sum that the official script finds by trying every permutation."""
    if len(similarities) == 1:
        return max(similarities[0])
    from scipy.optimize import linear_sum_assignment  # Slow to import, and most questions have one answer.

    rows, columns = linear_sum_assignment(similarities, maximize=True)
    return sum(similarities[row][column] for row, column in zip(rows, columns, strict=True))
