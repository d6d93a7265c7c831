"""Units, ranges, presumptions and rules across facts."""

import pytest

from code_prompting import Policy, load_policy
from code_prompting.policies import FactError, PolicyError, verdicts_for

GRANT = Policy("""# policy 2
class Child:
    age: int = fact(min=0, max=17)
    wages: float = fact(unit="USD/year", min=0, presumed=0, presumed_if=age < 14)
class Partner:
    is_blind: bool
class Case:
    income: float = fact(unit="USD/year", min=0)
    savings: float = fact(unit="USD", min=0)
    distance: float = fact(unit="km", min=0, max=20000)
    pets: int = fact(min=0, presumed=0)
    guide_dogs: int = fact(min=0, presumed=0)
    is_blind: bool = False
    is_veteran: bool = False
    partner: Partner | None = None
    children: list[Child] = fact(max=3, presumed=[])
def eligible(c: Case) -> bool:
    if c.is_blind and c.is_veteran:
        return True
    return c.income + c.savings + sum(child.wages for child in c.children) <= 30000
def grant(c: Case) -> Annotated[float, "USD"]:
    return round(0.15 * c.distance, 2) + (50 if c.partner is not None and c.partner.is_blind else 0)
def kennels(c: Case) -> int:
    return c.pets
def valid(c: Case) -> None:
    assert c.guide_dogs <= c.pets, "A guide dog is one of your pets."
""")


def eligibility(facts, **options):
    return GRANT.decide(facts, outcomes=["eligible"], **options)


def test_an_amount_is_converted_to_the_declared_unit():
    assert GRANT.read_facts({"income": "$5,000 a month", "distance": "800 m"}) == pytest.approx(
        {"income": 60000, "distance": 0.8}
    )


@pytest.mark.parametrize(
    "facts",
    [
        {"income": "$15 an hour"},
        {"income": "£100"},
        {"pets": -20},
        {"distance": 20001},
        {"children": [{}] * 4},
    ],
)
def test_a_fact_that_cannot_be_converted_or_is_out_of_range_is_refused(facts):
    with pytest.raises(FactError) as raised:
        GRANT.decide(facts)
    assert raised.value.fact in facts


def test_an_income_past_the_limit_ends_the_questions():
    decision = eligibility({"income": 1_000_000, "is_veteran": False})
    assert (decision.outcomes, decision.missing, decision.status) == ({"eligible": False}, (), "decided")


def test_presumptions_are_listed_if_they_could_change_the_outcome_even_only_together():
    decision = eligibility({"income": 40000})
    assert (decision.outcomes, decision.status) == ({"eligible": False}, "presumed")
    assert decision.to_json()["presumed"] == ["is_blind", "is_veteran"]
    assert decision.note == "Presumes is_blind, is_veteran."


def test_a_presumed_record_or_list_is_named_as_a_whole():
    assert GRANT.decide({"distance": 10.3}, outcomes=["grant"]).presumed == ("partner",)
    assert "children" in eligibility({"income": 1, "savings": 1}).presumed


@pytest.mark.parametrize(
    ("facts", "options"),
    [({"is_blind": "n/a"}, {}), ({}, {"skipped": ["is_blind"]}), ({}, {"presume": False})],
)
def test_what_a_person_does_not_know_is_not_presumed(facts, options):
    decision = eligibility({"income": 40000, "is_veteran": True, **facts}, **options)
    assert (decision.outcomes, decision.status, decision.presumed) == ({"eligible": None}, "missing", ())


def test_a_presumption_may_depend_on_another_fact_which_is_asked_first():
    def first_question(child):
        question = GRANT.next_question(
            {"income": 1, "savings": 1, "children": [child]}, outcomes=["eligible"]
        )
        return question and question.fact

    assert [first_question(child) for child in ({"age": 3}, {"age": 16})] == [None, "children.0.wages"]
    assert first_question({}) == "children.0.age"


def test_a_bound_settles_what_it_can():
    known = {"savings": 0, "is_blind": False, "children": []}
    answers = [
        eligibility({**known, "income": bound}).outcomes["eligible"]
        for bound in ("at most 30000", "more than 30000", "at least 30000")
    ]
    assert answers == [True, False, None]


def test_facts_that_break_a_rule_across_them_are_invalid():
    with pytest.raises(FactError, match="A guide dog is one of your pets"):
        GRANT.decide({"pets": 1, "guide_dogs": 2})
    assert [outcome.name for outcome in GRANT.outcomes] == ["eligible", "grant", "kennels"]


