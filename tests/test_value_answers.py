"""Numbers and dates as answers: read from replies, scored, and sampled."""

from decimal import Decimal
from types import SimpleNamespace

import pytest
from hypothesis import given, settings, strategies as st

from code_prompting.metrics import tally_difference, tally_interval
from code_prompting.signatures import Reading, read_reply
from code_prompting.support import InputError
from code_prompting.tasks import Problem, Task, TaskData, split_task

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ("Answer: $1,250", "1250"),
        ("Answer: 75 dollars.", "75"),
        ("Answer: four weeks", "4"),
        ("**240**", "240"),
        ("**Answer:** 13.10%", "13.1"),
        ("Answer: -$5.50", "-5.5"),
        ("Answer: about 30k", "30000"),
        ("Answer: Rs. 500", "500"),
        ("Answer: $240 (2 bags at $120)", "240"),
        ("Answer: $0 (no fee is due)", "0"),
        ("Answer: $240 for 2 bags", "240"),
        ("Answer: 200 + 40 = 240", "240"),
        ("Answer: 240 = 200 + 40", "240"),
        ("Answer: 240, because rule 3 adds 40.", "240"),
        ("Answer: 240. Each of the 2 bags costs 120.", "240"),
        ("### Answer\n\n$240", "240"),
        ('{"answer": 240, "reason": "2 bags"}', "240"),
        ("<answer>240</answer>", "240"),
        (r"The final answer is $\boxed{\$1{,}250}$.", "1250"),
        (r"\[ \boxed{\frac{1}{2} \text{ days}} \]", "0.5"),
        ("2 bags at 120.\n#### 240", "240"),
        ("fee = 120\nanswer = 240  # 2 bags", "240"),
        ("Each bag is 120, so the answer is 240.", "240"),
        ("The fee for 2 bags is $240.", "240"),
        ("Each bag costs 120. Therefore you pay $240.", "240"),
        ("Bag 1: $120\nBag 2: $120\nTotal: $240", "240"),
        ("240\nEach of the 2 bags costs 120.", "240"),
        ("Answer: 120\nWait, there are two bags.\nAnswer: 240", "240"),
        ("Answer: 240\nLet me double-check: 200 + 40 = 240.", "240"),
        ("Each bag is 120, so the fee is 240.", "240"),
        ("Answer: 120\nFinal answer: 240", "240"),
        ("Answer: 240\nIf it were 3 bags, the answer would be 360.", "240"),
        ("Answer: 240\n\nQuestion: And 3 bags?\nAnswer: 360", "240"),
    ],
)
def test_reads_a_number(reply, number):
    assert read_reply(reply, answers="number").answer == number


@pytest.mark.parametrize(
    "reply",
    [
        *(f"Answer: {value}" for value in (
            "100 or 200", "100-200", "100 - 200", "100 | 200", "between 1 and 2", "at least 5", "over $50",
            "5+", "< 5", "not 240", "240 (or 300 in summer)", "240 if it is checked", "200 + 40", "2 * 2",
            "2 x 2", "2 weeks and 3 days", "two thirds", "the 3rd", "1.2.3", "5m", "10²", "unknown", "yes",
            "see section 4", "one of the fees", "5 March 2024", "100\nAnswer: 200", "\n- 100\n- 200",
            "200 plus tax", "120\nWait, two bags make 240.", "",
        )),
        "Answer: 40 for bag 1 and 45 for bag 2",
        "Answer: 1,200; 1,300",
        "Answer: the first is 100, the second is 200",
        "The first bag costs 40. The limit is 23 kg.",
        "The limit is 23 kg, but I cannot tell the fee.",
        "So we add 40 and",
        "",
    ],
)  # fmt: skip
def test_an_ambiguous_number_is_unreadable(reply):
    assert read_reply(reply, answers="number").answer is None


def test_a_number_that_the_cut_may_have_shortened_is_unreadable():
    assert read_reply("Answer: 12", answers="number", truncated=True).answer is None
    assert read_reply("Answer: 12\nThis is bec", answers="number", truncated=True).answer == "12"


def test_an_amount_in_another_unit_is_unreadable():
    replies = ("Answer: 4", "Answer: 4 wks", "Answer: 4 days")
    assert [read_reply(r, answers="number", unit="weeks").answer for r in replies] == ["4", "4", None]
    assert [Task(answers="number", unit="$").normalise(r) for r in ("5 dollars", "£5")] == ["5", None]


