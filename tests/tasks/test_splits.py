from collections import Counter
from dataclasses import replace

import pytest

from code_prompting.support import InputError
from code_prompting.tasks import Problem, Task, TaskData, answer_class, sample_problems, split_task


def cases(count, *, documents=None, labels=("yes", "no", "unknown"), name="case"):
    return [
        Problem(
            id=f"{name}{index}",
            document=f"Policy {index * (documents or count) // count}.",
            question=f"{name} {index}?",
            answer=labels[index % len(labels)],
        )
        for index in range(count)
    ]


def data(**parts):
    return TaskData(task=Task(), parts=parts)


def sides(splits):
    return splits.train, splits.dev, splits.test


def labels_of(problems):
    return Counter(problem.answer for problem in problems)


BENCHMARK = data(train=cases(60, name="train"), dev=cases(300))


def test_samples_are_proportional_and_hold_every_class():
    problems = cases(200, labels=("yes",) * 14 + ("no",) * 5 + ("refer",))
    assert labels_of(sample_problems(problems, 3, 0)) == {"yes": 1, "no": 1, "refer": 1}
    assert labels_of(sample_problems(problems, 40, 0)) == {"yes": 28, "no": 10, "refer": 2}


def test_samples_follow_the_seed_and_not_the_order_of_rows():
    problems = cases(90)
    assert sample_problems(problems, 30, 1) == sample_problems(problems[::-1], 60, 1)[:30]
    assert sample_problems(problems, 30, 1) != sample_problems(problems, 30, 2)


def test_smaller_runs_are_prefixes_whatever_the_other_sizes():
    small = split_task(BENCHMARK, train_size=9, dev_size=60, test_size=30)
    large = split_task(BENCHMARK, train_size=30, dev_size=12, test_size=90)
    assert (small.train, small.dev[:12], small.test) == (large.train[:9], large.dev, large.test[:30])
    assert labels_of(small.test) == {"yes": 10, "no": 10, "unknown": 10}
    assert "dev was divided" in small.notes[0]


def test_without_a_test_sample_dev_is_whole_and_starts_the_same():
    whole, halved = split_task(BENCHMARK, test_size=0), split_task(BENCHMARK)
    assert (len(whole.dev), whole.test, whole.notes) == (300, [], ())
    assert whole.dev[:150] == halved.dev


def test_the_boundary_moves_when_both_sizes_fit():
    moved, halved = split_task(BENCHMARK, dev_size=30, test_size=270), split_task(BENCHMARK)
    assert (moved.dev, moved.test[:150]) == (halved.dev[:30], halved.test)
    assert len({*moved.dev, *moved.test}) == 300


def test_too_large_a_size_takes_what_exists_and_says_so():
    splits = split_task(BENCHMARK, train_size=1000)
    assert len(splits.train) == 60
    assert "--train-size is 1,000, but train has only 60 problems." in splits.notes
    with pytest.raises(InputError, match="--dev-size must be 0 or more"):
        split_task(BENCHMARK, dev_size=-1)


@pytest.mark.parametrize("seed", range(5))
def test_a_documents_questions_stay_on_one_side(seed):
    problems = cases(144, documents=12)
    problems[0] = replace(problems[0], answer="stray")
    splits = split_task(data(all=problems), seed=seed)
    assert sum(len({problem.document for problem in side}) for side in sides(splits)) == 12
    assert sum(map(len, sides(splits))) == 144
    assert min(map(len, sides(splits))) >= 36


def test_one_policy_is_divided_by_case_with_every_label_on_each_side():
    splits = split_task(data(all=cases(9, documents=1)))
    assert [len(labels_of(side)) for side in sides(splits)] == [3, 3, 3]
    assert "Too few documents (1)" in splits.notes[1]


def test_no_case_is_on_two_sides():
    problems = cases(30, documents=1)
    copies = [replace(problem, id="copy", question=problem.question.upper()) for problem in problems]
    divided = split_task(data(all=problems + copies))
    assert sum(len({problem.question.lower() for problem in side}) for side in sides(divided)) == 30

    given = split_task(data(train=problems[:12], dev=problems[12:20], test=copies[:2] + problems[20:]))
    assert [len(side) for side in sides(given)] == [10, 8, 12]
    assert "Left out of train: 2" in given.notes[0]


def test_a_missing_dev_comes_from_train_and_leaves_test_alone():
    test = cases(12, name="test")
    splits = split_task(data(train=cases(30), test=test))
    assert (len(splits.train), len(splits.dev), set(splits.test)) == (12, 18, set(test))


def test_answer_classes():
    answers = ["refer", (), ("Yes",), ("no", "yes"), ("ten days",)]
    assert list(map(answer_class, answers)) == ["refer", "unanswerable", "yes", "no", "span"]


@pytest.mark.parametrize("sizes", [(20, 30), (30, 200)])
@pytest.mark.parametrize("source", [BENCHMARK, data(all=cases(300, documents=30))])
def test_the_seed_draws_other_train_and_dev_samples_and_the_same_test(source, sizes):
    first, second = (
        split_task(source, train_size=9, dev_size=sizes[0], test_size=sizes[1], seed=seed) for seed in (0, 7)
    )
    assert first.test == second.test
    assert first.train != second.train and first.dev != second.dev
