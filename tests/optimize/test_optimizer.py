"""The search, on a simulated model. Its scores test the search, and say nothing of real models."""

from collections import Counter
from dataclasses import replace

import dspy
import optuna
import pytest
from scripted import Raw, guess, is_translation
from searching import BARE, DEV, LOGIC, TRAIN, problems, run, served, shown, simulated

from code_prompting.models import ModelError, estimate_tokens
from code_prompting.optimize import DemoSearch, evaluate
from code_prompting.programs import CodeProgram, TextProgram
from code_prompting.support import InputError
from code_prompting.tasks import Task


def classes(program):
    return Counter(demo["answer"] for demo in program.answer.demos)


def test_compile_takes_dspy_examples_and_leaves_the_student_alone():
    def examples(rows):
        return [dspy.Example(**row.inputs(), answer=row.answer).with_inputs(*row.inputs()) for row in rows]

    student, search = CodeProgram(LOGIC), DemoSearch(trials=3)
    with dspy.context(lm=simulated()):
        compiled = search.compile(student, trainset=examples(TRAIN), valset=examples(DEV))
        (chosen,) = (trial for trial in search.trials() if trial["chosen"])
        assert evaluate(compiled, DEV).score == pytest.approx(chosen["score"])
    assert isinstance(search, dspy.teleprompt.Teleprompter)
    assert set(classes(compiled)) == set(LOGIC.labels)
    assert max(classes(compiled).values()) == chosen["params"]["per_class"]
    assert not student.answer.demos


def test_only_traces_that_end_in_the_right_answer_become_demonstrations(server):
    def wrong_on_odd_numbers(body):
        n = int(shown(body).split()[6])
        return f"Thought {n}.\nAnswer: {LOGIC.labels[(n + n % 2) % 3]}"

    run(served(server, wrong_on_odd_numbers), train=BARE, dev=DEV[:3], trials=6)
    replies = {m["content"] for body in server.requests for m in body["messages"] if m["role"] == "assistant"}
    assert len(replies) > 3
    assert replies <= {f"Thought {n}.\nAnswer: {LOGIC.labels[n % 3]}" for n in range(0, 30, 2)}


def test_annotated_reasoning_is_used_and_costs_no_call():
    model = simulated()
    _, compiled = run(model, trials=1)
    assert {demo["cot"] for demo in compiled.answer.demos} <= {row.rationale for row in TRAIN}
    assert len(model.requests) == len(DEV)


@pytest.mark.parametrize(
    ("takes_hints", "cot", "how"),
    [(True, "As told.", "when told the answer"), (False, "", "the answer with no reasoning")],
)
def test_a_class_with_no_trace_still_gets_a_demonstration(server, takes_hints, cot, how):
    def always_yes(body):
        _, hinted, hint = shown(body).partition("The right answer is ")
        return f"As told.\nAnswer: {hint.split('.')[0]}" if hinted and takes_hints else "Surely.\nAnswer: yes"

    search, compiled = run(served(server, always_yes), train=BARE, dev=DEV[:3], trials=1)
    assert {d["answer"]: d["cot"] for d in compiled.answer.demos} == {
        "yes": "Surely.",
        "no": cot,
        "unknown": cot,
    }
    assert [how in note for note in search.notes] == [True, True]
    assert not any("right answer" in demo["nl"] for demo in compiled.answer.demos)


def test_a_class_absent_from_train_is_reported():
    search, compiled = run(simulated(), train=[row for row in TRAIN if row.answer != "no"], trials=1)
    assert set(classes(compiled)) == {"yes", "unknown"}
    assert search.notes == ["No training problem is labelled no, so no demonstration is."]


@pytest.mark.parametrize(("metric", "per_class"), [("accuracy", 1), ("macro_f1", 2)])
def test_the_objective_is_the_tasks_own_metric(server, metric, per_class):
    labels = ("yes", "no")
    dev = problems(100, 108, ("yes",)) + problems(108, 110, ("no",))

    def common_or_careful(body):
        """With two demonstrations, 80% right and never "no". With more, 70% right, and finds each "no"."""
        return (
            "Answer: no"
            if len(body["messages"]) > 6 and int(shown(body).split()[6]) >= 105
            else "Answer: yes"
        )

    student = TextProgram(Task(labels=labels, metric=metric))
    _, compiled = run(served(server, common_or_careful), student, problems(0, 4, labels), dev, trials=8)
    assert classes(compiled) == dict.fromkeys(labels, per_class)


def test_the_papers_setting_comes_first_and_every_setting_is_searched():
    search, _ = run(simulated(), CodeProgram(LOGIC), trials=19)
    params = [trial["params"] for trial in search.trials()]
    assert (len(params), params[0]["per_class"]) == (19, 1)
    assert {p["per_class"] for p in params} == {1, 2, 3}
    assert all(len({p[name] for p in params}) > 1 for name in ("seed", "translator_count", "translator_seed"))

    study = search.study()
    assert [trial.params for trial in study.trials] == params
    states = Counter(trial.state.name for trial in study.trials)
    assert states["PRUNED"] + states["COMPLETE"] == 19
    assert 1 <= states["COMPLETE"] <= 2


