"""What a review finds in a policy and its document."""

import random

import pytest
from reviewing import DOCUMENT, POLICY, changed, line_of

from code_prompting import Policy
from code_prompting.review import review_policy, write_review

SOUND = {(f.kind, f.message) for f in review_policy(Policy(POLICY), document=DOCUMENT).findings}
AGENCY = '    # Agency staff cannot claim.\n    if c.contract == "agency":\n        return False\n'


def new_findings(policy=POLICY, document=DOCUMENT):
    found = review_policy(Policy(policy), document=document).findings
    return [finding for finding in found if (finding.kind, finding.message) not in SOUND]


def kinds(sentence, test, facts="age: int"):
    source = f"class Case:\n    {facts}\ndef ok(c: Case) -> bool:\n    # {sentence}\n    return {test}\n"
    return [finding.kind for finding in review_policy(Policy(source), document=sentence).findings]


def test_a_note_of_ones_own_is_not_taken_for_a_quotation():
    remark = "Payroll confirmed this reading in March."
    assert new_findings(changed(POLICY, AGENCY, f"    # {remark}\n{AGENCY}"))[0].kind == "changed_quotation"
    assert new_findings(changed(POLICY, AGENCY, f"    # Note: {remark}\n{AGENCY}")) == []


def test_a_sound_policy_gets_only_its_open_readings_and_an_unquoted_sentence():
    found = review_policy(Policy(POLICY), document=DOCUMENT).findings
    assert [(f.kind, f.file, f.line) for f in found] == [
        ("unquoted", "document", 3),
        ("assumed", "policy", line_of("# assumed")),
        ("undecided", "policy", line_of("undecided(")),
    ]


@pytest.mark.parametrize(
    ("old", "new", "kind", "words"),
    [
        ("350 * min", "300 * min", "figure_not_in_document", "300 where the document has £350"),
        ("0.6 *", "0.06 *", "figure_not_in_document", "0.06 where the document has 60%"),
        ("date(2024, 4, 1)", "date(2024, 1, 4)", "figure_not_in_document", "has 1 April 2024"),
        ("bill, 900)", "bill, 350)", "figure_not_in_document", "350 where the document has £900"),
        ("km < 80", "km <= 80", "boundary", "“at least 80” at line 8"),
        ("basic = B", "# fitted: as in March.\n    basic = B", "fitted", "as in March."),
        ("    children: int", "    pets: int\n    children: int", "unused", "the fact pets"),
    ],
)
def test_a_slip_is_found_at_its_line(old, new, kind, words):
    (finding,) = new_findings(changed(POLICY, old, new))
    assert (finding.kind, finding.line) == (kind, line_of(old))
    assert words in finding.message


def test_a_dropped_rule_leaves_its_sentence_unquoted_and_a_gap_in_a_table():
    found = {finding.kind: finding for finding in new_findings(changed(POLICY, AGENCY, ""))}
    assert (found["unquoted"].file, found["unquoted"].line) == ("document", 7)
    assert "agency" in found["table_gap"].message
    assert (
        Policy(changed(POLICY, AGENCY, "")).decide(found["table_gap"].facts).open["allowance"].kind == "error"
    )


def test_a_failure_comes_with_its_case():
    (finding,) = new_findings(
        changed(POLICY, "350 * min(c.children, 3)", "350 * min(c.children, 3) / c.children")
    )
    assert (finding.kind, finding.facts["children"]) == ("failure", 0)


@pytest.mark.parametrize(
    ("code", "sentence"),
    [
        ('    if c.contract == "agency":\n        return False\n', "Agency staff"),
        ("    if c.distance_km < 80:\n        return False\n", "Your new workplace"),
    ],
)
def test_a_quotation_whose_code_is_gone_does_not_cover_its_sentence(code, sentence):
    (finding,) = (
        finding for finding in new_findings(changed(POLICY, code, "")) if finding.kind == "unquoted"
    )
    assert finding.line == line_of(sentence, DOCUMENT) and "has no code" in finding.message


def test_a_rule_with_no_quotation_borrows_none():
    source = changed(
        POLICY, "    # You must claim", "    if c.children > 3:\n        return False\n    # You must claim"
    )
    found = review_policy(
        Policy(source), cases=[{"contract": "permanent", "distance_km": 90, "children": 4, "eligible": False}]
    )
    assert (found.agreement.groups[0].rule.line, found.agreement.groups[0].rule.quote) == (
        line_of("c.children > 3", source),
        "",
    )


@pytest.mark.parametrize(
    "sentence",
    [
        "You need a child aged 2-5 and one or more of these.",
        "A child aged 2-5 with two or more siblings is in.",
    ],
)
def test_words_about_something_else_give_no_advice_on_a_limit(sentence):
    assert "boundary" not in kinds(sentence, "2 <= c.age <= 5")
    assert "boundary" in kinds(sentence, "2 <= c.age < 5")


