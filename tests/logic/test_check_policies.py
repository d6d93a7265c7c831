import json
import warnings
from functools import cache
from itertools import product

import pytest
from hypothesis import given, settings, strategies as st

from code_prompting.logic import check_code

TRUE, FALSE, UNKNOWN = {"true"}, {"false"}, {"unknown"}
ANYTHING = TRUE | FALSE | UNKNOWN

GENERAL = "if is_member and age >= 18: may_hire = True\nelse: may_hire = False"
EXCEPTION = "if unpaid_fine: may_hire = False"
GOOD_FACTS = "age = 30; is_member = True"


def listing(rules, facts, question="may_hire"):
    def part(codes):
        codes = [codes] if isinstance(codes, str) else codes
        return "".join(f"{code}\n" if code[0] == "#" else f"# Some text.\n{code}\n" for code in codes if code)

    return f"# Rules:\n{part(rules)}# Facts:\n{part(facts)}# Question:\n# May I?\nquestion = {question}"


def accepted(code):
    """The claims that the check lets stand."""
    checks = {claim: check_code(code, claim) for claim in ANYTHING}
    return {claim for claim, check in checks.items() if check.outcome != "changed"}


@pytest.mark.parametrize(
    ("condition", "facts", "expected"),
    [
        ("18 <= age < 65", "age = 18", TRUE),
        ("18 <= age < 65", "age = 65", FALSE),
        ("18 <= age < 65", "age = None", UNKNOWN),
        ("age > 17 or is_member", "age = 30", TRUE),
        ("age > 17 and is_member", "age = 3", FALSE),
        ("age > 17 and is_member", "age = 30", UNKNOWN),
        ("is_member == True and barred is False", "is_member = True; barred = False", TRUE),
        ("is_member != False", "is_member = False", FALSE),
        ("is_member is not None and is_member", "", UNKNOWN),
        ("is_member is not None and is_member", "is_member = True", TRUE),
        ("pay * 12 + bonus - 1 <= 2400 / 2", "pay = 100; bonus = 1", TRUE),
        ("pay + 0.2 == 0.3", "pay = 0.1", TRUE),
        ("max(pay, 5) > -pay", "pay = 1", TRUE),
        ("pay / days > 1", "pay = 1; days = 0", ANYTHING),
        ("(age if is_member else 0) > 5", "age = 9; is_member = True", TRUE),
        ("any([is_member, is_guest])", "is_guest = True", TRUE),
        ("is_member or not is_member", "", TRUE),
        ('boat in ["canoe", "punt"]', 'boat = "Canoe"', TRUE),
        ('boat not in ("canoe", "punt")', 'boat = "yacht"', TRUE),
        ('"oar" in kit and len(kit) == 2', 'kit = [\n  "Oar",\n  "map",\n]', TRUE),
        ('joined < "2020-06-01"', "joined = 2019-10-10", TRUE),
        # Loose spelling
        ("isMember && !barred", "is_member = true; barred = FALSE", TRUE),
        ("is_member AND age = 30", "is_member = True; age = 30", TRUE),
        ("is_member || barred", "is_member = null; barred = false", UNKNOWN),
        ("is_member", "member = False", FALSE),
        ("is_member or barred", "is_member = False, barred = False", FALSE),
        ("is_member or barred", "is_member = True and barred = False", ANYTHING),
        ("is_member", 'is_member = "No"', FALSE),
        ("is_member and not barred", ["is_member", "not barred"], TRUE),
        ("pay < £12,000", 'pay = "11,500"', TRUE),
        ("18_or_over and owner's_leave", "18_or_over = True; owner's_leave = True", TRUE),
        ("user.age > 17", "user_age = 20", TRUE),
        ("(is_member and\n    age > 17)", GOOD_FACTS, TRUE),
        ('code == "#1"', 'code = "#1"  # a remark', TRUE),
        # Common sense, or a fact that may be there under another name
        ("is_child", "has_child = True", ANYTHING),
        ("can_swim", "was_lifeguard = True", ANYTHING),
        ("can_swim", "was_lifeguard = True; can_swim = None", UNKNOWN),
        ("can_swim", "# I used to be a lifeguard.", ANYTHING),
        ("can_swim and age > 5", "# I am nine and I swim well.\nage = 9", ANYTHING),
        ("can_swim and age > 5", "was_lifeguard = True; age = 2", FALSE),
        ('boat == "small craft"', 'boat = "canoe"', ANYTHING),
        ('boat in ["canoe", "punt"]', 'boat = "racing canoe"', ANYTHING),
        ("employed", 'employed = "retired"', ANYTHING),
        ("age > 17", 'age = "adult"', ANYTHING),
        ("age > 17", ["age = 12", "age = 40"], ANYTHING),
    ],
)
def test_conditions(condition, facts, expected):
    rule = f"if {condition}:\n    may_hire = True\nelse:\n    may_hire = False"
    assert accepted(listing(rule, facts)) == expected


