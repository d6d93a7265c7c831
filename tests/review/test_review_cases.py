"""The review command, against decided cases and an earlier version."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest
from reviewing import BOTH, EXAMPLE, POLICY, changed, line_of, spoil

from code_prompting import Policy, load_policy
from code_prompting.review import review_policy


def test_a_sound_policy_passes_without_loading_dspy(review):
    script = (
        "import sys; from code_prompting.cli import main\n"
        "main(sys.argv[1:], standalone_mode=False); assert 'dspy' not in sys.modules"
    )
    words = ["review", "new.policy", *BOTH, "--against", "old.policy", "--out", "review.html"]
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, check=True)
    assert b"agrees with all 20 decided cases" in done.stdout


def test_a_disagreement_is_grouped_by_its_rule_and_fails_the_command(review):
    spoil("new.policy", "km < 80", "km <= 80")
    found = review(*BOTH, "--json", code=4).json
    assert found["cases"] == {"agree": 19, "disagree": 1, "unsettled": 0}
    assert {"kind", "line", "message"} <= found["findings"][0].keys()
    wrong = [
        (g["outcome"], g["rule"]["line"], g["rows"]) for g in found["groups"] if g["status"] == "disagree"
    ]
    assert wrong == [("eligible", line_of("km < 80"), [4]), ("allowance", line_of("km < 80"), [4])]
    said = " ".join(review(*BOTH, code=4).stdout.split())
    assert "In row 6 of the table, eligible was decided as yes, and the policy gives no." in said
    assert "Facts: distance_km is 80." in said


def test_a_sum_of_several_rules_is_not_blamed_on_the_last():
    cases = [
        {"contract": "permanent", "distance_km": 90, "moved_on": "2025-01-01", "claimed_on": "2025-01-02"}
    ]
    cases[0] |= {"last_paid_on": None, "from_abroad": False, "children": 0, "removal_bill": 0, "allowance": 1}
    (group,) = review_policy(Policy(POLICY), cases=cases).agreement.groups
    assert (group.rule.code, group.rule.quote) == ("return basic + for_children + for_removal", "")


def test_the_smallest_example_comes_first_and_unreached_rules_are_named():
    cases = [
        {"contract": "agency", "children": 2, "eligible": True},
        {"contract": "agency", "eligible": True},
        {"contract": "permanent", "eligible": True},
    ]
    agreement = review_policy(Policy(POLICY), cases=cases).agreement
    assert agreement.counts == {"agree": 0, "disagree": 2, "unsettled": 1}
    assert (agreement.groups[0].rows, agreement.groups[0].example.row) == ([0, 1], 1)
    assert line_of("km < 80") in [rule.line for rule in agreement.unreached]


def test_an_unreadable_row_is_named_and_the_others_still_count(review):
    spoil("cases.csv", "permanent,240", "permanent,far")
    result = review("--cases", "cases.csv", "--json", code=4)
    assert result.json["cases"] == {"agree": 19, "disagree": 0, "unsettled": 1}
    assert "row 2: distance_km" in result.stderr


@pytest.mark.parametrize(
    ("old", "new"),
    [("distance_km", "commute_km"), ("min(c.children, 3)", "min(c.children, 3) / (c.children * 0)")],
)
def test_a_decided_case_that_the_policy_does_not_decide_fails_the_command(review, old, new):
    Path("new.policy").write_text(POLICY.replace(old, new), encoding="utf-8")
    counts = review("--cases", "cases.csv", "--json", code=4).json["cases"]
    assert counts["disagree"] == 0 and counts["unsettled"] > 10


def test_a_column_may_have_another_name(review):
    spoil("cases.csv", "eligible,allowance", "Verdict,Paid")
    assert "--column eligible=COLUMN" in review("--cases", "cases.csv", code=2).stderr
    assert review("--cases", "cases.csv", "--column", "allowance=Paid", "--json").json["cases"]["agree"] == 19


def test_proposed_cases_once_filled_in_catch_a_slip(review):
    spoil("new.policy", "min(c.children, 3)", "min(c.children, 2)")
    review("--propose", "asked.csv")
    with Path("asked.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {"79.99", "80", "80.01"} <= {row["distance_km"] for row in rows}
    assert {row["contract"] for row in rows} == {"permanent", "fixed-term", "agency"}
    assert {row["allowance"] for row in rows} == {""}
    filled = [row | load_policy("old.policy").decide(row).outcomes for row in rows]
    assert review_policy("new.policy", cases=filled).agreement.counts["disagree"] > 0
    assert review_policy("old.policy", cases=filled).agreement.counts["disagree"] == 0
    assert "--overwrite" in review("--propose", "asked.csv", code=2).stderr


def test_changed_rows_come_with_their_rule_and_total(review):
    spoil("new.policy", "350 * min", "400 * min")
    found = review("--cases", "cases.csv", "--against", "old.policy", "--json", code=4).json
    assert found["changed"] == [0, 5, 7, 9, 10, 16, 18, 19]
    assert found["totals"] == {"allowance": 18 * 50}
    first = found["changes"][0]
    assert (first["before"], first["after"], first["rule"]["line"]) == (3700, 3800, line_of("350 * min"))


def test_of_several_edits_a_change_is_put_down_to_the_one_that_caused_it():
    source = changed(changed(POLICY, "km < 80", "km < 60"), "350 * min", "400 * min")
    found = review_policy(Policy(source), against=Policy(POLICY), cases=EXAMPLE / "cases.csv")
    lines = {change.row: change.rule.line for change in found.difference.changes}
    assert lines.pop(3) == line_of("km < 80")
    assert set(lines.values()) == {line_of("350 * min")}


@pytest.mark.parametrize(
    ("old", "new"), [("km < 80", "km <= 80"), ("is None or", "is None or False and"), (">= 6", "> 6")]
)
def test_without_a_table_facts_are_found_on_which_the_versions_differ(old, new):
    before, after = Policy(POLICY), Policy(changed(POLICY, old, new))
    changes = review_policy(after, against=before).difference.changes
    assert changes
    for change in changes:
        given = [policy.decide(change.facts).outcomes[change.outcome] for policy in (before, after)]
        assert given == [change.before, change.after] and change.before != change.after


def test_a_rewording_that_changes_nothing_shows_no_difference(review):
    spoil("new.policy", "c.distance_km < 80", "not c.distance_km >= 80")
    assert "two versions agree on all" in " ".join(review("--against", "old.policy").stdout.split())
    found = review("--against", "old.policy", "--json").json
    assert (found["equivalence"], found["witnesses"]) == ("same", [])


def test_each_edit_gets_its_own_witness_even_on_one_line(review):
    spoil("new.policy", '2400, "fixed-term": 1500', '2401, "fixed-term": 1499')
    spoil(
        "new.policy", "# Your new workplace must be at least 80", "# Your new workplace must be at least 90"
    )
    spoil("new.policy", "km < 80", "km < 90")
    found = review("--against", "old.policy", "--json").json
    assert found["equivalence"] == "different"
    assert [edit["cell"] for edit in found["edits"]] == ['BASIC["permanent"]', 'BASIC["fixed-term"]', "", ""]
    for witness in found["witnesses"]:
        old, new = (load_policy(name).outcomes_for(witness["facts"]) for name in ("old.policy", "new.policy"))
        assert old[witness["outcome"]] == witness["before"] != witness["after"] == new[witness["outcome"]]
    said = " ".join(review("--against", "old.policy").stdout.split())
    assert "80 becomes 90. The wording was “Your new workplace must be at least 80 km" in said


def test_a_slip_in_the_table_of_a_large_household_has_a_witness_and_a_proposed_case():
    source = """class Member:
    pay: float
