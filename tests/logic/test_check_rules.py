import json
from itertools import product
from statistics import mean

import pytest
from hypothesis import given, settings, strategies as st

from code_prompting.logic import check_code
from code_prompting.metrics import score_answers

CLAIMS = ("true", "false", "unknown")

HARBOUR = """\
# Rules:
# Rule1: If something signals the tug, then it overtakes the barge.
rule1(x) = signal(x, tug) => overtake(x, barge)
# Rule2: If the pilot warns the ferry, then the ferry does not overtake the barge.
rule2() = warn(pilot, ferry) => not overtake(ferry, barge)
# Rule2 is preferred over Rule1.
rule2 > rule1
# Facts:
{facts}
# Question:
# Does the ferry overtake the barge?
question = overtake(ferry, barge)
"""
SIGNALS = "# The ferry signals the tug.\nsignal(ferry, tug) = True"
WARNS = "# The pilot warns the ferry.\nwarn(pilot, ferry) = True"


def answers(code):
    """The value after the check for each claim. CLAIMS itself means that nothing was judged."""
    return tuple(check_code(code, claim).value for claim in CLAIMS)


def decided(value):
    return (value,) * 3


MAY_BE_TRUE = ("true", "unknown", "unknown")


def test_a_supported_answer_is_confirmed_with_its_sources():
    check = check_code(HARBOUR.format(facts=SIGNALS), "true")
    assert (check.outcome, check.value, check.missing) == ("confirmed", "true", ())
    assert check.sources == (
        "Rule1: If something signals the tug, then it overtakes the barge.",
        "The ferry signals the tug.",
    )


def test_the_preferred_rule_changes_the_answer():
    check = check_code(HARBOUR.format(facts=f"{SIGNALS}\n{WARNS}"), "true")
    assert (check.outcome, check.value) == ("changed", "false")
    assert "Rule2 is preferred over Rule1." in check.sources


def test_an_unsupported_answer_is_withdrawn_with_the_facts_to_ask_for():
    check = check_code(
        HARBOUR.format(facts="# The ferry follows the tug.\nfollow(ferry, tug) = True"), "true"
    )
    assert (check.outcome, check.value) == ("changed", "unknown")
    assert check.missing == ("the ferry signals the tug", "the pilot warns the ferry")


def test_an_unreadable_reply_gets_only_a_proved_value():
    assert check_code(HARBOUR.format(facts=SIGNALS), None).value == "true"
    check = check_code(HARBOUR.format(facts=""), None)
    assert (check.outcome, check.value) == ("undecided", None)


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ("# The ferry signals the tug.\nsignals_to(ferry, tug) = True", decided("true")),
        ("# The ferry signals the tug.\nsignal(tug, ferry) = True", decided("true")),
        ("# The ferry signals the tug.\nsignal(tug)", decided("true")),
        ("# The tug is signalled by the ferry.\nsignal(ferry, tug) = True", decided("true")),
        ("# The tug signals the ferry.\nsignal(tug, ferry) = True", decided("unknown")),
        ("# The ferry does not signal the tug.\nsignal(ferry, tug) = True", decided("unknown")),
        ("# It is not true that the ferry signals the tug.\nsignal(ferry, tug) = False", decided("unknown")),
        ("# The ferry signals the tug.", MAY_BE_TRUE),
        ("# The ferry signals the tug.\nsignal(ferry, tug = True", MAY_BE_TRUE),
        ("# The ferry is late, and signals the tug.\nlate(ferry) = True", MAY_BE_TRUE),
        ("signal(ferry, tug) = True; warn(pilot, ferry) = True", decided("false")),
    ],
)
def test_loose_code_is_read_with_its_sentence(facts, expected):
    assert answers(HARBOUR.format(facts=facts)) == expected


def test_an_introduction_is_neither_a_fact_nor_a_source():
    code = "# Some captains are watching signals at night.\n" + HARBOUR.format(facts="")
    check = check_code(code, "true")
    assert (check.outcome, check.value) == ("changed", "unknown")
    assert all(source.startswith("Rule") for source in check.sources) and check.sources


def test_a_withdrawn_answer_is_explained_by_the_rule_that_fails():
    code = HARBOUR.format(facts="# The ferry signals the tug.")
    check = check_code(code, "false")
    assert (check.outcome, check.value) == ("changed", "unknown")
    assert check.reason == "No reading of the rules makes it false, and nothing proves it true."
    assert any(source.startswith("Rule2:") for source in check.sources)
    assert "cannot judge" in check_code(code, "true").reason


def test_the_dialect_is_obeyed():
    code = HARBOUR.format(facts=SIGNALS)
    assert check_code(code, "false", dialect="logic").value == "true"
    assert check_code(code, "false", dialect="policy").outcome == "undecided"


