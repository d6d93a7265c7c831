"""What a task makes of any module's answers, and ShARC's own scores."""

import json
from enum import Enum

import dspy
import pytest
import sacrebleu

from code_prompting.metrics import tally_interval
from code_prompting.support import InputError
from code_prompting.tasks import Problem, Task, load_task

Verdict = Enum("Verdict", {"NO": "no"})


def scores(task, problems, predictions):
    return {name: tally.score() for name, tally in task.tallies(problems, predictions).items()}


def problem(answer, **fields):
    return Problem(document="Members swim free.", question="Do I swim free?", answer=answer, **fields)


@pytest.mark.parametrize(
    ("task", "raw", "answer"),
    [
        (Task(), True, "yes"),
        (Task(), "**No.**", "no"),
        (Task(), Verdict.NO, "no"),
        (Task(), "No, because she is 17.", "no"),
        (Task(), "No rule applies", None),
        (Task(), "yes, no", None),
        (Task(labels=("pass", "fail"), truth={"true": "pass", "false": "fail"}), False, "fail"),
        (Task(answers="span"), "a pass | a ticket", ("a pass", "a ticket")),
        (Task(labels=()), "Unanswerable.", ()),
        (Task(answers="number"), 1250.0, "1250"),
        (Task(answers="number"), 0, "0"),
        (Task(answers="number"), True, None),
        (Task(answers="number"), float("inf"), None),
        (Task(answers="date"), "March 5, 2024", "2024-03-05"),
    ],
)
def test_normalises_any_modules_output(task, raw, answer):
    assert task.normalise(raw) == answer


@pytest.mark.parametrize("task", [Task(), Task(labels=()), Task(answers="number", tolerance="2%", unit="$")])
def test_a_description_gives_the_task_back(task):
    assert Task.from_description(json.loads(json.dumps(task.describe()))) == task


@pytest.mark.parametrize("wrap", [bool, float, lambda score: dspy.Prediction(score=score)])
def test_a_function_can_be_the_metric(wrap):
    def cautious(example, prediction, trace=None):
        return wrap(prediction.answer.lower() in (example.answer, "unknown"))

    predictions = [dspy.Prediction(answer=answer) for answer in ("yes", "unknown", "no", None)]
    task = Task(metric=cautious)
    found = scores(task, [problem("yes")] * 4, predictions)
    assert (found[task.metric_name], found["accuracy"]) == (50, 25)
    with pytest.raises(InputError, match="give it again"):
        Task.from_description(task.describe()).tallies([problem("yes")] * 4, predictions)


@pytest.mark.parametrize("result", [None, "good", 7, float("nan")])
def test_a_metric_must_give_a_score(result):
    with pytest.raises(InputError, match="from 0 to 1"):
        Task(metric=lambda *_: result).tallies([problem("yes")], [dspy.Prediction(answer="yes")])


def test_follow_up_questions_are_scored_in_four_classes_and_by_bleu():
    wanted = ["Are you a member of the club?", "Do you live in the town?"]
    asked = ["Are you a MEMBER of a club?", "Do you live here?"]
    rows = [
        (problem("yes"), "yes", ""),
        (problem("yes"), "yes", "Is a question beside a decision ignored?"),
        (problem("yes"), None, ""),
        (problem("no"), "unknown", "Is a needless question left out of BLEU?"),
        (problem("unknown", follow_up="Irrelevant"), "unknown", "irrelevant"),
        (problem("unknown", follow_up="Irrelevant"), "unknown", ""),
        (problem("unknown", follow_up=wanted[0]), "unknown", asked[0]),
        (problem("unknown", follow_up=wanted[1]), "unknown", asked[1]),
    ]
    problems = [row[0] for row in rows]
    predictions = [dspy.Prediction(answer=answer, follow_up=question) for _, answer, question in rows]
    found = scores(Task(), problems, predictions)
    assert found["micro_accuracy"] == 100 * 5 / 8
    assert found["macro_accuracy"] == pytest.approx(100 * (2 / 3 + 0 + 1 / 2 + 1) / 4)
    for order in (1, 4):
        bleu = sacrebleu.BLEU(lowercase=True, smooth_method="add-k", max_ngram_order=order)
        assert found[f"bleu_{order}"] == pytest.approx(bleu.corpus_score(asked, [wanted]).score)
    value, low, high = tally_interval(Task().tallies(problems, predictions)["bleu_4"])
    assert low < value < high


def test_sharcs_own_answers_score_full_marks(reference_data):
    data = load_task("sharc", data_dir=reference_data / "benchmarks")
    dev = data.parts["dev"]
    assert list(scores(data.task, dev, dev).values()) == pytest.approx([100] * 7)
    unasked = scores(data.task, dev, [dspy.Prediction(answer=row.answer) for row in dev])
    assert (unasked["macro_accuracy"], unasked["bleu_4"]) == (75, 0)