@pytest.mark.parametrize(
    ("reply", "day"),
    [
        ("Answer: 2024-03-05", "2024-03-05"),
        ("Answer: **Tuesday, Mar. 5th, 2024**", "2024-03-05"),
        ("Answer: 25/03/2024 (30 days after 24 February 2024)", "2024-03-25"),
        ("Notice was given on 5 February 2024. So the lease ends on 5 March 2024.", "2024-03-05"),
        ("Answer: 05/03/2024", None),
        ("Answer: 30 February 2024", None),
        ("Answer: March 2024", None),
        ("Answer: after 5 March 2024", None),
        ("Answer: after March 5, 2024", None),
        ("Answer: 5 or 6 March 2024", None),
        ("Answer: 5-6 March 2024", None),
    ],
)
def test_reads_a_date(reply, day):
    assert read_reply(reply, answers="date").answer == day


@seeded
@given(
    st.decimals(-(10**9), 10**9, places=2), st.sampled_from(["{}", "{:,}", "**{:,}**", "{:,} euros.", "{}%"])
)
def test_any_amount_is_read_back(amount, spelling):
    reading = read_reply(f"Rule 2 adds 40.\nAnswer: {spelling.format(amount)}", answers="number")
    assert reading == Reading(Task(answers="number").normalise(amount), "Rule 2 adds 40.")
    assert Decimal(str(reading.answer)) == amount


@seeded
@given(
    st.lists(st.sampled_from(["Answer:", "\n", " ", "1", ",", ".", "/", "0", "$", "=", "(", "Wait, ", "May"]))
)
def test_any_text_gives_a_canonical_value_or_nothing(pieces):
    for answers in ("number", "date"):
        answer = read_reply("".join(pieces), answers=answers).answer
        assert Task(answers=answers).normalise(answer) == answer


@pytest.mark.parametrize(
    ("answers", "tolerance", "gold", "answer", "correct"),
    [
        ("number", 0, "13.1", "1.31", False),
        ("number", 0, "13.1", "13.10%", True),
        ("number", 0.1, "0.3", "0.4", True),
        ("number", 0.1, "0.3", "0.41", False),
        ("number", "1%", "-200", "-202", True),
        ("number", "1%", "200", "203", False),
        ("date", 0, "2024-03-01", "1 March 2024", True),
        ("date", 1, "2024-03-01", "2024-02-29", True),
        ("date", 1, "2024-03-01", "2024-02-28", False),
    ],
)
def test_scores_exactly_or_within_the_tolerance(answers, tolerance, gold, answer, correct):
    task = Task(answers=answers, tolerance=tolerance)
    assert task.is_correct(gold, task.normalise(answer)) is correct


@pytest.mark.parametrize(
    "options",
    [
        {"tolerance": 1},
        {"answers": "number", "tolerance": -1},
        {"answers": "number", "tolerance": "a bit"},
        {"answers": "number", "tolerance": float("nan")},
        {"answers": "date", "tolerance": "5%"},
    ],
)
def test_refuses_a_tolerance_that_means_nothing(options):
    with pytest.raises(InputError, match="tolerance"):
        Task(**options)


def fee_problems(fees):
    return [
        Problem(document="Fees.", question=f"Case {row}?", answer=str(fee)) for row, fee in enumerate(fees)
    ]


def test_numbers_have_scores_and_intervals():
    task, problems = Task(answers="number", tolerance=1), fee_problems(range(200))
    near = task.tallies(problems, [SimpleNamespace(answer=str(row + row % 4)) for row in range(200)])
    silent = task.tallies(problems, [SimpleNamespace(answer=None)] * 200)
    assert {name: tally.score() for name, tally in near.items()} == {"accuracy": 50, "em": 25}
    assert tally_interval(near["accuracy"]) == pytest.approx((50, 43.1, 56.9), abs=0.5)
    assert tally_difference(near["accuracy"], silent["accuracy"]).low > 40


def test_a_sample_does_not_favour_rare_values():
    data = TaskData(task=Task(answers="number"), parts={"all": fee_problems([0] * 600 + [*range(1, 201)])})
    sample = split_task(data, test_size=60).test
    assert 35 <= sum(problem.answer == "0" for problem in sample) <= 55
