"""How the search orders its calls and drops weak candidates, on a simulated model."""

import threading
import time
from collections import Counter
from itertools import groupby, pairwise
from statistics import mean

import optuna
import pytest
from scripted import guess
from searching import DEV, HELD_OUT, LOGIC, TRAIN, run, served, shown, simulated

from code_prompting.models import BudgetExceeded, Ledger
from code_prompting.optimize import DemoSearch, evaluate
from code_prompting.optimize.race import Race
from code_prompting.programs import CodeProgram, TextProgram
from code_prompting.tasks import load_task, split_task


def test_candidates_are_scored_together_to_fill_a_server(server):
    """No candidate has more than 9 calls in the first round, yet 27 are held at once."""
    arrivals, full = iter(range(10**6)), threading.Barrier(27, timeout=20)

    def hold(body):
        if 9 <= next(arrivals) < 9 + full.parties:
            full.wait()
        return guess(body)

    run(served(server, hold, concurrency=32), trials=8)
    assert not full.broken


def test_a_single_slot_gets_each_prompt_in_long_runs_so_that_its_prefix_cache_hits(server):
    server.delay = 0.01
    run(served(server, concurrency=1), CodeProgram(LOGIC), trials=2)
    prompts = [str(body["messages"][:-1]) for body in server.requests]
    assert len(list(groupby(prompts))) <= len(prompts) / 5


def test_questions_on_one_document_are_sent_in_a_row(server):
    rows = split_task(load_task("example"), test_size=30).test
    program = TextProgram()
    program.set_models(served(server, guess, concurrency=1))
    # The first reply is slow, so that every other call is waiting by then.
    server.script = lambda body: time.sleep(0.5 * (len(server.requests) == 1)) or guess(body)
    evaluate(program, rows)
    documents = [shown(body).partition("Facts:")[0] for body in server.requests]
    assert len(list(groupby(documents))) == len({row.document for row in rows}) < len(rows)


@pytest.mark.parametrize("spread", [0, 12])
def test_racing_saves_as_much_when_candidates_are_close(spread):
    model = simulated(spread=spread)
    run(model, dev=HELD_OUT[:100], trials=19)
    assert len(model.requests) <= 19 * 100 / 3.9


def test_racing_finds_a_clearly_better_prompt():
    gains = []
    for seed in range(3):
        model = simulated(spread=15, seed=seed)
        first, best = (run(model, dev=HELD_OUT[:100], trials=n, seed=seed)[1] for n in (1, 19))
        gains.append(evaluate(best, HELD_OUT[100:]).score - evaluate(first, HELD_OUT[100:]).score)
    assert mean(gains) > 5


def test_a_perfect_first_candidate_ends_the_search(server):
    search, _ = run(served(server, lambda body: f"Answer: {LOGIC.labels[int(shown(body).split()[6]) % 3]}"))
    assert [(trial["score"], trial["state"]) for trial in search.trials()] == [(100, "complete")]
    assert len(server.requests) == len(DEV)


def test_early_rounds_see_every_class_of_a_sorted_dev_set():
    model = simulated()
    run(model, dev=sorted(DEV, key=lambda row: row.answer), trials=8)
    numbers = [int(request[-1].split()[6]) for request in model.requests[:9]]
    assert Counter(n % 3 for n in numbers) == {0: 3, 1: 3, 2: 3}


def test_between_equal_candidates_the_shortest_prompt_wins(server):
    search, _ = run(served(server, lambda body: "Answer: yes"), trials=8)
    trials = search.trials()
    shortest = min(trial["prompt_tokens"] for trial in trials)
    assert [trial["prompt_tokens"] for trial in trials if trial["chosen"]] == [shortest]
    assert shortest < max(trial["prompt_tokens"] for trial in trials)


def test_every_plan_starts_with_all_candidates_and_ends_with_all_problems():
    for candidates in (1, 2, 3, 4, 8, 19, 100, 5000):
        for size in (*range(1, 40), 100, 20_000):
            plan = Race(candidates, size).rounds
            assert (plan[0].candidates, plan[-1].problems) == (candidates, size)
            assert all(a.problems < b.problems and a.candidates > b.candidates > 1 for a, b in pairwise(plan))
            assert (len(plan) == 1) == (candidates <= 2 or size <= 12)


def test_a_search_stopped_by_the_budget_keeps_its_best_so_far(server):
    student, search = TextProgram(LOGIC, max_tokens=50), DemoSearch(trials=8)
    student.set_models(served(server, ledger=Ledger(budget_tokens=12_000), concurrency=1))
    with pytest.raises(BudgetExceeded):
        search.compile(student, trainset=TRAIN, valset=DEV)
    scored = [trial for trial in search.trials() if trial["state"] != "unscored"]
    assert 1 < len(scored) < 8
    assert [trial["score"] for trial in scored if trial["chosen"]] == [max(t["score"] for t in scored)]
    assert search.best().answer.demos
    assert len(search.study().get_trials(states=[optuna.trial.TrialState.PRUNED])) == len(scored)
