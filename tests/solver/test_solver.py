"""The solver's answers, and its formulas held against the evaluator."""

import os
import random
import time
from datetime import date

import pytest
from generated_policies import random_case, random_policy

from code_prompting import Policy, load_policy
from code_prompting.solver import solve
from code_prompting.solver.proofs import difference
from code_prompting.solver.search import Search
from code_prompting.support import InputError

RELOCATION = load_policy("examples/relocation/relocation.policy")
MOVER = {"contract": "permanent", "distance_km": 45, "moved_on": "2024-01-31", "claimed_on": "2024-02-01"}
MOVER |= {"last_paid_on": None, "from_abroad": False, "children": 1, "removal_bill": 100}
HOUSEHOLD = """# policy 2
class Member:
    age: int
    wages: float
class Case:
    members: list[Member]
    is_blind: bool = False
    visits: int = fact(min=0)
LIMIT = {1: 100, 2: 200, 3: 300, 4: 400, 5: 500, 6: 600}
def helped(c: Case) -> bool:
    return c.is_blind or sum(m.wages for m in c.members) < LIMIT[min(len(c.members), 6)]
"""


def test_the_least_change_that_gives_a_yes():
    found = solve(RELOCATION, "eligible(c)", MOVER, vary=["distance_km", "children"])
    assert (found.result, found.changes, found.outcomes["eligible"]) == (
        "found",
        {"distance_km": (45, 80)},
        True,
    )
    assert solve(RELOCATION, "eligible(c)", MOVER, vary=["children"]).result == "impossible"


@pytest.mark.parametrize(
    ("where", "asked", "limit"),
    [
        ("eligible(c)", {"most": "claimed_on"}, date(2024, 7, 30)),
        ("allowance(c) >= 2900", {"least": "removal_bill"}, 583.34),
        ("eligible(c)", {"most": "removal_bill"}, None),
    ],
)
def test_a_limit_is_found(where, asked, limit):
    found = solve(RELOCATION, where, MOVER | {"distance_km": 90}, **asked)
    assert (found.result, found.limit) == ("found", limit)


def test_a_persons_own_case_keeps_its_presumptions():
    facts = {"members": [{"age": 30, "wages": 900}, {"age": 31, "wages": 50}]}
    found = solve(Policy(HOUSEHOLD), "helped(c)", facts, most="members.0.wages")
    assert (found.limit, found.facts["is_blind"]) == (149.99, False)
    assert found.bounds.endswith("the presumed is_blind")


def test_a_proof_states_its_bounds():
    proof = solve(Policy(HOUSEHOLD), "c.is_blind and not helped(c)")
    assert (proof.result, proof.bounds) == ("impossible", "lists of up to 24 items")


@pytest.mark.parametrize(
    ("where", "options", "message"),
    [
        ("eligble(c)", {}, "Did you mean `eligible`"),
        ("allowance(c)", {}, "Write a condition"),
        ("eligible(c)", {"most": "contract"}, "not a number or a date"),
        ("eligible(c)", {"vary": ["miles"]}, "no such fact"),
        ("__import__('os')", {}, "no function"),
    ],
)
def test_a_mistaken_question_says_what_to_write(where, options, message):
    with pytest.raises(InputError, match=message):
        solve(RELOCATION, where, **options)


def test_code_with_no_formula_is_unknown_and_never_proved():
    policy = Policy("class Case:\n  name: str\ndef f(c: Case) -> bool:\n  return len(c.name) > 3")
    assert solve(policy, "f(c)").result == "unknown"


def test_a_slip_in_one_cell_has_a_witness_who_looks_real():
    found = difference([(Policy(HOUSEHOLD), Policy(HOUSEHOLD.replace("6: 600", "6: 650")))], "helped", {})
    members = found.facts["members"]
    assert len(members) == 6 and 600 <= sum(member["wages"] for member in members) < 650
    assert all(0 <= member["age"] <= 100 and member["wages"] >= 0 for member in members)


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        ("min(len(c.members), 6)", "len(c.members) if len(c.members) < 6 else 6", "impossible"),
        ("c.is_blind or", "c.is_blind or len(c.members) > 14 or", "found"),
        ("c.is_blind or", "c.is_blind or len(c.members) > 500 or", "unknown"),
        ("c.is_blind or", "c.is_blind or sum(1 for k in range(c.visits)) > 90 or", "unknown"),
        ("c.is_blind or", "c.is_blind or 500 * len(c.members) > 6000 or", "found"),
        ("is_blind: bool = False", "is_blind: bool = True", "found"),
        ("is_blind: bool = False", "is_blind: bool", "found"),
        ("fact(min=0)", "fact(min=1)", "found"),
    ],
)
def test_two_versions_are_never_called_the_same_if_they_differ(old, new, result):
    assert (
        difference([(Policy(HOUSEHOLD), Policy(HOUSEHOLD.replace(old, new)))], "helped", {}).result == result
    )


def test_the_formulas_agree_with_the_evaluator_on_generated_policies():
    for seed in range(int(os.environ.get("CODE_PROMPTING_GENERATED_POLICIES", "25"))):
        draw = random.Random(seed)
        policy = Policy(random_policy(draw))
        search = Search([policy], {}, 3, time.monotonic() + 600)
        run, variables = search.run, search.case.values[policy]
        formula = search.case.outcome(policy, "result")
        for facts in (policy.read_facts(random_case(draw)) for _ in range(4)):
            (expected,) = policy.trace(facts).results["result"]
            differs = run.negate(run.equal(formula, expected))
            assert search.model(run.equal(variables, facts)) is not None
            assert search.model(run.equal(variables, facts), differs) is None, (policy.source, facts)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("min(1000,", "min(1100,"),
        ("40 * len(c.kids)", "sum(41 for kid in c.kids)"),
        ("USD/month", "USD/year"),
    ],
)
def test_a_cap_on_an_amount_for_each_item_and_a_changed_unit_are_differences(old, new):
    source = """# policy 2
class Case:
    kids: list[int]
def grant(c: Case) -> Annotated[float, "USD/month"]:
    return min(1000, 40 * len(c.kids))
"""
    assert difference([(Policy(source), Policy(source.replace(old, new)))], "grant", {}).result == "found"


def test_a_fact_that_breaks_a_rule_can_be_varied():
    source = 'class Case:\n  age: int\ndef born(c: Case) -> None:\n  assert c.age >= 0, "Not born."\n'
    policy = Policy(source + "def adult(c: Case) -> bool:\n  return c.age >= 18")
    assert solve(policy, "adult(c)", {"age": -1}, vary=["age"]).changes == {"age": (-1, 18)}
