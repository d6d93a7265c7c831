"""Numbers, dates and true or false, as people write them."""

import random
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction

import pytest

from code_prompting.support.spellings import (
    find_dates,
    find_numbers,
    meaning_of,
    read_boolean,
    read_date,
    read_number,
    read_quantity,
    write_number,
)
from code_prompting.tables.notation import Notation

NUMBERS = {
    "1250": [
        "$1,250",
        "1 250",
        "1'250",
        "USD 1250.00",
        "1.250,00 €",
        "1.25k",
        "1.25e3",
        "twelve hundred and fifty",
    ],
    "75": [
        "75 dollars",
        "US$75",
        "$75 per bag",
        "$75 each",
        "75/night",
        "seventy-five",
        "+75",
        "７５",
        75,
        75.0,
    ],
    "4": ["4 weeks", "4 business days", "four weeks", "4kg", "4 years old", "4.", '"4"', "**4** weeks"],
    "13.1": ["13.10%", "13,1", "13.1 per cent", "thirteen point one", 13.1, Decimal("13.10")],
    "-3": ["-3", "−3", "-$3", "$-3", "($3.00)", "minus three"],
    "0.5": [".5", "1/2", "½", "0,500"],
    "1.5": ["1 1/2", "1½", "one and a half"],
    "1500000": ["$1.5m", "1.5 million", "1.500.000", "15,00,000", "one million five hundred thousand"],
    "0": ["0", "-0", "0.00", "zero"],
    "1/3": ["1/3"],
}


@pytest.mark.parametrize(("canonical", "spellings"), NUMBERS.items())
def test_ordinary_spellings_of_a_number_are_one_number(canonical, spellings):
    read = {spelling: read_number(spelling) for spelling in spellings}
    assert read == dict.fromkeys(spellings, Fraction(canonical))
    assert write_number(Fraction(canonical)) == canonical


def test_what_is_not_one_plain_number_is_not_read():
    cells = [
        "",
        "unknown",
        "3-5",
        "5+",
        "<5",
        "5 or more",
        "1.2.3",
        "1,2,3",
        "5m",
        "(1)",
        "1/0",
        "3rd",
        "B12",
    ]
    cells += [
        "01/02/2024",
        "5 March",
        "12 Baker Street",
        "one way",
        "10:30",
        "9" * 5000,
        "1e999999",
        True,
        None,
    ]
    assert [cell for cell in [*cells, float("nan"), float("inf")] if read_number(cell) is not None] == []


def test_a_decimal_comma_can_be_stated():
    cells = map(Notation(decimal_mark="comma").read, ("1.250", "1,250", 1.125))
    assert [read_number(meaning_of(cell)) for cell in cells] == [1250, 1.25, 1.125]


def test_the_unit_is_kept_for_those_who_ask():
    assert [read_quantity(cell).unit for cell in ("4 Weeks", "£4", "4 percent", "4")] == [
        "weeks",
        "£",
        "%",
        "",
    ]


def test_numbers_are_found_in_running_text_with_their_places():
    text = "On 5 March 2024, form B12 gave someone -3 points, $30k, 10-20% and twenty-one days (rule 1.2.3)."
    assert [(text[number.start : number.end], number.value) for number in find_numbers(text)] == [
        ("-3", -3), ("$30k", 30000), ("10", 10), ("20%", 20), ("twenty-one", 21), ("1.2.3", None)
    ]  # fmt: skip


def test_ordinary_spellings_of_a_date_are_one_date():
    spellings = [
        "2024-03-15",
        "2024/3/15",
        "15/03/2024",
        "3/15/2024",
        "15.03.2024",
        "15-Mar-2024",
        "15 March 2024",
    ]
    spellings += ["**March 15th, 2024**.", "Friday, the 15th of March, 2024", "2024-03-15T00:00:00Z"]
    assert {read_date(spelling) for spelling in [*spellings, datetime(2024, 3, 15, 9)]} == {date(2024, 3, 15)}


def test_an_ambiguous_or_impossible_date_is_not_guessed():
    assert {read_date(cell) for cell in ("01/02/2024", "15/03/24", "2023-02-29", "March 2024", "45000")} == {
        None
    }
    assert read_date("01/02/2024", day_first=True) == date(2024, 2, 1)
    assert read_date("01/02/2024", day_first=False) == date(2024, 1, 2)
    found = find_dates("From 01/02/2024 to May 1, 2024.")
    assert [(day.value, day.start, day.end) for day in found] == [(None, 5, 15), (date(2024, 5, 1), 19, 30)]


def test_true_and_false():
    cells = ("TRUE", " Yes.", "SÍ", 1, True, "n", "False", 0.0, "", "maybe", 2, None)
    assert [read_boolean(cell) for cell in cells] == [True] * 5 + [False] * 3 + [None] * 4


def test_a_written_number_reads_back_and_no_text_raises():
    rng = random.Random(0)
    pieces = [
        *"0123456789,.-/ $%kmMe()½٣²ſİ",
        "one",
        " hundred",
        " thousand",
        "May",
        "2024",
        " and ",
        "point",
    ]
    for _ in range(2000):
        number = Fraction(rng.randint(-(10**8), 10**8), rng.choice([1, 3, 8, 100, 10**6]))
        assert read_number(write_number(number)) == number
        text = "".join(rng.choices(pieces, k=rng.randint(1, 8)))
        assert read_number(text) is None or read_date(text) is None
        assert all(0 <= found.start < found.end <= len(text) for found in find_numbers(text))
