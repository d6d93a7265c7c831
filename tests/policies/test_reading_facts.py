"""Facts with units, limits and fixed words, and facts that are not known."""

import pickle
from datetime import date
from fractions import Fraction

import pytest

from code_prompting.policies import FactError, Field, Type
from code_prompting.policies.cells import UNKNOWN, Between, json_value
from code_prompting.policies.facts import read_value, reader_for


def number(unit="", **more):
    return Type("float", unit=unit, **more)


@pytest.mark.parametrize(
    ("unit", "cell", "value"),
    [
        ("USD/year", "$5,000 a month", 60000),
        ("USD/year", "2.5k per quarter", 10000),
        ("GBP/week", "£700 fortnightly", 350),
        ("GBP/month", "£12,000 p.a.", 1000),
        ("GBP", "50p", "0.5"),
        ("CAD", "$40 CAD", 40),
        ("USD", "$3.4 M", 3400000),
        ("USD", "$ (7.25)", "-7.25"),
        ("EUR", "1.234,50- €", "-1234.5"),
        ("", "(75)", -75),
        ("USD", " $ -   ", 0),
        ("USD/year", "$100 PER MONTH", 1200),
        ("km", "800 m", "0.8"),
        ("km", "800m", "0.8"),
        ("km", "50 mi", "80.4672"),
        ("kg", "79,5", "79.5"),
        ("kg", "１２．５ kg", "12.5"),
        ("kg", "6.125", "6.125"),
        ("minutes", "2 Hrs", 120),
        ("years", "30 months old", "2.5"),
        ("%", "35 per cent", 35),
        ("points", "1 point", 1),
        ("km/h", "30 miles an hour", "48.28032"),
    ],
)
def test_an_amount_is_converted_exactly(unit, cell, value):
    assert read_value(number(unit), cell) == Fraction(value)


@pytest.mark.parametrize(
    ("unit", "cell", "named"),
    [
        ("USD/year", "$15 an hour", "per hour"),
        ("USD/week", "$90/day", "per day"),
        ("USD", "€20", "€"),
        ("USD", "$20 CAD", "CAD"),
        ("USD", "$20 a month", "per month"),
        ("days", "2 months", "months"),
        ("days", "5 business days", "business days"),
        ("hours", "1 h 30", "h 30"),
        ("points", "3 km", "km"),
        ("", "88.10 DR", "DR"),
        ("", "2 Mrd", "Mrd"),
        ("km", "10K", "letter"),
        ("cm", "30MM", "letter"),
        ("", "5m", "'m'"),
        ("", "5+", "'\\+'"),
        ("", "2.400", "2400 or 2.4"),
        ("", "２．４００", "2400 or 2.4"),
        ("", "€2.475", "2475 or 2.475"),
        ("", "$52,00", "comma"),
        ("", "#DIV/0!", "formula"),
    ],
)
def test_what_cannot_be_converted_is_refused_by_name(unit, cell, named):
    with pytest.raises(FactError, match=named):
        read_value(number(unit), cell)


@pytest.mark.parametrize(
    ("name", "question", "cell", "value"),
    [
        ("wait_minutes", "", "2 hrs", 120),
        ("annual_pay", "", "$3,000/month", 36000),
        ("sick_days_this_year", "", "2 weeks", 14),
        ("partner.age", "How old?", "40 years old", 40),
        ("age", "How old is the puppy, in weeks?", "2 years", None),
        ("claims_in_last_12_months", "", "2 years", None),
        ("tenure", "How many months?", "6 months", 6),
        ("tenure", "How many months?", "2 years", None),
        ("pay", "What is your yearly pay?", "$10 a year", 10),
        ("pay", "What is your yearly pay?", "$10 a month", None),
        ("pay", "What is it, in dollars?", "€10", None),
        ("fee_pounds", "", "£10", 10),
        ("children", "", "3 children", 3),
        ("balance", "What is your credit balance?", "30 CR", None),
        ("balance", "If overdrawn, give a negative number.", "30 overdrawn", None),
        ("sales", "What are your sales, in thousands?", "45k", None),
    ],
)
def test_without_a_declared_unit_only_a_clear_name_converts(name, question, cell, value):
    try:
        assert read_value(number(), cell, name, question) == value
    except FactError:
        assert value is None


@pytest.mark.parametrize(
    ("type", "inside", "outside"),
    [
        (Type("int", min=0, max=9), [0, "9", Between(high=0)], [-1, "10", Between(9, low_open=True)]),
        (number("km", max=1), ["1000 m", 0.5], ["1001 m", 1.5, 2]),
        (Type("date", min=date(2020, 1, 1)), ["2020-01-01"], ["2019-12-31"]),
        (Type("date"), ["2026-03-01"], ["0026-03-01", "1/3/26"]),
        (Type("list", item=Type("int"), min=1, max=2), ["1; 2", "1, 2"], [[], [1, 2, 3], "110,220"]),
    ],
)
def test_limits_are_inclusive(type, inside, outside):
    assert all(read_value(type, cell) is not UNKNOWN for cell in inside)
    for cell in outside:
        with pytest.raises(FactError):
            read_value(type, cell)


def test_what_is_not_known_stays_in_the_record_and_is_noted_each_time():
    read = reader_for(Type("record", fields=tuple(Field(name, number(), "", 1) for name in "abcd")))
    facts = {"a": "N/A", "b": Between(Fraction(1, 3), 18, high_open=True), "c": "far", "d": ""}
    for given in (facts, json_value(facts), json_value(facts), pickle.loads(pickle.dumps(facts))):
        notes = []
        assert read(given, "", notes) == {"a": UNKNOWN, "b": facts["b"], "c": UNKNOWN}
        assert [note and note.fact for note in notes] == [None, None, "c", None]


def test_text_that_is_nearly_a_word_of_the_policy_is_that_word_or_is_refused():
    job = Type("str", options=("self-employed", "unemployed", "Ireland"))
    cells = ("ＵNÉMPLOYED.", "Self employed", "employed", "Iceland")
    assert [read_value(job, cell) for cell in cells] == ["unemployed", "self-employed", "employed", "Iceland"]
    for slip in ("unemployd", "unemlpoyed", "unemploied"):
        with pytest.raises(FactError, match="'unemployed' if that is meant"):
            read_value(job, slip)
