"""Real documents' policies, as a model wrote them for version 1, and policies as long as theirs."""

import json
import re

import pytest

from code_prompting import Policy, load_policy
from code_prompting.policies import verdicts_for

TAXPAYER = {
    **{"year": 2016, "gross_income_dollars": 90000, "earned_income_dollars": 90000, "age_years": 40},
    **{"itemized_deductions_dollars": 0, "spouse": None, "people": [], "maintains_home": True},
    **dict.fromkeys(("is_blind", "is_nonresident_alien", "is_dependent_of_another"), False),
    **dict.fromkeys(("employed_one_in_10_weeks", "employed_five_in_agriculture_in_10_weeks"), False),
}
PAYMENT = {
    **{"employee": "gardener", "year": 2016, "amount_dollars": 900, "is_cash": True, "purpose": "other"},
    **{"service": "domestic service", "place": "United States", "employee_category": "other"},
    **dict.fromkeys(("is_for_trade_or_business", "is_citizen_with_american_employer"), False),
}


@pytest.fixture(scope="module")
def policy_of(reference_data):
    return lambda name: load_policy(reference_data / "policies" / name / "translated.policy")


@pytest.fixture(scope="module")
def records_of(reference_data):
    def read(name):
        lines = (
            (reference_data / "policies" / name / "records.jsonl").read_text(encoding="utf-8").splitlines()
        )
        return list(map(json.loads, lines))

    return read


def test_the_screener_agrees_with_as_many_households_as_ever(policy_of, records_of):
    policy = policy_of("screener")
    assert sum(policy.outcomes_for(row).items() <= row.items() for row in records_of("screener")) == 69


def test_the_tax_forms_are_decided_alike_with_and_without_reasons(policy_of, records_of):
    policy, rows = policy_of("tax-forms"), records_of("tax-forms")
    amounts = [policy.outcomes_for(row)["amount_owed"] for row in rows]
    assert (
        sum(abs(amount - row["amount_owed"]) <= 1 for amount, row in zip(amounts, rows, strict=True)) == 168
    )
    assert [policy.decide(row).outcomes["amount_owed"] for row in rows[:10]] == amounts[:10]


def test_the_statute_decides_many_payments_to_one_employee(policy_of):
    policy = policy_of("statute")
    without, paying = (policy.decide(TAXPAYER | {"payments": [PAYMENT] * count}) for count in (0, 24))
    assert paying.outcomes["tax_dollars"] - without.outcomes["tax_dollars"] == 0.06 * 7000


@pytest.mark.parametrize(
    ("facts", "first"), [({}, "year"), (TAXPAYER | {"payments": [{}] * 4}, "payments.0.")]
)
def test_the_statute_asks_for_what_is_not_yet_described(policy_of, facts, first):
    decision = policy_of("statute").decide(facts)
    assert decision.status == "missing" and decision.missing[0].fact.startswith(first)


def test_reasons_show_no_code(policy_of, records_of):
    cases = [(name, row) for name in ("screener", "tax-forms") for row in records_of(name)[:3]]
    cases.append(("statute", TAXPAYER | {"payments": [PAYMENT] * 3}))
    verdicts = [verdict for name, row in cases for verdict in verdicts_for(policy_of(name), row)]
    found = [line for verdict in verdicts for reason in verdict.reasons for line in reason.found]
    assert len(found) > 100
    assert [line for line in found if re.search(r"_|\[|\w\(| for \w in |\bc\.|^[IJK]\b", line)] == []


@pytest.mark.parametrize(("facts", "outcome"), [({"n": 1}, 2**30), ({}, None)])
def test_sections_that_each_cite_the_one_before_twice_are_each_computed_once(facts, outcome):
    sections = [f"def _s{k + 1}(c: Case) -> int:\n  return _s{k}(c) + _s{k}(c)" for k in range(30)]
    first = (
        "class Case:\n  n: int\ndef _s0(c: Case) -> int:\n  return c.n if c.n < 9 else undecided('Too many.')"
    )
    policy = Policy("\n".join([first, *sections, "def total(c: Case) -> int:\n  return _s30(c)"]))
    for explain in (True, False):
        decision = policy.decide(facts, explain=explain)
        assert (decision.outcomes["total"], decision.status) == (outcome, "decided" if outcome else "missing")


def test_long_work_can_be_stopped():
    policy = Policy("class Case:\n  n: int\ndef f(c: Case) -> int:\n  return sum(k * k for k in range(c.n))")
    with pytest.raises(TimeoutError):
        policy.decide({"n": 50_000}, should_stop=lambda: True)
