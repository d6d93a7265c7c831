"""Readings, the ranking of suspects, accepted findings, and a review of a book."""

import json
from pathlib import Path

import pytest
from reviewing import DOCUMENT, EXAMPLE, POLICY, changed, line_of, spoil

from code_prompting import Policy, load_policy
from code_prompting.review import choose_reading, review_policy
from code_prompting.support import InputError

BURSARY = """# policy 2

class Case:
    age: int
    fees: float

def bursary(c: Case) -> float:
    # assumed: the age is that on the day of the claim. Or else: it is the age a year later.
    if either(c.age, c.age + 1) > 90:
        return 0
    # assumed: fees under £100 give a negative bursary. Or else: the bursary is never negative.
    return either(c.fees - 100, max(0, c.fees - 100))
"""
CLAIMS = [{"age": 20, "fees": fees, "bursary": max(0, fees - 100)} for fees in (40, 70, 100, 300)]


def test_readings_are_ranked_by_the_rows_that_they_change():
    found = review_policy(Policy(BURSARY), cases=CLAIMS)
    counts = [(r["line"], r["changed"], r["put_right"], r["put_wrong"]) for r in found.to_json()["readings"]]
    assert counts == [
        (line_of("either(c.fees", BURSARY), 2, 2, 0),
        (line_of("either(c.age", BURSARY), 0, 0, 0),
    ]
    first, second = found.readings
    assert first.question == (
        "Which is meant: that fees under £100 give a negative bursary, as now, "
        "or that the bursary is never negative?"
    )
    assert (first.example.row, first.example.before, first.example.after) == (0, -60, 0)
    assert second.example.facts["age"] == 90, "No row shows it, so the solver gives the case."
    assert found.suspects == (), "The reading explains every disagreement."


def test_choosing_a_reading_rewrites_the_file_and_can_be_undone(cli):
    Path("b.policy").write_text(BURSARY, encoding="utf-8")
    Path("claims.jsonl").write_text("\n".join(map(json.dumps, CLAIMS)))
    words = ("review", "b.policy", "--cases", "claims.jsonl")
    assert "cases bear out the other reading" in " ".join(cli(*words, code=4).stdout.split())
    name = cli(*words, "--json", code=4).json["readings"][0]["id"]
    after = cli(*words, "--accept", name, "--json").json
    assert (after["cases"]["agree"], after["readings"][0]["put_wrong"]) == (4, 2)
    assert "# assumed: the bursary is never negative. Or else: fees under" in load_policy("b.policy").source
    assert "No finding or reading has the id" in cli(*words, "--accept", name, code=2).stderr
    cli(*words, "--accept", after["readings"][0]["id"], code=4)
    assert load_policy("b.policy").source == BURSARY


@pytest.mark.parametrize(
    "code",
    [
        "    return either(\n        c.fees,  # note: all of them\n        c.fees / 2,\n    )",
        "    # assumed: the whole of the fees.\n    return either(other=c.fees / 2, chosen=c.fees)",
        "    # assumed: all is paid.\n    return c.fees * either(1, 0.5) + either(0, 0)",
        "    return either(c.fees, c.fees / 2)  # assumed: all of the £ fees.",
    ],
)
def test_a_reading_can_be_chosen_however_it_is_written(tmp_path, code):
    file = tmp_path / "b.policy"
    file.write_text(
        f"# policy 2\nclass Case:\n    fees: float\ndef paid(c: Case) -> float:\n{code}\n", "utf-8"
    )
    reading = review_policy(file).readings[0]
    assert choose_reading(reading, file).outcomes_for({"fees": 10}) == {"paid": 5}
    with pytest.raises(InputError, match="has changed"):
        choose_reading(reading, file)


@pytest.mark.parametrize(
    ("old", "new", "cell", "change"),
    [
        ('"fixed-term": 1500', '"fixed-term": 1450', 'BASIC["fixed-term"]', "1500 in place of 1450"),
        ("350 * min", "330 * min", "", "350 in place of 330"),
        ("0.6 *", "0.5 *", "", "0.6 in place of 0.5"),
        ("km < 80", "km <= 80", "", "`<` in place of `<=`"),
    ],
)
def test_the_slip_behind_the_disagreements_is_named_first(old, new, cell, change):
    found = review_policy(Policy(changed(POLICY, old, new)), cases=EXAMPLE / "cases.csv")
    first = found.suspects[0]
    assert (first.rule.line, first.cell, first.change) == (line_of(old), cell, change)
    assert (first.put_right, first.put_wrong) == (found.agreement.counts["disagree"], 0)


def test_a_cell_is_named_through_a_nested_table_and_a_named_row():
    source = """class Case:
    zone: Literal["near", "far"]
    bags: int
FEES = {"near": {"first": 10, "second": 20}, "far": {"first": 20, "second": 35}}
def fee(c: Case) -> int:
    row = FEES[c.zone]
    return row["first"] + (row["second"] if c.bags > 1 else 0)
"""
    cases = [{"zone": zone, "bags": bags} for zone in ("near", "far") for bags in (1, 2)]
    cases = [case | Policy(source).outcomes_for(case) for case in cases]
    first = review_policy(Policy(changed(source, "35", "30")), cases=cases).suspects[0]
    assert (first.cell, first.disagree, first.agree) == ('FEES["far"]["second"]', 1, 0)


