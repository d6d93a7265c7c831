"""Scores for ShARC (Saeidi et al., EMNLP 2018), where an answer may be a question back to the user.

BLEU is sacreBLEU's. ShARC's script splits words and smooths counts differently, and gives a little less.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from .scores import Tally, class_tally, macro_recall, mean_tally

_CLASSES = ("yes", "no", "irrelevant", "more")
_BLEU_ORDERS = (1, 4)  # The two that ShARC's results are usually given with.
_LONGEST_NGRAM = 4
# A row of BLEU counts holds the two lengths, the matching n-grams of each order, and all n-grams of each.
_PERFECT_QUESTION = np.array([8, 8, 8, 7, 6, 5, 8, 7, 6, 5], dtype=float)
_WRONG_QUESTION = np.array([8, 8, 0, 0, 0, 0, 8, 7, 6, 5], dtype=float)


def follow_up_tallies(gold: Sequence[str], predicted: Sequence[str | None]) -> dict[str, Tally]:
    """`micro_accuracy` and `macro_accuracy` over four classes, and `bleu_1` and `bleu_4` of the questions.

    Each answer is "yes", "no", "irrelevant" or a follow-up question, whose class is "more". An empty
    string asks for more without a question, and None is an unreadable reply. BLEU covers the rows where
    both sides ask for more.
    """
    wanted = [_class_of(answer) for answer in gold]
    given = [None if answer is None else _class_of(answer) for answer in predicted]
    pairs = list(zip(wanted, given, strict=True))
    asking = [row for row, pair in enumerate(pairs) if pair == ("more", "more")]
    counts = _bleu_counts([gold[row] for row in asking], [predicted[row] or "" for row in asking])
    rows = np.array(asking, dtype=int)
    return {
        "micro_accuracy": mean_tally({row: one == other for row, (one, other) in enumerate(pairs)}),
        "macro_accuracy": class_tally(wanted, given, _CLASSES, macro_recall),
    } | {
        f"bleu_{order}": Tally(rows, counts, partial(_bleu, order=order), _PERFECT_QUESTION, _WRONG_QUESTION)
        for order in _BLEU_ORDERS
    }


def _class_of(answer: str) -> str:
    word = answer.strip().lower()
    return word if word in _CLASSES else "more"


def _bleu_counts(gold: Sequence[str], asked: Sequence[str]) -> np.ndarray:
    if not any(asked):
        return np.zeros((len(gold), len(_PERFECT_QUESTION)))
    from sacrebleu import BLEU  # Slow to import, and most programs ask no questions.

    bleu = BLEU(lowercase=True, effective_order=True)
    scores = [bleu.sentence_score(question, [wanted]) for wanted, question in zip(gold, asked, strict=True)]
    return np.array([[each.sys_len, each.ref_len, *each.counts, *each.totals] for each in scores], float)


def _bleu(totals: np.ndarray, order: int) -> np.ndarray:
    if not totals.any():
        return np.zeros(totals.shape[:-1])
    from sacrebleu import BLEU

    def of_corpus(row: np.ndarray) -> float:
        length, gold_length, *ngrams = map(round, row.tolist())
        matching, made = ngrams[:order], ngrams[_LONGEST_NGRAM:][:order]
        return BLEU.compute_bleu(matching, made, length, gold_length, "add-k", 1, max_ngram_order=order).score

    return np.apply_along_axis(of_corpus, -1, totals)