def test_a_rule_without_code_is_a_doubt():
    code = HARBOUR.format(facts=SIGNALS).replace("rule1(x) = signal(x, tug) => overtake(x, barge)\n", "")
    assert answers(code) == MAY_BE_TRUE


def docking(condition, coded_condition, fact, coded_fact):
    return (
        f"# Rule1: The ferry will pass the buoy if it {condition}.\n"
        f"rule1() = {coded_condition} => pass(ferry, buoy)\n"
        f"# The ferry {fact}.\n{coded_fact}\n"
        "# The tug has 30 crates.\ncrates(tug) = 30\n"
        "# The old barge has 15 crates.\ncrates(old_barge) = 15\n"
        "# Does the ferry pass the buoy?\nquestion = pass(ferry, buoy)"
    )


OLDER = ("is more than two years old", "age(ferry) > 2")
MORE_CRATES = (
    "has more crates than the tug and the old barge together",
    "crates(ferry) > crates(tug) + crates(old_barge)",
)
LIGHT = ("has a source of light", "has(ferry, light_source)")


@pytest.mark.parametrize(
    ("condition", "fact", "expected"),
    [
        (OLDER, ("is 30 months old", "age(ferry) = 30"), decided("true")),
        (OLDER, ("is 14 months old", "age(ferry, 14, months) = True"), decided("unknown")),
        (OLDER, ("is 30 months old", "age(ferry) = 2.5"), MAY_BE_TRUE),
        (OLDER, ("was launched long ago", "launched(ferry, long_ago) = True"), MAY_BE_TRUE),
        (MORE_CRATES, ("has 46 crates", "crates(ferry) = 46"), decided("true")),
        (MORE_CRATES, ("has 40 crates", "crates(ferry) = 40"), decided("unknown")),
        (LIGHT, ("has a lantern", "has(ferry, lantern) = True"), MAY_BE_TRUE),
        (LIGHT, ("follows the tug", "follow(ferry, tug) = True"), decided("unknown")),
        (("is in Norway", "place(ferry) == Norway"), ("is in Bergen", "place(ferry) = Bergen"), MAY_BE_TRUE),
        (
            ("fits in a 9.5 x 4 metre lock", "fits(hull(ferry), lock(9.5, 4))"),
            ("is 8 metres long", "length(ferry) = 8 metres"),
            MAY_BE_TRUE,
        ),
    ],
)
def test_numbers_are_compared_and_common_sense_is_left_to_the_model(condition, fact, expected):
    assert answers(docking(*condition, *fact)) == expected


@pytest.mark.parametrize("load", ["30k", "2M", "3 million", "1e6", "40%", "-500", ".500", "50-200"])
def test_a_number_that_is_not_plain_is_not_compared(load):
    code = docking(
        "has a load of more than 100", "load(ferry) > 100", f"has a load of {load}", f"load(ferry) = {load}"
    )
    assert answers(code) == MAY_BE_TRUE


def test_numbers_that_may_be_versions_are_not_compared():
    code = docking(
        "has a version above 3.10", "version(ferry) > 3.10", "has the version 3.9", "version(ferry) = 3.9"
    )
    assert answers(code) == MAY_BE_TRUE


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("rule1() = a(b) => c(b)", "no readable question"),
        ("rule1() = a(b) => c(b)\n# Does the tug sink?\nquestion = c(b)", "nothing in common"),
        ("rule1() = a(b => c(b)\nquestion = c(b)", "cannot be read"),
        ("rule1() = a(b) => c(b)\n" * 3000, "longer than 50,000"),
        (f"rule1() = {'a(b) & ' * 400}a(b) => c(b)\nquestion = c(b)", "longer than 2,000"),
        (f"rule1() = {'(' * 50}a(b){')' * 50} => c(b)\nquestion = c(b)", "nested more than 20"),
        (f"rule1() = {'(a(b) | d(b)) & ' * 30}a(b) => c(b)\nquestion = c(b)", "64 alternatives"),
        ("a(b)\n" * 1001 + "question = c(b)", "1,000 conditions"),
        (
            "rule1(p, q, r, s, t, u) = a(p, q) & a(r, s) & a(t, u) => c(b)\n"
            + "".join(f"a(n{n}, b)\n" for n in range(20))
            + "question = c(b)",
            "100,000 steps",
        ),
    ],
    ids=lambda value: value[:25],
)
def test_code_that_cannot_be_judged_leaves_the_answer(code, reason):
    check = check_code(code, "false")
    assert (check.outcome, check.value) == ("undecided", "false")
    assert reason in check.reason


PARTIES = ("ferry", "tug")
VERBS = ("signal", "follow")


def literals(terms):
    return st.tuples(st.booleans(), st.sampled_from(VERBS), st.sampled_from(terms), st.sampled_from(terms))


