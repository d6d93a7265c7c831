"""Rule books: folders, imports, tables in time, and outcomes for each member of a list."""

import pickle

import pytest

from code_prompting import load_policy
from code_prompting.policies import PolicyError, verdicts_for
from code_prompting.support import InputError

FILES = {
    "facts": """class Member:
    age: int = fact(min=0)
class Case:
    income: float = fact(unit="USD/year", min=0)
    claimed_on: date
    members: list[Member]
""",
    "poverty": """# The limit was $30,120 in 2024, and is $31,300 from 2025.
LIMIT = dated({date(2025, 1, 1): 31300, date(2024, 1, 1): 30120})
def is_poor(c: Case) -> bool:
    return c.income <= LIMIT[c.claimed_on]
""",
    "meals": """from poverty import LIMIT as POVERTY
def meals(c: Case) -> bool:
    # Meals are free up to twice the limit.
    return c.income <= 2 * POVERTY[c.claimed_on]
""",
    "swimming": """def swims_free(c: Case) -> list[bool]:
    # Children swim free. We have no rule for babies.
    return [undecided("There is no rule for babies.") if m.age < 1 else m.age < 16 for m in c.members]
""",
}


@pytest.fixture
def book(tmp_path):
    def load(name="", **changed):
        for stem, text in (FILES | changed).items():
            (tmp_path / f"{stem}.policy").write_text(f"# policy 2\n{text}", encoding="utf-8")
        return load_policy(tmp_path / name)

    return load


def test_a_folder_has_every_files_outcomes_and_one_file_only_its_own(book):
    assert [outcome.name for outcome in book().outcomes] == ["meals", "is_poor", "swims_free"]
    assert book("meals.policy").outcomes_for({"income": 61000, "claimed_on": "2025-01-01"}) == {"meals": True}


def test_the_hash_covers_every_file_and_survives_saving(book):
    first = book()
    assert book(poverty=FILES["poverty"].replace("31300", "31301")).digest != first.digest
    copied = pickle.loads(pickle.dumps(first))
    assert (copied.digest, copied.files) == (first.digest, first.files)


@pytest.mark.parametrize(
    ("day", "answer", "status"),
    [
        ("2023-12-31", None, "undecided"),
        ("2024-12-31", False, "decided"),
        ("2025-01-01", True, "decided"),
        ("", None, "missing"),
    ],
)
def test_a_dated_table_gives_the_value_in_force(book, day, answer, status):
    for explain in (True, False):
        decision = book().decide({"income": 31000, "claimed_on": day}, outcomes=["is_poor"], explain=explain)
        assert (decision.outcomes["is_poor"], decision.status) == (answer, status)


def test_an_open_outcome_and_a_reason_name_their_file(book):
    assert (
        book()
        .decide({"claimed_on": "2020-01-01"}, outcomes=["meals"])
        .note.startswith("meals.policy, line 5: ")
    )
    (verdict,) = verdicts_for(book(), {"income": 70000, "claimed_on": "2025-01-01"}, ["meals"])
    assert [reason.file for reason in verdict.reasons] == ["meals.policy", "poverty.policy"]


def test_each_member_is_settled_by_itself(book):
    facts = {"members": [{"age": 40}, {}, {"age": 0}, {"age": 9}]}
    decision = book().decide(facts, outcomes=["swims_free"])
    assert decision.outcomes == {"swims_free": [False, None, None, True]}
    assert [question.fact for question in decision.missing] == ["members.1.age"]
    verdicts = verdicts_for(book(), facts, ["swims_free"], names={"members.3": "Ana"})
    assert [(v.about, v.status) for v in verdicts] == [
        *[("Member 1", "decided"), ("Member 2", "missing"), ("Member 3", "undecided"), ("Ana", "decided")]
    ]
    assert "Age of Ana is 9 years, which is less than 16 years." in verdicts[3].reasons[0].found
    whole = {"income": 1, "claimed_on": "2025-01-01", "members": [{"age": 0}, {"age": 9}]}
    assert book().outcomes_for(whole)["swims_free"] == [None, True]


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"meals": "from os import path\n"}, "meals.policy, line 2: There is no file os.policy"),
        ({"meals": "from ..poverty import LIMIT\n"}, "its own folder"),
        ({"meals": "from poverty import LIMT\n"}, "Did you mean `LIMIT`"),
        ({"meals": "from poverty import *\n"}, "List each name"),
        ({"poverty": "from meals import meals\nLIMIT = 1\n"}, "import each other"),
        ({"meals": "def is_poor(c: Case) -> bool:\n    return True\n"}, "an outcome of meals.policy too"),
        ({"meals": "class Case:\n    a: int\n"}, "declared in two files"),
        (
            {"meals": "def meals(c: Case) -> bool:\n    return LIMIT > 1\n"},
            "meals.policy, line 3: `LIMIT` has no",
        ),
        ({"poverty": "LIMIT = dated({2024: 1})\n"}, "a date for each key"),
        ({"swimming": "def (\n"}, "swimming.policy, line 2: This cannot be read"),
    ],
)
def test_a_mistake_in_a_book_names_its_file_and_line(book, changed, message):
    with pytest.raises(PolicyError, match=message):
        book(**changed)


def test_a_folder_with_no_facts_is_refused(tmp_path):
    with pytest.raises(InputError, match="has no facts.policy"):
        load_policy(tmp_path)
