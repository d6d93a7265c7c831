import json
import random
import re

import pytest
from hypothesis import given, settings, strategies as st

from code_prompting.logic import (
    anonymize,
    check_code,
    fact_assignments,
    randomize_code,
    remove_comments,
    split_blocks,
)

POLICY = """# Rules:
# Adults in bay #4 may moor.
if age >= 18 and bay == "#4 age":  # age in years
    may_moor = True
else:
    may_moor = False
# Mooring
# Facts:
# I am 30 and in bay 4.
age = 30; bay = "#4 age"
insured = None
# History:
# Q: Any fines? A: No
fined = false
# Question:
# May I moor?
question = may_moor"""

LOGIC = """# Rule1: Whoever greets the owl does not sleep.
rule1(x) = greets(x, owl) => not sleeps(x)
# Rule1 beats Rule2.
order(rule1) > order(rule2) = True
preferred_rule1_over_rule2() = True
# The vole greets the owl, is called Pip, and neither hides nor runs.
greets(vole, owl) = True
name(vole) = 'Pip'
not hides(vole) & not runs(vole) = True
# The owl has two nests and hoots.
nests(owl) = 2
hoots(owl)
# Does the vole sleep?
question = sleeps(vole)"""


def sentences(code):
    return [block.sentence for block in split_blocks(code) if block.sentence]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("if a and not b: a = true  # a b", "if var_1 and not var_2: var_1 = true  # a b"),
        ("a = \"a # b\" + b + 'b'", "var_1 = \"a # b\" + var_2 + 'b'"),
        ("question = age > 1.5", "question = var_1 > 1.5"),
        ("rule1(x) = p(x, owl) => q(owl)", "rule1(var_1) = function_1(var_1, var_2) => function_2(var_2)"),
        ("p(owl's_nest, vole's_hole) # owl's", "function_1(var_1, var_2) # owl's"),
        ("a = 'open\nb = owls' + c # d'", "var_1 = 'var_2\nvar_3 = var_4' + var_5 # d'"),
        ("var_2 = var_1", "var_1 = var_2"),
    ],
)
def test_anonymize(code, expected):
    assert anonymize(code) == expected


def test_anonymous_code_keeps_its_logic():
    assert check_code(anonymize(POLICY), "false").value == "true"


def test_remove_comments_knows_strings_from_comments():
    code = "# Title\nif a == '#1':  # why\n    # inner\n    b = owl's_nest # it's gone\n\nc = \"x # y\""
    assert remove_comments(code) == "if a == '#1':\n    b = owl's_nest\nc = \"x # y\""


def test_random_code_keeps_comments_and_draws_only_on_other_problems():
    changed = randomize_code(POLICY, [POLICY, LOGIC], random.Random(0))
    assert sentences(changed) == sentences(POLICY)
    assert [bool(b.code) for b in split_blocks(changed)] == [bool(b.code) for b in split_blocks(POLICY)]
    assert set(remove_comments(changed).splitlines()) <= set(LOGIC.splitlines()[:-1])
    assert changed == randomize_code(POLICY, [POLICY, LOGIC], random.Random(0))
    assert changed != randomize_code(POLICY, [POLICY, LOGIC], random.Random(1))


def test_random_code_without_donors_leaves_the_comments():
    assert randomize_code("# One.\na = 1", [], random.Random(0)) == "# One."


def test_facts_come_from_the_scenario_and_the_history():
    code = POLICY.replace("# Mooring", "# Mooring\nfee = 3")
    assert fact_assignments(code) == [("age", "30"), ("bay", '"#4 age"'), ("fined", "false")]


def test_facts_without_headings():
    assert dict(fact_assignments(LOGIC)) == {
        "greets(vole, owl)": "True",
        "name(vole)": "'Pip'",
        "hides(vole)": "False",
        "runs(vole)": "False",
        "nests(owl)": "2",
        "hoots(owl)": "True",
    }
    assert fact_assignments("age = 3\nif age: young = True\nold = age > 60\nage = 4") == [("age", "4")]


def test_facts_in_the_layout_of_the_paper():
    code = "# Question: I am 30.\nage = 30\nok = None # It answers the question\n# Fee\nfee = 3"
    assert fact_assignments(code) == [("age", "30")]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("ab1 _'\"#\\()=&:;!\n", max_size=40))
def test_any_text_survives(code):
    anonymous, bare = anonymize(code), remove_comments(code)
    assert sentences(anonymous) == sentences(code)
    assert anonymize(anonymous) == anonymous
    assert not sentences(bare) and remove_comments(bare) == bare
    assert all(left in code or "\n" in code for left, _ in fact_assignments(code))


def test_every_recorded_translation(reference_data):
    paths = sorted((reference_data / "recorded").glob("*.code.*.jsonl"))
    rng, seen = random.Random(0), 0
    for path in paths:
        rows = map(json.loads, path.read_text(encoding="utf-8").splitlines())
        codes = [row[key] for row in rows for key in ("code", "question_code") if row.get(key)]
        for index, code in enumerate(codes):
            anonymous, bare = anonymize(code), remove_comments(code)
            assert sentences(anonymous) == sentences(code)
            assert re.sub(r"[\w'’]+", "", anonymous) == re.sub(r"[\w'’]+", "", code)
            assert not sentences(bare)
            assert sentences(randomize_code(code, [codes[index - 1]], rng)) == sentences(code)
            seen += 1
    assert seen
