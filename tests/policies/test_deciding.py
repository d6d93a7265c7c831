"""Deciding cases: reading facts, unknown facts, reasons, and the order of questions."""

import csv
import json
from datetime import date
from pathlib import Path

import pytest

from code_prompting import Policy, load_policy
from code_prompting.policies import FactError, learn_order

EXAMPLE = Path(__file__).parents[2] / "examples" / "relocation"
HEADER = """class Person:
    age: int
class Case:
    a: bool
    b: bool
    n: int
    rate: float
    months: int
    kind: Literal["full-time", "part-time", "A", "A-"]
    town: str
    born: date
    partner: Person | None
    children: list[Person]
    sizes: list[int]
"""


def policy_of(*lines):
    return Policy(HEADER + "def result(c: Case):\n" + "".join(f"    {line}\n" for line in lines))


def asked(decision):
    return [question.fact for question in decision.missing]


@pytest.fixture(scope="module")
def relocation():
    return load_policy(EXAMPLE / "relocation.policy")


@pytest.fixture(scope="module")
def cases():
    with (EXAMPLE / "cases.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_example_agrees_with_its_decided_cases(relocation, cases):
    assert [relocation.outcomes_for(case) for case in cases] == [
        {"eligible": case["eligible"] == "yes", "allowance": json.loads(case["allowance"] or "null")}
        for case in cases
    ]


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ({"A": "Yes", "b": "False", " N ": "$1,250", "other": [1]}, {"a": True, "b": False, "n": 1250}),
        ({"n": 3.0, "rate": "", "a": None, "b": float("nan"), "months": "6 months"}, {"n": 3, "months": 6}),
        ({"kind": "Full Time", "born": "5 March 2001"}, {"kind": "full-time", "born": date(2001, 3, 5)}),
        ({"kind": "a-", "town": " None "}, {"kind": "A-", "town": "None"}),
        ({"partner": None}, {"partner": None}),
        ({"partner": "null"}, {"partner": None}),
        ({"partner": {}}, {"partner": {}}),
        ({"partner.age": ""}, {}),
        ({"Partner.Age": "40", "partner": {}}, {"partner": {"age": 40}}),
        ({"partner": '{"age": 40}', "sizes": "1, 2"}, {"partner": {"age": 40}, "sizes": (1, 2)}),
        ({"children[0].age": "3", "children.1.age": ""}, {"children": ({"age": 3},)}),
        ({"children": [{}, {"age": 1}], "children.0.age": 2}, {"children": ({"age": 2}, {"age": 1})}),
    ],
)
def test_facts_are_read_as_people_write_them(given, read):
    assert policy_of("return 1").read_facts(given) == read


@pytest.mark.parametrize(
    ("given", "fact", "advice"),
    [
        ({"n": 2.5}, "n", "whole number"),
        ({"n": True}, "n", "whole number"),
        ({"rate": float("inf")}, "rate", "a number"),
        ({"rate": "35%"}, "rate", "either 35 or 0.35"),
        ({"months": "2 weeks"}, "months", "in months"),
        ({"a": "perhaps"}, "a", "yes or no"),
        ({"kind": "casual"}, "kind", "'part-time'"),
        ({"born": "01/02/2003"}, "born", "which number is the month"),
        ({"town": ["Ely"]}, "town", "text"),
        ({"partner": 3}, "partner", "a record"),
        ({"children": [{"age": 1}, {"age": "old"}]}, "children.1.age", "'old'"),
        ({"sizes": [1] * 10_001}, "sizes", "at most 10,000"),
        ({"sizes": "[" * 100_000}, "sizes", "a list"),
        ({"n": 1, "N": 2}, "n", "twice"),
    ],
)
def test_a_bad_fact_is_named(given, fact, advice):
    policy = policy_of("return 1")
    with pytest.raises(FactError, match=advice) as raised:
        policy.decide(given)
    known, faults = policy.sift_facts({"b": "no", **given})
    assert [raised.value.fact] == [fault.fact for fault in faults] == [fact]
    assert known["b"] is False