def test_an_accepted_finding_is_quiet_until_its_code_or_sentence_changes(review):
    def kinds():
        return [finding["kind"] for finding in review("--document", "rules.md", "--json").json["findings"]]

    assert "--reason" in review("--document", "rules.md", "--accept", "all", code=2).stderr
    review("--document", "rules.md", "--accept", "all", "--reason", "Checked\nwith payroll.")
    assert kinds() == [] and load_policy("new.policy").source.startswith(POLICY)
    assert load_policy("new.policy").source.count("Checked with payroll.") == 3
    spoil("new.policy", "def eligible", "# note: the lines below move.\n\ndef eligible")
    spoil("rules.md", "# Relocation allowance", "# Relocation allowance\n\n\n")
    assert kinds() == []
    spoil("rules.md", "£350", "£400")
    assert kinds() == ["changed_quotation", "figure_not_in_document"]
    spoil("new.policy", "c.claimed_on) >= 6", "c.claimed_on) > 6")
    assert "assumed" in kinds()


def test_of_many_accepted_sentences_only_a_revised_one_comes_back(review):
    Path("rules.md").write_text(
        DOCUMENT + "".join(f"You must keep {n}.\n" for n in ("bills", "maps", "keys", "tickets"))
    )
    found = review("--document", "rules.md", "--json").json["findings"]
    (gap,) = (finding for finding in found if "these 4 sentences" in finding["message"])
    review("--document", "rules.md", "--accept", gap["id"], "--reason", "They decide nothing.")
    spoil("rules.md", "keys", "boxes")
    found = review("--document", "rules.md", "--json").json["findings"]
    assert [f["message"] for f in found if "keep" in f["message"]] == [
        "No code quotes “You must keep boxes.”"
    ]


BOOK = {
    "book/facts.policy": "# policy 2\nclass Case:\n    age: int\n    is_resident: bool\n",
    "book/bus.policy": "# policy 2\ndef bus(c: Case) -> bool:\n"
    "    # You must be at least 60.\n    return c.age > 60\n",
    "book/pool.policy": "# policy 2\ndef pool(c: Case) -> bool:\n"
    "    # You must be a resident.\n    return c.is_resident\n",
    "rules/bus.md": "You must be at least 60.\n\nYou must be a resident.\n",
    "rules/pool.md": "You must be a resident.\n",
}


@pytest.fixture
def book(cli):
    for name, text in BOOK.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    return lambda *flags, code=0: cli("review", "book", *flags, code=code)


def test_each_file_of_a_book_is_held_against_its_own_document(book):
    found = book("--document", "rules", "--json", "--out", "review.html").json["findings"]
    assert [(f["kind"], f["path"], f["line"]) for f in found] == [
        ("boundary", "bus.policy", 4),
        ("unquoted", "bus.md", 3),
    ]
    assert "bus.policy, line 4" in book("--document", "rules").stdout
    assert (
        book("--document", "rules", "--accept", "all", "--reason", "Known.", "--json").json["findings"] == []
    )
    assert [name for name, text in BOOK.items() if Path(name).read_text() != text] == ["book/bus.policy"]


def test_two_books_are_compared_on_a_servers_log(book, cli):
    Path("old").mkdir()
    for name in ("facts.policy", "bus.policy", "pool.policy"):
        Path("old", name).write_text(BOOK[f"book/{name}"].replace("> 60", ">= 60"))
    old = load_policy("old")
    facts = [{"age": age, "is_resident": True} for age in (59, 60, 61)]
    lines = [
        {"id": "a", "policy": old.digest, "facts": case, "outcomes": old.outcomes_for(case)} for case in facts
    ]
    Path("decisions.jsonl").write_text("\n".join(map(json.dumps, lines)))
    found = book("--against", "old", "--cases", "decisions.jsonl", "--json", code=4).json
    assert (found["cases"]["disagree"], found["changed"]) == (1, [1])
    assert [(w["rule"]["path"], w["rule"]["line"], w["facts"]["age"]) for w in found["witnesses"]] == [
        ("bus.policy", 4, 60)
    ]


def test_an_outcome_for_each_member_is_reviewed_like_any_other():
    source = """# policy 2
class Person:
    age: int
class Case:
    people: list[Person]
def free(c: Case) -> list[bool]:
    return [person.age < 5 for person in c.people]
"""
    cases = [{"people": [{"age": age}, {"age": 30}], "free": [age <= 5, False]} for age in (4, 5, 6)]
    found = review_policy(Policy(source), cases=cases)
    assert (found.findings, found.agreement.unreached, found.agreement.counts["disagree"]) == ((), [], 1)
    assert found.suspects[0].put_right == 1


def test_a_list_that_lost_a_word_is_named():
    source = """class Case:
    zone: Literal["near", "far", "island"]
CHEAP = ["near", "island"]
def fee(c: Case) -> int:
    return 5 if c.zone in CHEAP else 12
"""
    cases = [{"zone": zone, "fee": fee} for zone, fee in (("near", 5), ("far", 12), ("island", 5))]
    first = review_policy(Policy(changed(source, '["near", "island"]', '["near"]')), cases=cases).suspects[0]
    assert (first.rule.line, first.change) == (3, "Adding “island”")
