"""What people read: no code, only the rules that mattered, and amounts item by item."""

import pytest

from code_prompting import Policy, load_policy
from code_prompting.policies import verdicts_for

BAGS = Policy('''# policy 2
class Bag:
    weight_kg: float
class Case:
    is_member: bool
    """Are you a member?"""
    is_staff: bool
    """Are you on the staff?"""
    age: int
    bags: list[Bag]
def boards(c: Case) -> bool:
    # Staff always board.
    if c.is_staff:
        return True
    # You must be an adult.
    if c.age < 18:
        return False
    # Your bags may weigh 45 kg in all.
    total = sum(b.weight_kg for b in c.bags)
    if total > 45:
        return False
    return True
def fee(c: Case) -> Annotated[float, "GBP"]:
    # The first bag is free for members. Others cost £12.345 a kilogram.
    return sum(0 if i == 0 and c.is_member else 12.345 * b.weight_kg for i, b in enumerate(c.bags))
def lounge(c: Case) -> bool:
    # Members and staff may use the lounge.
    if c.is_member or c.is_staff:
        return True
    return sum(b.weight_kg for b in c.bags) < 1
''')
TRIP = {"is_member": True, "is_staff": False, "age": 30, "bags": [{"weight_kg": 20}, {"weight_kg": 100}]}


def reasons(outcome, **facts):
    (verdict,) = verdicts_for(BAGS, TRIP | facts, [outcome])
    return [(reason.rule, *reason.found) for reason in verdict.reasons]


def test_an_amount_is_itemised_in_money_with_no_loop_counter():
    assert verdicts_for(BAGS, TRIP, ["fee"])[0].answer == "£1,234.50"
    assert reasons("fee")[0][1:] == (
        *("Bag 1: £0.", "Are you a member? Yes.", "Bag 2: £1,234.50.", "Weight of bag 2: 100 kg."),
    )


def test_a_no_starts_with_what_failed_and_gives_every_failure():
    first, *others = reasons("boards", age=12)
    assert first == ("You must be an adult.", "Age is 12 years, which is less than 18 years.")
    assert ("Your bags may weigh 45 kg in all.", "Total is 120 kg, which is more than 45 kg.") in [
        o[:2] for o in others
    ]


def test_a_yes_cites_only_what_held():
    assert [rule for rule, *_ in reasons("boards", bags=[])] == [
        "You must be an adult.",
        "Your bags may weigh 45 kg in all.",
    ]
    assert reasons("lounge", is_member=False, is_staff=True) == [
        ("Members and staff may use the lounge.", "Are you on the staff? Yes.")
    ]


def test_a_rule_with_no_quotation_borrows_none_and_a_sum_is_put_in_words():
    assert reasons("lounge", is_member=False)[0][:2] == (
        "",
        "The total of weight over bags is 120 kg, which is at least 1 kg.",
    )


def test_an_open_outcome_cites_the_rule_that_needs_the_fact():
    assert reasons("boards", age="", bags=[]) == [("You must be an adult.", "Still needed: What is the age?")]
    decision = load_policy("examples/example-task/bag.policy").decide({"weight_kg": 5})
    assert [source.text[:26] for source in decision.sources] == ["A bag must go in the hold "]


def test_values_that_differ_are_never_shown_alike():
    assert "45.00001 kg, which is more than 45 kg" in reasons("boards", bags=[{"weight_kg": 45.00001}])[0][1]


@pytest.mark.parametrize(
    ("test", "sentence"),
    [
        ("(c.low + c.high) * 2 > 100", "(low plus high) times 2 is 120, which is more than 100."),
        ("c.low - (c.high - 100) - 1 > 0", "Low minus (high minus 100) minus 1 is 59, which is more than 0."),
        ("c.rent > c.pay", "Rent is $20 per month, which is at most pay ($90 per year)."),
    ],
)
def test_a_reason_keeps_brackets_and_units(test, sentence):
    fields = 'low: int; high: int; rent: int = fact(unit="USD/month"); pay: int = fact(unit="USD/year")'
    policy = Policy(f"class Case:\n  {fields}\ndef f(c: Case) -> bool:\n  return {test}")
    (verdict,) = verdicts_for(policy, {"low": 10, "high": 50, "rent": 20, "pay": 90})
    assert verdict.reasons[0].found[0] == sentence


def test_a_comparison_of_pairs_is_not_worded_as_one_of_values():
    source = "class Case:\n  month: int\n  day: int\n"
    source += "def early(c: Case) -> bool:\n  return (c.month, c.day) < (4, 6)"
    (verdict,) = verdicts_for(Policy(source), {"month": 3, "day": 9})
    assert [found for reason in verdict.reasons for found in reason.found] == ["Month: 3.", "Day: 9."]