class Case:
    members: list[Member]
LIMIT = {1: 21000, 2: 24000, 3: 27000, 4: 30000, 5: 33000, 6: 36000, 7: 39000}
def ok(c: Case) -> bool:
    return sum(m.pay for m in c.members) <= LIMIT[min(max(len(c.members), 1), 7)]
"""
    found = review_policy(Policy(changed(source, "36000", "36050")), against=Policy(source))
    (witness,) = found.difference.witnesses
    assert len(witness["facts"]["members"]) == 6
    rows = [row | Policy(source).outcomes_for(row) for row in found.proposed_cases()]
    assert not review_policy(found.policy, cases=rows).passes


def test_the_amounts_of_several_edits_add_up_and_say_what_they_leave_out(review):
    spoil("new.policy", '"permanent": 2400', '"permanent": 2500')
    spoil("new.policy", "350 * min", "400 * min")
    flags = ("--cases", "cases.csv", "--against", "old.policy")
    found = review(*flags, "--json", code=4).json
    assert ([edit["total"] for edit in found["edits"]], found["totals"]) == ([600, 900], {"allowance": 1500})
    spoil("new.policy", "if c.from_abroad:", "if c.from_abroad or c.children == 5:")
    assert review(*flags, "--json", code=4).json["left_out"] == {"allowance": 1}
    assert "leaves out 1 row in which it goes to or from open" in " ".join(
        review(*flags, code=4).stdout.split()
    )


def test_edits_that_need_each_other_and_rules_that_only_move_are_not_blamed():
    agency = POLICY[POLICY.index("    # Agency") : POLICY.index("    # Your new")]
    source = changed(changed(POLICY, agency, ""), "    # You must claim", f"{agency}    # You must claim")
    source = changed(source.replace("for_removal", "repaid"), "350 * min", "400 * min")
    found = review_policy(Policy(source), against=Policy(POLICY), cases=EXAMPLE / "cases.csv").difference
    assert [(group.first.rule.line, group.total) for group in found.groups] == [(line_of("350 * min"), 900)]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--document", "absent.md"], "absent.md"),
        (["--against", "rules.md"], "rules.md, line"),
        (["--cases", "cases.csv", "--column", "colour=Paid"], "no fact or outcome 'colour'"),
        (["--reason", "It is fine."], "Give its id to --accept"),
        (["--cases", "cases.csv", "--propose", "cases.csv", "--overwrite"], "names the input"),
        (["--against", EXAMPLE.with_name("example-task") / "van.policy"], "two versions of one policy"),
        (["--out", "review.txt"], "End it with .html"),
        (["--repair"], "Add --document, --cases or both"),
        (["--accept", "1234abcd"], "Add --repair"),
    ],
)
def test_bad_input_gets_one_clear_error(review, flags, words):
    assert words in review(*flags, code=2).stderr


def test_a_page_replaces_only_one_of_ours(review):
    review("--out", "review.html")
    review("--out", "review.html")
    Path("review.html").write_text("mine")
    assert "--overwrite" in review("--out", "review.html", code=2).stderr


def test_a_documents_lines_are_counted_as_in_its_file(review):
    Path("rules.md").write_bytes(b"\r\n\r\n" + Path("rules.md").read_bytes().replace(b"\n", b"\r\n"))
    assert review("--document", "rules.md", "--json").json["findings"][0]["line"] == 5


@pytest.mark.parametrize(
    "above", ["# No bill, no pay.\n    if c.removal_bill < 1:\n        return 0", "# You must be eligible."]
)
def test_a_refusal_by_a_helper_is_put_down_to_the_helpers_rule(above):
    source = changed(POLICY, "    if not eligible(c):", f"    {above}\n    if not eligible(c):")
    cases = [{"contract": "agency", "removal_bill": 5, "allowance": 0}]
    (group,) = review_policy(Policy(source), cases=cases).agreement.groups
    assert group.rule.quote == "Agency staff cannot claim."


def test_a_difference_is_found_where_several_facts_must_change_at_once():
    source = """class Case:
    sides: list[int]
    zone: Literal["near", "far", "island"]