def test_references_and_tables_that_a_formula_gives_are_no_missing_figures():
    assert kinds("Add lines 12, 13b and 17 of Form 4410 or 4410-B, as in paragraph (6).", "c.age > 0") == []
    source = """class Case:
    size: int
    pay: float
def ok(c: Case) -> bool:
    # Your pay is within the table.
    return c.pay <= 1.5 * (8000 + 3000 * (c.size - 1))
"""
    rows = "".join(f"| {size} | £{7500 + 4500 * size:,} |\n" for size in range(1, 6))
    document = f"Your pay is within the table.\n\n| Size | Limit |\n|---|---|\n{rows}"
    assert new_findings(source, document) == []
    assert "figure_not_in_document" in [f.kind for f in new_findings(changed(source, "1.5", "1.4"), document)]


def test_a_branch_that_an_earlier_rule_shuts_out_is_unreachable():
    source = changed(
        POLICY,
        "    # If you have had",
        "    if c.distance_km < 1:\n        return True\n    # If you have had",
    )
    assert [f.line for f in new_findings(source) if f.kind == "unreachable"] == [
        line_of("return True", source)
    ]


def test_a_revised_document_shows_the_rules_to_revisit():
    revised = changed(changed(DOCUMENT, "80 km", "100 km"), "Agency staff cannot claim.\n", "")
    found = new_findings(document=f"{revised}\nWe pay £75 for each pet.\n")
    withdrawn, reworded = (finding for finding in found if finding.kind == "changed_quotation")
    assert withdrawn.line == line_of("# Agency") and "withdrawn" in withdrawn.message
    assert reworded.line == line_of("# Your new") and "at least 100 km" in reworded.message
    assert {f.kind for f in found if "£75" in f.message} == {"figure_not_in_code", "unquoted"}


def test_wrapping_case_and_emphasis_do_not_change_a_quotation():
    restyled = DOCUMENT.replace("80 km from", "**80 km**\nfrom").replace("Agency staff", "- AGENCY STAFF")
    assert new_findings(document=restyled.replace("\n", "\r\n")) == []


@pytest.mark.parametrize(
    ("words", "right", "wrong"),
    [
        ("at least 18", ">= 18", "> 18"),
        ("18 or over", ">= 18", "> 18"),
        ("over eighteen", "> 18", ">= 18"),
        ("no more than 18", "<= 18", "< 18"),
        ("under 18", "< 18", "<= 18"),
    ],
)
def test_a_limit_is_held_against_its_words(words, right, wrong):
    assert kinds(f"You must be {words}.", f"c.age {right}") == []
    assert kinds(f"You must be {words}.", f"c.age {wrong}") == ["boundary"]


@pytest.mark.parametrize(("said", "other"), [("and", "or"), ("or", "and")])
def test_and_is_held_against_or(said, other):
    sentence, facts = f"You must be a member {said} be over 18.", "age: int; member: bool"
    assert kinds(sentence, f"c.member {said} c.age > 18", facts) == []
    assert kinds(sentence, f"not (not c.member {other} c.age <= 18)", facts) == []
    assert kinds(sentence, f"c.member {other} c.age > 18", facts) == ["and_or"]


def test_a_figure_may_be_written_in_another_unit():
    assert kinds("You must have served for at least two years.", "c.months >= 24", "months: int") == []


def test_any_text_can_be_the_document(tmp_path):
    chance, policy = (
        random.Random(0),
        Policy("class Case:\n    a: int\ndef b(c: Case) -> bool:\n    # £5 or 6.\n    return c.a > 5"),
    )
    pieces = [
        *DOCUMENT.split(" ")[:40],
        *"|\t\n\n\r\f#*-:.…%/(€½²٣",
        "\u2028",
        "1/0",
        "31/02/2024",
        "9" * 400,
        "£5 or 6.",
    ]
    for _ in range(60):
        document = "".join(
            chance.choice(pieces) + chance.choice(["", " "]) for _ in range(chance.randrange(40))
        )
        found = review_policy(policy, document=document)
        assert all(
            1 <= f.line <= document.count("\n") + document.count("\r") + 1
            for f in found.findings
            if f.file == "document"
        )
        write_review(found, tmp_path / "review.html")


def test_rows_and_headings_of_a_fee_table_can_be_quoted():
    north = "Between the depot and any address in the northern, eastern or western districts"
    document = (
        "## Over 10 kg / 22 lbs to 30 kg / 66 lbs\n\n| Route | Fee |\n|---|---|\n"
        f"| {north} | $8 |\n| To the islands | $8 |\n| Abroad | $25 |\n\n"
        "A parcel cannot exceed 60 x 40 cm (24 x 16 inches)."
    )
    source = f"""class Case:
    kg: float; length: float; width: float
    route: Literal["north", "islands", "abroad"]
def fee(c: Case) -> int:
    # A parcel cannot exceed 60 x 40 cm (24 x 16 inches).
    if c.length > 60 or c.width > 40 or c.kg <= 10:
        return 0
    # {north}
    # To the islands
    if c.route != "abroad":
        return 8
    # Over 10 kg / 22 lbs to 30 kg / 66 lbs
    return 25 if c.kg <= 30 else 0
"""
    assert new_findings(source, document) == []
    assert "figure_not_in_code" in [f.kind for f in new_findings(source, document.replace("$25", "$26"))]