@pytest.mark.parametrize(
    ("rules", "facts", "expected"),
    [
        ([GENERAL, EXCEPTION], [GOOD_FACTS, "unpaid_fine = False"], TRUE),
        ([GENERAL, EXCEPTION], [GOOD_FACTS, "unpaid_fine = True"], FALSE),
        ([GENERAL, EXCEPTION], GOOD_FACTS, UNKNOWN),
        ([GENERAL, EXCEPTION], "age = 9", FALSE),
        ([EXCEPTION, GENERAL], [GOOD_FACTS, "unpaid_fine = True"], FALSE),
        ([EXCEPTION, GENERAL], GOOD_FACTS, UNKNOWN),
        ([EXCEPTION, "may_hire = is_member"], "is_member = True; unpaid_fine = True", FALSE),
        ([EXCEPTION, "if is_member: may_hire = True"], "is_member = True; unpaid_fine = True", ANYTHING),
        ([EXCEPTION, "if unpaid_fine and waived: may_hire = True"], "unpaid_fine = waived = True", TRUE),
        (["if is_staff: may_hire = True", GENERAL], "is_staff = True; age = 17", TRUE),
        (["may_hire = is_member", "may_hire = age > 17"], "is_member = False; age = 30", ANYTHING),
        (["may_hire = is_member", "may_hire = may_hire and age > 17"], "is_member = False; age = 30", FALSE),
        (["may_hire = False", "if is_member: may_hire = True"], "is_member = False", FALSE),
        (["may_hire = is_adult", "is_adult = age >= 18"], "age = 30", TRUE),
        (["may_hire = is_adult", "is_adult = age >= 18"], "is_adult = True", TRUE),
        (["may_hire = is_adult", "is_adult = age >= 18"], "is_adult = True; age = 4", ANYTHING),
        (["fee = 5", "if is_guest: fee += 3", "may_hire = cash >= fee"], "is_guest = True; cash = 7", FALSE),
        (["fee = 8 if is_guest else 5", "may_hire = cash >= fee"], "cash = 9", TRUE),
        ("if age < 18: may_hire = True\nelif age >= 18: may_hire = True", "", TRUE),
        ("if is_member: may_hire = True\nelse: may_hire = True", "", TRUE),
        ("if is_member: may_hire = True", "is_member = False", FALSE | UNKNOWN),
        ("if is_member: may_hire = True", "", UNKNOWN),
        (EXCEPTION, "unpaid_fine = False", TRUE | UNKNOWN),
        (["may_hire = vetted", "vetted = may_hire"], "", FALSE | UNKNOWN),
        (["may_hire = vetted or is_member", "vetted = may_hire"], "is_member = True", TRUE),
        # Facts that beg the question
        (GENERAL, "age = 9; may_hire = True", FALSE),
        (GENERAL, "age = 30; may_hire = True", UNKNOWN),
        # Code that lost something
        ("if is_member:\nmay_hire = True\nelse:\nmay_hire = False", "is_member = False", FALSE),
        ("if is_member\n  may_hire = True\nelse\n  may_hire = False", "is_member = True", TRUE),
        ("if age < 5: may_hire = False\nelse if is_member: may_hire = True", GOOD_FACTS, TRUE),
        ([GENERAL, "opening = (nine to five"], GOOD_FACTS, TRUE),
        ([GENERAL, "may_hire unless it's raining"], GOOD_FACTS, ANYTHING),
        (GENERAL, ["is_member = True", "age = 30 years"], ANYTHING),
        (GENERAL, ["is_member = False", "age = 30 years"], FALSE),
        ([GENERAL, "if unpaid_fine:"], [GOOD_FACTS, "unpaid_fine = True"], ANYTHING),
        ([GENERAL, "if unpaid_fine:"], [GOOD_FACTS, "unpaid_fine = False"], TRUE),
        ([GENERAL, "if barred: cannot_hire = True"], [GOOD_FACTS, "barred = True"], ANYTHING),
        ([GENERAL, "# Nobody may hire in a storm."], GOOD_FACTS, ANYTHING),
        (["# Boats for hire", GENERAL, "# The lake is deep."], GOOD_FACTS, TRUE),
        (["is_member = True", GENERAL], "age = 30", ANYTHING),
        ("may_hire = True", "", ANYTHING),
        ("can_hire = is_member", "is_member = False", FALSE),
        ("may_row = is_member", "is_member = False", ANYTHING),
        (["may_hire = 9", "if is_member: may_hire = 0"], "is_member = True", ANYTHING),
    ],
)
def test_rules(rules, facts, expected):
    assert accepted(listing(rules, facts)) == expected