def fee(c: Case) -> int:
    if sum(c.sides) > 90:
        return undecided("It is too large.")
    return 5 if c.zone in ["near", "island"] else 12
"""
    changes = review_policy(
        Policy(changed(source, '["near", "island"]', '["near"]')), against=Policy(source)
    ).difference.changes
    assert [(change.facts["zone"], change.before, change.after) for change in changes] == [("island", 5, 12)]


def test_a_table_that_is_laid_out_anew_shows_only_the_cell_that_changed():
    table = "{\n    'permanent': 2400,\n    'fixed-term': 1600,\n}"
    source = changed(POLICY, '{"permanent": 2400, "fixed-term": 1500}', table)
    (edit,) = review_policy(Policy(source), against=Policy(POLICY)).to_json()["edits"]
    assert (
        review_policy(Policy(source.replace("1600", "1500")), against=Policy(POLICY)).difference.equivalence
        == "same"
    )
    assert (edit["cell"], edit["rule"]["line"]) == ("BASIC['fixed-term']", line_of("1600", source))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (", max=20)", ")", "becomes `children: int = fact(min=0)`"),
        ("max=20)", "max=10)", "to invalid"),
        ("c.distance_km < 80", "c.distance_km<=80", "becomes “if distance km is at most 80”"),
        (
            'undecided("The allowance for a move from abroad is agreed case by case.")',
            "1 / (c.children * 0)",
            "from undecided to a failure",
        ),
        ("c.distance_km < 80", "not c.distance_km >= 80", "No case was found whose outcome it changes."),
    ],
)
def test_every_edit_is_told_in_words_or_else_as_code(review, old, new, words):
    spoil("new.policy", old, new)
    assert words in " ".join(review("--against", "old.policy").stdout.split())


def test_outcomes_that_are_not_tested_are_not_passed_in_silence(review):
    spoil("cases.csv", "eligible,allowance", "eligible,alowance")
    assert "no column for allowance" in " ".join(review("--cases", "cases.csv").stderr.split())
    Path("empty.csv").write_text("contract,eligible\nagency,\n")
    assert "No row of empty.csv has a decided outcome" in review("--cases", "empty.csv", code=2).stderr
