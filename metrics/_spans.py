"""ConditionalQA's official score for one question, with conditions ignored (Sun et al., ACL 2022)."""

import math
import re
import string
from collections import Counter
from collections.abc import Callable, Sequence

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")

Words = tuple[str, ...]
Similarity = Callable[[Words, Words], float]


def normalised_words(span: str) -> Words:
    return tuple(_ARTICLES.sub(" ", span.lower().translate(_PUNCTUATION)).split())


def exact_match(gold: Words, predicted: Words) -> float:
    return float(gold == predicted)


def word_f1(gold: Words, predicted: Words) -> float:
    if not gold or not predicted:
        return exact_match(gold, predicted)
    shared = (Counter(gold) & Counter(predicted)).total()
    return 2 * shared / (len(gold) + len(predicted))


def span_credit(gold: Sequence[str], predicted: Sequence[str], similarity: Similarity) -> float:
    """The credit, from 0 to 1, for the best one-to-one pairing, less a penalty for surplus spans."""
    if not gold:
        return float(not predicted)
    wanted = [normalised_words(span) for span in gold]
    given = [normalised_words(span) for span in predicted] + [()] * (len(gold) - len(predicted))
    paired = _best_pairing([[similarity(one, other) for other in given] for one in wanted])
    return paired / len(wanted) * math.exp(1 - len(given) / len(wanted))


def _best_pairing(similarities: list[list[float]]) -> float:
    """The sum that the official script finds by trying every permutation."""
    if len(similarities) == 1:
        return max(similarities[0])
    from scipy.optimize import linear_sum_assignment  # Slow to import, and most questions have one answer.

    rows, columns = linear_sum_assignment(similarities, maximize=True)
    return sum(similarities[row][column] for row, column in zip(rows, columns, strict=True))