def test_an_unknown_names_the_missing_facts_and_its_sentences():
    rules = [
        f"# Adult members may hire.\n{GENERAL}",
        "# We shut at six.\ncloses = 6",
        f"# No debts.\n{EXCEPTION}",
    ]
    check = check_code(listing(rules, "# I am thirty.\nage = 30"), "true")
    assert (check.outcome, check.value, check.missing) == ("changed", "unknown", ("is_member", "unpaid_fine"))
    assert check.sources == ("Adult members may hire.", "No debts.", "I am thirty.")


@pytest.mark.parametrize(("member", "expected"), [("True", TRUE), ("False", FALSE), ("None", UNKNOWN)])
def test_the_layout_of_the_paper(member, expected):
    code = (
        f"# Question: I am thirty. Is a boat open to me?\nage = 30\nis_member = {member}\n"
        f"may_hire = None # This is the variable that answers the question\n# <p>Adults only.</p>\n{GENERAL}"
    )
    assert accepted(code) == expected


@pytest.mark.parametrize(
    "code",
    [
        "",
        "Sorry, I cannot help.",
        f"{GENERAL}\n{GOOD_FACTS}",
        listing(GENERAL, "", question="True"),
        listing("may_hire = " + "(" * 400 + "a" + ")" * 400, ""),
        listing("may_hire = " + "not " * 900 + "a", ""),
        listing("may_hire = a * 9 ** 9 ** 9 ** 9 > 1", ""),
        listing("may_hire = a > " + "9" * 5000, ""),
        listing("".join(" " * depth + "if a:\n" for depth in range(200)) + " " * 200 + "may_hire = True", ""),
        listing("\n".join(f"v{n} = v{n + 1}" for n in range(2000)), "", question="v0"),
    ],
    ids=lambda code: code[:40],
)
def test_code_that_cannot_be_judged_leaves_every_answer(code):
    assert accepted(code) == ANYTHING


def test_shared_subconditions_and_many_missing_facts_do_not_blow_up():
    doubling = "\n".join(f"v{n} = v{n + 1} and v{n + 1}" for n in range(60))
    assert accepted(listing(doubling, "v60 = True", question="v0")) == TRUE
    either_way = " and ".join(f"(f{n} or not f{n})" for n in range(60))
    assert check_code(listing(f"may_hire = {either_way} and last", ""), "true").value == "unknown"


def test_the_code_is_never_run(tmp_path):
    trace = tmp_path / "trace"
    assert accepted(listing(f"may_hire = open({str(trace)!r}, 'w')", "")) == ANYTHING
    assert not trace.exists()


# A generated expression is its text and a function that computes it.
FLAGS = ("red", "green", "blue")
DOMAINS = {**dict.fromkeys(FLAGS, (False, True)), "size": (1, 2, 3, 4)}