def test_a_stated_fact_withdraws_a_presumption_that_it_contradicts():
    decision = GRANT.decide({"guide_dogs": 1}, outcomes=["kennels"])
    assert ([question.fact for question in decision.missing], decision.presumed) == (["pets"], ())


def test_a_half_is_rounded_away_from_zero_and_money_looks_like_money():
    (verdict,) = verdicts_for(GRANT, {"distance": 10.3}, ["grant"])
    assert (verdict.value, verdict.answer) == (1.55, "$1.55")
    assert "There is no partner. That is presumed." in verdict.reasons[0].found


def test_the_example_refuses_a_negative_number_of_children():
    with pytest.raises(FactError, match="children: -20 is out of range"):
        load_policy("examples/relocation/relocation.policy").decide({"children": -20})


@pytest.mark.parametrize(
    ("declared", "value", "found"),
    [
        ('Literal["p", "q"]', "c.word", "'x'"),
        ("int", "c.n / 2", "a fraction"),
        ("list[int]", "[c.n / 2]", "a fraction"),
    ],
)
def test_an_outcome_must_be_of_its_declared_type(declared, value, found):
    policy = Policy(
        f"# policy 2\nclass Case:\n  word: str\n  n: int\ndef f(c: Case) -> {declared}:\n  return {value}"
    )
    for explain in (True, False):
        why = policy.decide({"word": "x", "n": 3}, explain=explain).open["f"]
        assert (why.kind, why.line) == ("error", 5) and f"gives {found}" in why.reason
    assert policy.decide({"word": "p", "n": 4}).status == "decided"


@pytest.mark.parametrize(
    ("field", "advice"),
    [
        ("a: int = fact(min=5, max=1)", "Swap them"),
        ("a: int = fact(min=1, presumed=0)", "cannot be presumed"),
        ("a: bool = fact(unit='km')", "Only a number has a unit"),
        ("a: str = fact(min=1)", "Only a number, a date or a list"),
        ("a: date = fact(min=1990)", r"date\(2000, 1, 1\)"),
        ("a: float = fact(unit='pounds')", "money or a weight"),
        ("a: int = fact(units='km')", "do not fit"),
        ("a: Literal['x', 'y'] = 'z'", "not one of the values"),
        ("a: int = None", r"T \| None"),
        ("a: int = fact(presumed=0, presumed_if=later > 1)", "`later` has no value"),
    ],
)
def test_a_mistaken_declaration_says_what_to_write(field, advice):
    with pytest.raises(PolicyError, match=advice):
        Policy(f"# policy 2\nclass Case:\n  {field}\ndef f(c: Case) -> int:\n  return 1")


def test_the_words_that_a_text_is_compared_with_are_found_through_helpers_and_tables():
    policy = Policy(
        """class Case:
    job: str
    town: str
FEES = {"Ely": 1, "Rye": 2}
def is_out(status: str) -> bool:
    return status in ("unemployed", "retired")
def fee(c: Case) -> int:
    place = c.town
    return 0 if is_out(c.job) else FEES[place]
"""
    )
    assert [fact.type.options for fact in policy.facts] == [("unemployed", "retired"), ("Ely", "Rye")]
    assert policy.outcomes_for({"job": "Unemployed", "town": "ely"}) == {"fee": 0}


@pytest.mark.parametrize("value", ["sum(100 for k in c.ks)", "[0 for k in c.ks]", "len([1 for k in c.ks])"])
def test_a_list_that_cannot_be_empty_is_still_asked_for(value):
    policy = Policy(
        f"# policy 2\nclass Case:\n  ks: list[int] = fact(min=1)\ndef f(c: Case):\n  return {value}"
    )
    decision = policy.decide({})
    assert (decision.outcomes, decision.note) == ({"f": None}, "Needs ks.")


def test_a_date_past_the_calendar_is_an_error_and_no_value():
    policy = Policy("class Case:\n  ends: date\ndef due(c: Case) -> date:\n  return add_days(c.ends, 30)")
    for explain in (True, False):
        decision = policy.decide({"ends": "9999-12-31"}, explain=explain)
        assert (decision.outcomes, decision.status) == ({"due": None}, "error")


def test_a_record_that_is_none_cannot_have_parts():
    with pytest.raises(FactError, match="partner: It is given as none"):
        GRANT.decide({"partner": "none", "partner.is_blind": "yes"})


def test_a_key_may_stand_only_once_in_a_table():
    with pytest.raises(PolicyError, match="twice"):
        Policy("# policy 2\nclass Case:\n  n: int\ndef f(c: Case) -> int:\n  return {1: 5, 2: 6, 2: 7}[c.n]")