@st.composite
def programs(draw):
    facts = draw(st.lists(literals(PARTIES), min_size=1, max_size=4, unique_by=lambda fact: fact[1:]))
    rules = []
    for body in draw(st.lists(st.lists(literals((*PARTIES, "x", "y")), min_size=1, max_size=2), max_size=6)):
        bound = sorted({*PARTIES, *(term for literal in body for term in literal[2:])})
        rules.append((body, draw(literals(bound))))
    ranking = draw(st.permutations(range(len(rules))))
    pairs = [(a, b) for place, a in enumerate(ranking) for b in ranking[place + 1 :] if draw(st.booleans())]
    return facts, rules, pairs


def opposite(literal):
    return (not literal[0], *literal[1:])


def brute_force(facts, rules, preferences):
    """What must hold and what may, from every ground rule. They differ only in self-defeating cycles."""

    def ground(literal, x, y):
        return (*literal[:2], *({"x": x, "y": y}.get(term, term) for term in literal[2:]))

    grounded = [
        (number, {ground(literal, x, y) for literal in body}, ground(head, x, y))
        for (number, (body, head)), x, y in product(enumerate(rules), PARTIES, PARTIES)
    ]

    def consequences(assumed):
        held = set(facts)
        for _, goal in product(range(16), {head for _, _, head in grounded}):
            backing = [n for n, body, head in grounded if head == goal and body <= held]
            against = [n for n, body, head in grounded if head == opposite(goal) and body <= assumed]
            beaten = all(any((mine, theirs) in preferences for mine in backing) for theirs in against)
            if backing and beaten and opposite(goal) not in facts:
                held.add(goal)
        return held

    must = set()
    while (refined := consequences(may := consequences(must))) != must:
        must = refined
    return must, may


def spell(literal):
    return f"{'' if literal[0] else 'not '}{literal[1]}({literal[2]}, {literal[3]})"


@settings(derandomize=True, deadline=None, max_examples=150)
@given(programs())
def test_the_check_agrees_with_brute_force(program):
    facts, rules, preferences = program
    lines = [
        *(
            f"rule{n}(x, y) = {' & '.join(map(spell, body))} => {spell(head)}"
            for n, (body, head) in enumerate(rules)
        ),
        *(f"rule{a} > rule{b}" for a, b in preferences),
        *(f"{spell((True, *fact[1:]))} = {fact[0]}" for fact in facts),
        *(f"moor({party}, quay) = True" for party in PARTIES),
    ]
    must, may = brute_force(facts, rules, preferences)
    for goal in product([True], VERBS, PARTIES, PARTIES):
        signed = {"true": goal, "false": opposite(goal)}
        proved = [value for value in signed if signed[value] in must]
        kept = tuple(claim if signed.get(claim) in may else "unknown" for claim in CLAIMS)
        code = "\n".join([*lines, f"question = {spell(goal)}"])
        assert answers(code) == (decided(proved[0]) if proved else kept)


SCRAPS = [
    *"()[],&|=<>+-.;:#'\"\n ",
    "=>",
    " not ",
    " is ",
    "x",
    "3",
    "True",
    "the ",
    "rule1",
    "question",
    "tug",
]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    st.sampled_from(
        [HARBOUR.format(facts=SIGNALS), docking(*MORE_CRATES, "has 46 crates", "crates(ferry) = 46")]
    ),
    st.lists(st.tuples(st.integers(0, 450), st.integers(0, 12), st.sampled_from(SCRAPS)), max_size=6),
    st.sampled_from([*CLAIMS, None]),
)
def test_damaged_code_never_raises(code, edits, claim):
    for start, length, scrap in edits:
        code = code[:start] + scrap + code[start + length :]
    check = check_code(code, claim)
    assert (check.outcome == "changed") == (check.value != claim)
    assert check.reason


def recorded_scores(path):
    truth = {"proved": "true", "disproved": "false", "unknown": "unknown"}
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    gold, claims = ([truth[row[key]] for row in rows] for key in ("gold", "prediction"))
    checked = [check_code(row["code"], claim).value for row, claim in zip(rows, claims, strict=True)]
    return [score_answers(gold, given, CLAIMS)["macro_f1"] for given in (claims, checked)]


@pytest.mark.parametrize(("depth", "required"), [(1, 80), (2, 75), (3, 70)])
def test_recorded_gpt_translations_reach_the_required_scores(reference_data, depth, required):
    paths = [reference_data / f"recorded/bgqa{depth}.dev.gpt-3.5.code.seed{seed}.jsonl" for seed in (0, 1)]
    assert mean(recorded_scores(path)[1] for path in paths) >= required


@pytest.mark.parametrize("run", ["bgqa1.dev.mixtral", "bgqa2.dev.mistral"])
def test_open_models_scores_are_not_lowered(reference_data, run):
    before, after = recorded_scores(reference_data / f"recorded/{run}.code.seed0.jsonl")
    assert after >= before
