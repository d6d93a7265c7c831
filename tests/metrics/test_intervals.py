import runpy
from pathlib import Path

import pytest

from code_prompting.metrics import paired_difference, sample_warning, score_answers, score_interval
from code_prompting.support import InputError

LABELS = ("yes", "no", "unknown")
ACCURACY = {"labels": LABELS, "metric": "accuracy"}
SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "interval_coverage.py"))


def gold_answers(rows):
    return [LABELS[row % 3] for row in range(rows)]


def wrong_on(rows, gold):
    return [None if row in rows else answer for row, answer in enumerate(gold)]


def width(interval):
    return interval.high - interval.low


@pytest.mark.parametrize(
    ("answers", "documents", "lead"), [("skewed", None, 0), ("balanced", 20, 0.25), ("spans", 34, 0)]
)
def test_simulated_coverage_at_200_rows(answers, documents, lead):
    setting = SIMULATION["Setting"](answers, documents=documents, lead=lead)
    assert 93 <= SIMULATION["coverage"](setting, samples=600) <= 97


@pytest.mark.parametrize("metric", ["macro_f1", "weighted_f1", "accuracy"])
def test_intervals_surround_the_reported_scores(metric):
    gold = gold_answers(200)
    ours, theirs = wrong_on(range(20), gold), wrong_on(range(10, 80), gold)
    our_score, their_score = (score_answers(gold, answers, LABELS)[metric] for answers in (ours, theirs))
    score = score_interval(gold, ours, labels=LABELS, metric=metric)
    difference = paired_difference(gold, ours, theirs, labels=LABELS, metric=metric)
    assert score.low < score.value == our_score < score.high
    assert 0 < difference.low < difference.value == our_score - their_score < difference.high


def test_a_large_sample_agrees_with_the_textbook_interval():
    gold = gold_answers(20_000)
    interval = score_interval(gold, wrong_on(range(10_000), gold), **ACCURACY)
    assert width(interval) == pytest.approx(2 * 1.96 * 50 / 20_000**0.5, rel=0.06)


def test_the_seed_fixes_the_interval_and_swapping_programs_mirrors_it():
    gold = gold_answers(90)
    ours, theirs = wrong_on(range(20), gold), wrong_on(range(10, 50), gold)
    forward = paired_difference(gold, ours, theirs, **ACCURACY, seed=3)
    backward = paired_difference(gold, theirs, ours, **ACCURACY, seed=3)
    assert backward == pytest.approx((-forward.value, -forward.high, -forward.low))
    assert paired_difference(gold, ours, theirs, **ACCURACY, seed=4) != forward


def test_a_lead_that_comes_from_one_document_is_no_verdict():
    gold = gold_answers(240)
    baseline = wrong_on(range(20), gold)
    assert paired_difference(gold, gold, baseline, **ACCURACY).low > 0
    assert (
        paired_difference(gold, gold, baseline, **ACCURACY, groups=[row // 20 for row in range(240)]).low < 0
    )


@pytest.mark.parametrize("metric", ["macro_f1", "accuracy"])
@pytest.mark.parametrize(("rows", "wins"), [(1, 1), (2, 2), (5, 5), (200, 0), (200, 5)])
def test_five_wins_or_fewer_are_no_verdict(rows, wins, metric):
    gold = gold_answers(rows)
    interval = paired_difference(gold, gold, wrong_on(range(wins), gold), labels=LABELS, metric=metric)
    assert interval.low < 0 < interval.high


@pytest.mark.parametrize("documents", [1, 2, 5])
def test_a_few_documents_that_agree_give_no_tighter_interval_than_rows(documents):
    gold = gold_answers(200)
    baseline = wrong_on(range(100), gold)
    groups = [row % documents for row in range(200)]
    by_document = paired_difference(gold, gold, baseline, **ACCURACY, groups=groups)
    assert width(by_document) > 0.9 * width(paired_difference(gold, gold, baseline, **ACCURACY))


def test_a_perfect_score_is_still_uncertain():
    gold = gold_answers(30)
    interval = score_interval(gold, gold, **ACCURACY)
    assert interval.value == interval.high == 100
    assert interval.low == pytest.approx(88.4, abs=3)  # The exact binomial bound.


def test_a_metric_that_covers_no_row_has_the_widest_interval():
    gold = [("by post",)] * 50
    assert paired_difference(gold, gold, [None] * 50, labels=(), metric="yes_no_f1") == (0, -100, 100)


@pytest.mark.parametrize(
    ("rows", "groups", "message"),
    [(30, 30, "rows, and this has 30"), (500, 4, "has 4"), (500, 1, "one document")],
)
def test_small_samples_get_a_warning(rows, groups, message):
    assert message in sample_warning(rows, groups)


def test_a_large_enough_sample_gets_no_warning():
    assert sample_warning(100, 12) is None


@pytest.mark.parametrize(
    ("options", "message"),
    [({"metric": "f1"}, "Use one of: macro_f1"), ({"groups": ["a"]}, "3 rows but 1 groups")],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        score_interval(gold_answers(3), gold_answers(3), **ACCURACY | options)