@pytest.mark.parametrize(
    ("expression", "facts", "outcome", "missing"),
    [
        ("c.a and c.n > 3", {"n": 1}, False, []),
        ("c.a or not c.a", {}, True, []),
        ("c.n < 5 or c.n > 4", {}, True, []),
        ("c.rate < 5 or c.rate > 5", {}, None, ["rate"]),
        ("(c.a and c.b) or (not c.a and c.b)", {}, None, ["b"]),
        ("c.town == 'Ely' and c.town in ('Rye', 'Wem')", {}, False, []),
        ("10 * c.a + 5 * c.b + c.n >= 16", {"n": 0}, False, []),
        ("10 * c.a + 5 * c.b + c.n >= 16", {"n": 8}, None, ["a"]),
        ("min(300, 400 + abs(c.rate))", {}, 300, []),
        ("c.born >= date(2004, 1, 1) and years_between(c.born, date(2020, 1, 1)) > 17", {}, False, []),
        ("c.n / c.rate < 0.4 and c.a", {"n": 1, "a": False}, False, []),
        ("c.partner is not None and c.partner.age > 60", {}, None, ["partner"]),
        ("c.partner is not None and c.partner.age > 60", {"partner": {}}, None, ["partner.age"]),
        ("any(p.age < 5 for p in c.children)", {"children": [{}, {"age": 2}]}, True, []),
        ("any(p.age < 5 for p in c.children)", {"children": [{}, {"age": 9}]}, None, ["children.0.age"]),
        ("sum(p.age > c.n for p in c.children) >= 0", {}, True, []),
        ("sum(p.age > c.n for p in c.children)", {}, None, ["n", "children"]),
        ("sum(x for x in ([1, 2] if c.a else [3]))", {}, 3, []),
        ("[x for i, x in enumerate([5, 6], c.n)][0]", {}, 5, []),
        ("undecided('why') if c.a else 1", {}, None, ["a"]),
        ("undecided('one') if c.a else undecided('other')", {}, None, []),
        ("all(p.age > 1 or undecided('why') for p in c.children) or True", {}, None, ["children"]),
    ],
)
def test_an_outcome_is_given_when_the_unknown_facts_cannot_change_it(expression, facts, outcome, missing):
    decision = policy_of(f"return {expression}").decide(facts)
    assert (decision.outcomes["result"], sorted(asked(decision))) == (outcome, sorted(missing))


def test_many_unknown_facts_do_not_hide_an_outcome_that_one_fact_settles():
    policy = policy_of(
        "ages = sorted(p.age * p.age for p in c.children if p.age > c.n)", "return ages[0] > 3 and c.a"
    )
    assert policy.decide({"children": [{}] * 14, "a": False}).outcomes == {"result": False}


@pytest.mark.parametrize(
    ("expression", "kind", "reason"),
    [
        ("undecided('The text is silent.')", "undecided", "The text is silent."),
        ("1 / c.n", "error", "It divides by zero."),
        ("{'Ely': 1}[c.town]", "error", "The table has no entry for 'Rye'."),
        ("max(c.sizes)", "error", "It takes the `max` of an empty list, with no `default`."),
        ("date(2023, 2, 29 + c.n)", "error", "There is no date(2023, 2, 29)."),
    ],
)
def test_an_open_outcome_says_why(expression, kind, reason):
    decision = policy_of(f"return {expression}").decide({"n": 0, "town": "Rye", "sizes": []})
    assert decision.to_json()["open"] == {"result": {"kind": kind, "reason": reason, "line": 16}}
    assert decision.missing == ()


def test_a_refusal_gives_the_failed_condition_and_its_sentence(relocation):
    why = relocation.decide({"distance_km": 42.5}).explanations["eligible"]
    assert [condition.sentence for condition in why.conditions] == [
        "Distance is 42.5 km, which is less than 80 km."
    ]
    assert [source.text for source in why.sources] == [
        "Your new workplace must be at least 80 km from your old home."
    ]
    assert relocation.source.splitlines()[why.line - 2].strip() == "if c.distance_km < 80:"


def test_an_amount_comes_with_the_values_on_the_way(relocation, cases):
    decision = relocation.decide(cases[0], outcomes=["allowance"])
    values = json.loads(json.dumps(decision.to_json()))["explanations"]["allowance"]["values"]
    assert {value["name"]: value["value"] for value in values} == {
        **{"eligible(c)": True, "basic": 2400, "for_children": 700, "for_removal": 600}
    }
    assert "assumed" in {source.kind for source in decision.sources}
    assert list(decision.outcomes) == ["allowance"]


def test_the_interview_goes_on_after_an_answer_that_is_not_known():
    assert policy_of("return c.a and c.b").next_question({}, skipped=["a"]).fact == "b"
    assert policy_of("return c.a and c.b").next_question({"b": True}, skipped=["a"]) is None
    assert policy_of("return c.n + c.rate").next_question({}, skipped=["n"]) is None
    assert asked(policy_of("return c.a or c.partner is None").decide({}, skipped=["partner"])) == ["a"]


def test_a_learned_order_asks_first_what_most_often_settles_a_case():
    policy = policy_of("return c.a and c.b and c.n > 5")
    order = learn_order(policy, [{"a": k != 0, "b": k > 2, "n": 9 * (k < 3)} for k in range(10)])
    assert asked(policy.decide({})) == ["a", "b", "n"]
    assert asked(policy.decide({}, order=order)) == ["n", "b", "a"]


def test_a_learned_order_looks_past_the_approvals_that_need_every_fact():
    policy = policy_of("return c.a and c.b and c.n > 5")
    order = learn_order(policy, [{"a": True, "b": True, "n": 9 * (k > 0)} for k in range(10)])
    assert asked(policy.decide({}, order=order))[0] == "n"


def test_unknown_facts_that_use_up_the_steps_are_asked_for():
    policy = Policy("class Case:\n    xs: list[int]\ndef top(c: Case) -> int:\n    return max(c.xs)\n")
    decision = policy.decide({"xs": [""] * 3000}, explain=False)
    assert (decision.status, asked(decision)[0]) == ("missing", "xs.0")