def test_the_study_is_live_and_its_sampler_sees_ended_trials_at_the_default_size(tmp_path):
    storage, seen = f"sqlite:///{tmp_path}/study.db", []

    class Watching(optuna.samplers.RandomSampler):
        def before_trial(self, study, trial):
            stored = optuna.load_study(study_name="text", storage=storage).trials
            seen.append(sum(trial.state.is_finished() for trial in stored))

    level = optuna.logging.get_verbosity()
    run(simulated(), sampler=Watching(seed=0), storage=storage, study_name="text")
    assert seen == [0] * 4 + [4] * 4
    assert optuna.logging.get_verbosity() == level


@pytest.mark.parametrize("race", [True, False])
def test_nothing_is_asked_twice(server, race):
    search, _ = run(served(server), CodeProgram(LOGIC), trials=6, race=race)
    assert len(set(map(str, server.requests))) == len(server.requests)
    answers = [body for body in server.requests if not is_translation(body)]
    assert len(answers) == sum(trial["rows"] for trial in search.trials())
    # Candidates that share a translator share its translations; 18 more are for the demonstrations.
    furthest = Counter()
    for trial in search.trials():
        translator = trial["params"]["translator_count"], trial["params"]["translator_seed"]
        furthest[translator] = max(furthest[translator], trial["rows"])
    assert 3 <= len(server.requests) - len(answers) - furthest.total() <= 18


def test_a_small_space_ends_the_search_early_without_repeats():
    model = simulated()
    search, _ = run(model, train=TRAIN[:2], dev=DEV[:3], trials=19)
    assert len(search.trials()) == len({request[:-1] for request in model.requests}) == 2


@pytest.mark.parametrize(("context", "per_class"), [(420, {1}), (260, {0})])
def test_no_candidate_that_overflows_the_context_is_sent(server, context, per_class):
    model = served(server, context_tokens=context)
    search, _ = run(model, TextProgram(LOGIC, max_tokens=50), dev=DEV[:6], trials=8)
    sizes = [estimate_tokens(*(m["content"] for m in body["messages"])) for body in server.requests]
    assert max(sizes) + 50 <= context
    assert {t["params"]["per_class"] for t in search.trials() if t["state"] != "too long"} == per_class
    assert "did not fit the context" in search.notes[0]
    assert search.study().best_trial.params["per_class"] in per_class


def test_a_problem_too_long_for_the_context_is_refused_before_any_call(server):
    with pytest.raises(InputError, match="larger context"):
        run(served(server, context_tokens=100), trials=2)
    assert not server.requests


def test_the_same_seed_gives_the_same_result_at_any_concurrency():
    def outcome(seed, concurrency):
        model = simulated(concurrency=concurrency)
        search, compiled = run(model, CodeProgram(LOGIC), train=BARE, trials=12, seed=seed)
        return search.trials(), compiled.dump_state(), sorted(model.requests)

    alone = outcome(1, 1)
    assert outcome(1, 5) == outcome(1, 64) == alone
    assert outcome(2, 1)[0] != alone[0]


@pytest.mark.parametrize("stage", ["translate", "answer"])
def test_a_failed_call_is_left_out_and_not_scored_as_wrong(server, stage):
    def right_or_failing(body):
        if "101 keys" in shown(body) and is_translation(body) == (stage == "translate"):
            return Raw(400, {"error": {"message": "bad day"}})
        return (
            guess(body)
            if is_translation(body)
            else f"Answer: {LOGIC.labels[int(shown(body).split()[8]) % 3]}"
        )

    search, _ = run(served(server, right_or_failing), CodeProgram(LOGIC), dev=DEV[:6], trials=2)
    assert [trial["score"] for trial in search.trials()] == [100, 100]
    assert "calls failed" in search.notes[-1]


def test_a_failed_demonstration_stops_the_search(server):
    with pytest.raises(ModelError, match="run the same command again"):
        run(served(server, lambda body: Raw(400, {})), train=BARE, trials=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"trials": 0}, "at least 1 trial"),
        ({"dev": []}, "needs dev problems"),
        ({"dev": [replace(DEV[0], answer=None)]}, "each with an answer"),
        ({"train": []}, "no labelled training problems"),
        ({"train": [replace(TRAIN[0], answer="maybe")]}, "not among the program's labels"),
    ],
)
def test_bad_input_is_refused_before_any_call(arguments, message):
    model = simulated()
    with pytest.raises(InputError, match=message):
        run(model, **arguments)
    assert not model.requests
