"""Code that Python would misread, and documents with sentences that need no code."""

import pytest
from test_check_policies import ANYTHING, FALSE, TRUE, UNKNOWN, accepted, listing

from code_prompting.logic import check_code
from code_prompting.support import InputError


def verdict(condition, facts):
    return accepted(
        listing(f"if {condition}:  # the test\n    may_hire = True\nelse:\n    may_hire = False", facts)
    )


@pytest.mark.parametrize(
    ("condition", "facts", "expected"),
    [
        ("(pay < 12,500)", "pay = 13000", FALSE),
        ("(pay < 1,20,000 and is_member)", "pay = 119,999.50; is_member = True", TRUE),
        ("deposit in [2,000, 4,000]", "deposit = 4000", TRUE),
        ("min(pay, 9,000) == 9000", "pay = 9_500", TRUE),
        ("pay < 12.5k", "pay = $13k", FALSE),
        ("assets < 3M", "assets = 2e6", TRUE),
        ("joined > 2021-2-7", "joined = 2021-10-1", TRUE),
        ('joined > "March 5, 2021"', 'joined = "2 April 2021"', TRUE),
        ("joined >= date(2021, 3, 5)", "joined = 25/02/2021", FALSE),
        ("weekly * 52 >= 10000", "weekly = 10000 / 52", TRUE),
        ("fee % 0.05 == 0", "fee = 0.15", TRUE),
        ("max(pay, bonus, 3) > 8", "pay = 1; bonus = 9", TRUE),
        ("max([pay, bonus]) > 8", "pay = 1; bonus = 2", FALSE),
        ("fee >= 3.10", "fee = 3.25", TRUE),
        ("fee >= 3.20", "fee = 3.1", FALSE),
        ("fee >= $3.10", "fee = 3.9", TRUE),
        ("balance < -5", "balance = -20", TRUE),
        ("is_member", 'is_member = "FALSE"', FALSE),
        ("age < 18 or age > 10", "", TRUE),
    ],
)
def test_ordinary_spellings_are_read_exactly(condition, facts, expected):
    assert verdict(condition, facts) == expected


@pytest.mark.parametrize(
    ("condition", "facts"),
    [
        ("room in [101,102]", "room = 101"),
        ("pay < 12.000", "pay = 500"),
        ("pay < 12 000", "pay = 500"),
        ("rate < 1,5", "rate = 2"),
        ("version >= 3.10", "version = 3.9"),
        ("version >= 3.8", 'version = "3.10"'),
        ("version in [3.10, 3.11]", "version = 3.1"),
        ("length < 5m", "length = 7"),
        ("notice >= 30days", "notice = 45"),
        ("notice >= 30_days", "notice = 45"),
        ("share <= 40%", "share = 0.5"),
        ("share <= 40% - margin", "share = 0.1; margin = 0.1"),
        ("joined > 03/04/2021", "joined = 2021-03-20"),
        ("joined > 2021-03", "joined = 2021-07"),
        ("joined > 2020", "joined = 2021-03-20"),
        ("season == 2021/22", "season = 2021"),
        ('month < "may"', 'month = "june"'),
        ("arrival < 9:30", "arrival = 8"),
        ("age in [12-17]", "age = 14"),
        ("age == 12 - 17", "age = 14"),
        ('age in ["12-17"]', "age = 14"),
        ("age in range(12, 18)", "age = 14"),
        ("zone == 3 or 1", "zone = 5"),
        ('boat == "punt" or "canoe"', 'boat = "punt"'),
        ("boat == punt", 'boat = "punt"'),
        ("boat in [punt, canoe]", 'boat = "punt"'),
        ('boat == "punt"', "boat = punt"),
        ("is_member", 'is_member = "N"'),
        ("is_member == 'active'", "is_member = True"),
    ],
)
def test_what_has_two_readings_is_left_to_the_model(condition, facts):
    assert verdict(condition, facts) == ANYTHING


def test_a_function_is_not_a_missing_fact():
    check = check_code(listing("may_hire = max(pay, bonus, 3) > 8", ""), "true")
    assert (check.value, check.missing) == ("unknown", ("pay", "bonus"))


def test_the_dialect_does_not_depend_on_names():
    code = listing("rule1 = age >= 18\nmay_hire = all([rule1])", "age = 12", question="any([may_hire])")
    assert check_code(code, "true").value == check_code(code, "true", dialect="policy").value == "false"
    with pytest.raises(InputError, match="policy or logic"):
        check_code(code, "true", dialect="prolog")


BOILERPLATE = [
    "# Boat hire",
    "# This page explains who may hire a boat.",
    "# To hire a boat you must meet these conditions:",
    "# The hire rules may be revised each spring.",
]


@pytest.mark.parametrize(
    "rules",
    [
        ["may_hire = swim_grade >= 3"],
        ["if swim_grade < 3: may_hire = False"],
        ["hire_desk_open = True", "may_hire = swim_grade >= 3"],
    ],
)
@pytest.mark.parametrize("remark", ["", "# Thanks in advance.", "trip_length = 3"])
def test_sentences_without_code_do_not_save_a_wrong_yes(rules, remark):
    rules = [*BOILERPLATE[:3], *rules, BOILERPLATE[3]]
    assert accepted(listing(rules, ["swim_grade = 1", remark])) == FALSE


def test_small_talk_does_not_save_a_yes_that_no_rule_gives():
    rules = ["if swim_grade >= 3: is_safe = True", "may_hire = is_safe"]
    assert accepted(listing(rules, ["swim_grade = 1", "# Thanks in advance."])) == FALSE | UNKNOWN


@pytest.mark.parametrize(
    ("sentence", "facts", "expected"),
    [
        ("Nobody may hire in a storm.", "swim_grade = 1", FALSE),
        ("Nobody may hire in a storm.", "swim_grade = 4", ANYTHING),
        ("Staff may always hire.", "swim_grade = 1", ANYTHING),
        ("A lifeguard can skip the test.", "swim_grade = 1; is_lifeguard = True", ANYTHING),
        ("A lifeguard can skip the test.", "swim_grade = 1; is_lifeguard = False", FALSE),
        ("This page explains who may hire a boat.", "swim_grade = 4", TRUE),
    ],
)
def test_a_lost_rule_is_a_doubt_only_where_it_could_change_the_answer(sentence, facts, expected):
    assert accepted(listing(["may_hire = swim_grade >= 3", f"# {sentence}"], facts)) == expected


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("You must be a member.", "The minimum age is 18.", FALSE),
        ("You must be a member.", "Or you must be an adult.", ANYTHING),
        ("Members may hire.", "Adults may hire.", ANYTHING),
    ],
)
def test_rules_worded_as_requirements_must_all_be_met(first, second, expected):
    rules = [f"# {first}\nmay_hire = is_member", f"# {second}\nmay_hire = age >= 18"]
    assert accepted(listing(rules, "is_member = False; age = 30")) == expected
