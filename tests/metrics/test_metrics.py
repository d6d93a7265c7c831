import math
from itertools import permutations

import pytest
from hypothesis import given, settings, strategies as st

from code_prompting.metrics import UNREADABLE, confusion_matrix, is_correct, score_answers
from code_prompting.support import InputError

LABELS = ("yes", "no", "unknown")


def test_label_scores_match_values_worked_out_from_the_definitions():
    gold = ["yes", "yes", "yes", "no", "no", "unknown"]
    predicted = ["yes", "yes", "no", "no", "unknown", "yes"]
    # F1 is 2/3 for yes, 1/2 for no and 0 for unknown.
    assert score_answers(gold, predicted, LABELS) == pytest.approx(
        {"macro_f1": 700 / 18, "weighted_f1": 50, "accuracy": 50}
    )


@pytest.mark.parametrize(
    ("predicted", "macro_f1"),
    [
        pytest.param(["yes", "no"], 100, id="a label that never occurs is left out"),
        pytest.param(["yes", "unknown"], 100 / 3, id="a label that is only predicted counts"),
        pytest.param(["yes", None], 50, id="an unreadable reply is not a class"),
        pytest.param([None, None], 0, id="nothing is readable"),
    ],
)
def test_macro_f1_averages_over_the_labels_that_occur(predicted, macro_f1):
    assert score_answers(["yes", "no"], predicted, LABELS)["macro_f1"] == pytest.approx(macro_f1)


@pytest.mark.parametrize(
    ("gold", "predicted", "f1", "em"),
    [
        (("The blue form.",), ("blue  FORM",), 100, 100),
        (("ten working days",), ("ten days",), 80, 0),
        (("passport", "bill"), ("bill", "passport"), 100, 100),
        (("passport", "bill"), ("bill",), 50, 50),
        (("yes",), ("yes", "no"), 100 / math.e, 100 / math.e),
        (("red form", "red"), ("red form", "form"), 200 / 3, 50),
        (("yes",), (), 0, 0),
        ((), (), 100, 100),
        ((), ("no",), 0, 0),
        ((), None, 0, 0),
    ],
)
def test_span_scores(gold, predicted, f1, em):
    scores = score_answers([gold], [predicted], ())
    assert (scores["f1"], scores["em"]) == pytest.approx((f1, em))


def test_yes_no_f1_covers_only_yes_no_questions():
    scores = score_answers([("yes",), ("no",), ("by post",)], [("yes",), ("yes",), ("by post",)], ())
    assert scores["yes_no_f1"] == 50
    assert score_answers([("by post",)], [("by post",)], ())["yes_no_f1"] == 0


def test_many_answers_are_paired_whatever_their_order():
    gold = tuple(f"form {number}" for number in range(40))
    assert score_answers([gold], [gold[::-1]], ())["f1"] == pytest.approx(100)


spans = st.lists(st.text("xyz ", min_size=1, max_size=5).filter(str.strip), min_size=1, max_size=4).map(tuple)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(spans, spans)
def test_the_pairing_is_the_best_of_all_permutations(gold, predicted):
    padded = predicted + ("",) * (len(gold) - len(predicted))
    best = max(
        score_answers([(span,) for span in gold], [(span,) for span in order], ())["f1"]
        for order in permutations(padded, len(gold))
    )
    penalty = math.exp(1 - len(padded) / len(gold))
    assert score_answers([gold], [predicted], ())["f1"] == pytest.approx(best * penalty)


@pytest.mark.parametrize(
    ("gold", "predicted", "correct"),
    [
        ("yes", "yes", True),
        ("yes", "no", False),
        ("unknown", None, False),
        (("a passport", "bill"), ("Passport.",), True),
        (("passport",), ("passport", "bill"), False),
        (("passport",), (), False),
        ((), (), True),
        ((), ("no",), False),
        ((), None, False),
    ],
)
def test_is_correct(gold, predicted, correct):
    assert is_correct(gold, predicted) is correct


def test_the_confusion_matrix_keeps_unreadable_replies_apart_from_a_label_of_that_name():
    labels = ("legible", "unreadable")
    assert confusion_matrix(["legible"] * 3, ["unreadable", None, None], labels) == {
        "legible": {"legible": 0, "unreadable": 1, UNREADABLE: 2},
        "unreadable": {"legible": 0, "unreadable": 0, UNREADABLE: 0},
    }


def test_a_span_task_has_no_confusion_matrix():
    assert confusion_matrix([("yes",)], [None], ()) == {}


@pytest.mark.parametrize("function", [score_answers, confusion_matrix])
@pytest.mark.parametrize(
    ("gold", "predicted", "labels", "message"),
    [
        ([], [], LABELS, "nothing to score"),
        (["yes"], [], LABELS, "1 gold answers but 0 predictions"),
        (["yes"], ["maybe"], LABELS, "'maybe' is not a label"),
        ([None], ["yes"], LABELS, "None is not a label"),
        ([("by post",)], ["by post"], (), "not a tuple of spans"),
    ],
)
def test_bad_answers_are_refused(function, gold, predicted, labels, message):
    with pytest.raises(InputError, match=message):
        function(gold, predicted, labels)
