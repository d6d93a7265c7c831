"""Generated policies mean what they mean in Python, and unknown facts never give a wrong outcome."""

import os
import random

from generated_policies import in_python, random_case, random_policy

from code_prompting.policies import Policy, PolicyError
from code_prompting.policies.facts import flat_facts, with_fact

POLICIES = int(os.environ.get("CODE_PROMPTING_GENERATED_POLICIES", "25"))


def generated(first_seed):
    for seed in range(first_seed, first_seed + POLICIES):
        draw = random.Random(seed)
        source = random_policy(draw)
        yield draw, Policy(source), in_python(source)


def hidden_paths(draw, case):
    paths = [*case, *(path for path in flat_facts(case) if "." in path)]
    hidden = draw.sample(paths, draw.randint(1, 5))
    return [path for path in hidden if "." not in path or path.split(".")[0] not in hidden]


def filled_in(draw, case, hidden):
    for path in hidden:
        other = random_case(draw)
        value = {"price": other["n"], "fragile": other["a"], **other}[path.split(".")[-1]]
        case = with_fact(case, path, value)
    return case


def without(case, hidden):
    for path in hidden:
        case = with_fact(case, path, "")
    return case


def test_whole_cases_come_out_as_in_python():
    for draw, policy, python in generated(0):
        for case in (random_case(draw) for _ in range(8)):
            expected = python(case)
            expected = {"result": None if expected == "fails" else expected}
            assert policy.outcomes_for(case) == policy.decide(case).outcomes == expected, (
                policy.source,
                case,
            )


def test_partial_cases_are_never_wrong_and_nearly_always_settled_when_they_can_be():
    settled = given = 0
    for draw, policy, python in generated(100_000):
        for case in (random_case(draw) for _ in range(4)):
            hidden = hidden_paths(draw, case)
            decision = policy.decide(without(case, hidden))
            outcome, results = decision.outcomes["result"], set()
            for attempt in range(300):
                results |= {python(filled_in(draw, case, hidden))} - {"fails"}
                if len(results) > 1 or (outcome is not None and attempt > 15):
                    break
            if outcome is not None:
                assert results <= {outcome}, (policy.source, case, hidden)
                assert decision.missing == ()
            if len(results) == 1 and results != {None}:
                settled, given = settled + 1, given + (outcome is not None)
    print(f"{given} of {settled} settled outcomes were given")
    assert settled > POLICIES and given >= 0.9 * settled


def test_a_fact_that_is_not_asked_for_cannot_change_the_outcome():
    for draw, policy, python in generated(200_000):
        case = random_case(draw)
        hidden = hidden_paths(draw, case)
        asked = {question.fact for question in policy.decide(without(case, hidden)).missing}
        assert asked <= set(hidden)
        others = [path for path in hidden if path not in asked]
        results = {python(filled_in(draw, case, others)) for _ in range(15)} - {"fails"}
        assert len(results) <= 1, (policy.source, case, hidden)


def test_a_damaged_policy_is_refused_or_runs_without_a_crash():
    draw = random.Random(1)
    words = "( ) [ ] , : . * = - None c c.items c.extra c.day c.town FEES cost Item lambda: '' 0 | {} not"
    for _ in range(POLICIES * 6):
        tokens = random_policy(draw).replace("(", "( ").replace(")", " )").split(" ")
        for _ in range(draw.randint(1, 2)):
            place = draw.choice([at for at, token in enumerate(tokens) if token.strip()])
            tokens[place] = draw.choice([draw.choice(words.split()), draw.choice(tokens), ""])
        source = " ".join(tokens)
        try:
            policy = Policy(source)
        except PolicyError as error:
            assert 1 <= error.line <= source.count("\n") + 1
            continue
        case = random_case(draw)
        for facts in ({}, case, without(case, hidden_paths(draw, case))):
            assert policy.decide(policy.sift_facts(facts)[0]).to_json()["outcomes"].keys()