@cache
def expressions(names, comparisons):
    leaves = [(name, lambda world, name=name: world[name]) for name in names] + list(comparisons)

    def compounds(inner):
        return st.one_of(
            st.builds(lambda a: (f"(not {a[0]})", lambda w: not a[1](w)), inner),
            st.builds(lambda a: (f"({a[0]} == False)", lambda w: not a[1](w)), inner),
            st.builds(lambda a, b: (f"({a[0]} and {b[0]})", lambda w: a[1](w) and b[1](w)), inner, inner),
            st.builds(lambda a, b: (f"({a[0]} or {b[0]})", lambda w: a[1](w) or b[1](w)), inner, inner),
            st.builds(
                lambda a, b, c: (f"({a[0]} if {b[0]} else {c[0]})", lambda w: (a if b[1](w) else c)[1](w)),
                *[inner] * 3,
            ),
        )

    return st.recursive(st.sampled_from(leaves), compounds, max_leaves=4)


@st.composite
def problems(draw, comparisons):
    """A policy, the answers over all completions of its facts, and the facts left out."""
    texts, steps = [], []
    for name, inputs in (("middle", FLAGS), ("goal", (*FLAGS, "middle"))):
        conditions = expressions(inputs, tuple(comparisons))
        branches = draw(st.lists(st.tuples(conditions, st.booleans()), min_size=1, max_size=2))
        otherwise, exceptions = draw(st.booleans()), draw(st.lists(conditions, max_size=1))
        lines = [f"if {condition[0]}: {name} = {value}" for condition, value in branches]
        overrides = [f"if {condition[0]}: {name} = False" for condition in exceptions]
        texts.append(["\nel".join(lines) + f"\nelse: {name} = {otherwise}", *overrides])
        steps.append((name, [(condition, False) for condition in exceptions] + branches, otherwise))
    rules = [rule for group in draw(st.permutations(texts)) for rule in group]
    used = [name for name in DOMAINS if name in "".join(rules)]
    facts = {name: draw(st.sampled_from((None, *DOMAINS[name]))) for name in used}
    answers = set()
    for values in product(*(DOMAINS[name] if facts[name] is None else [facts[name]] for name in used)):
        world = dict(zip(used, values, strict=True))
        for name, branches, otherwise in steps:
            world[name] = next((value for condition, value in branches if condition[1](world)), otherwise)
        answers.add(str(world["goal"]).lower())
    stated = [f"{name} = {value}" for name, value in facts.items() if value is not None]
    return listing(rules, stated, "goal"), answers, {name for name in used if facts[name] is None}


ONE_THRESHOLD = [("(size >= 3)", lambda w: w["size"] >= 3), ("(3 > size)", lambda w: w["size"] < 3)]
OVERLAPPING = [*ONE_THRESHOLD, ("(size in [1, 4])", lambda w: w["size"] in (1, 4))]
OVERLAPPING += [("(1 < size + 1 <= 3)", lambda w: w["size"] <= 2)]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(problems(ONE_THRESHOLD))
def test_independent_conditions_match_brute_force(problem):
    code, answers, left_out = problem
    assert accepted(code) == (answers if len(answers) == 1 else UNKNOWN)
    missing = set(check_code(code, "unknown").missing)
    assert missing <= left_out and bool(missing) == (len(answers) > 1)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(problems(OVERLAPPING))
def test_overlapping_conditions_never_contradict_brute_force(problem):
    code, answers, left_out = problem
    found = accepted(code)
    assert (found == answers and len(answers) == 1) or (found == UNKNOWN and left_out)


SCRAPS = (
    "if elif else : ; = == += ( ) [ ] , . not and in is a b goal question 1 1if None True ' \" \\ # \0 é _"
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.sampled_from([*SCRAPS.split(), '"\\d"', "\n", "\n  ", "\ngoal = ", "\nif a:"]), max_size=25)
)
def test_scraps_of_code_raise_and_warn_of_nothing(scraps):
    text = " ".join(scraps)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", ResourceWarning)  # An earlier test's socket may be collected now.
        assert accepted(listing(["goal = a or b", text], text, "goal"))
    assert not caught


def test_recorded_conditionalqa_answers_are_not_made_worse(reference_data):
    labels = {"yes": "true", "no": "false"}
    before = after = 0
    for path in (reference_data / "recorded").glob("conditionalqa.*.code.*.jsonl"):
        for row in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
            claimed = labels.get(row["prediction"][0][0]) if len(row["prediction"]) == 1 else None
            check = check_code(f"{row['question_code']}\n{row['code']}", claimed)
            gold = {labels[answer] for answer, _ in row["gold"] if answer in labels}
            before += claimed in gold
            after += check.value in gold
    assert after >= before > 0
