"""What a policy may say, what it means, and how a mistake in it is reported."""

import pickle
from datetime import date
from textwrap import indent

import pytest

from code_prompting import Policy, load_policy
from code_prompting.policies import PolicyError
from code_prompting.support import InputError

HEADER = """class Bag:
    weight: float
class Case:
    age: int
    cabin: Literal["first", "economy"]
    born: date
    left: date | None
    bags: list[Bag]
FEES = {"first": 0, "economy": 40}
"""
FACTS = {
    "age": 30,
    "cabin": "economy",
    "born": "2000-02-29",
    "left": None,
    "bags": [{"weight": 9}, {"weight": 0.5}],
}


def source_of(body, returns="", helpers=""):
    return f"{HEADER}def result(c: Case){returns and ' -> ' + returns}:\n{indent(body, '    ')}\n{helpers}"


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("0.1 + 0.2 == 0.3", True),
        ("1 / 3 * 3", 1),
        ("[round(2.5), round(2.675, 2), -7 // 2, -7 % 3]", [3, 2.68, -4, 2]),
        ("[years_between(c.born, date(2018, m, d)) for m, d in [(2, 28), (3, 1)]]", [17, 18]),
        ("[months_between(date(2024, 1, 31), d) for d in (date(2024, 2, 29), date(2024, 3, 1))]", [0, 1]),
        ("[years_between(date(2001, 8, 1), c.born), days_between(date(2000, 3, 1), c.born)]", [-1, -1]),
        ("min(c.bags, key=lambda b: b.weight).weight", 0.5),
        ("[w for w, *_ in sorted(((b.weight, 1) for b in c.bags), reverse=True)]", [9, 0.5]),
        ("max((b.weight for b in c.bags if b.weight > 10), default=-1)", -1),
        ("{name: FEES[name] * 2 for name in FEES}[c.cabin]", 80),
        ("[*[1, 2][::-1], len({1, 1.0, 2})] + [sum([1], start=2)]", [2, 1, 2, 3]),
        ("[round(-2.5), round(0.15 * 10.30, 2), round_half_even(2.5), round(1250, -2)]", [-3, 1.55, 2, 1300]),
        ("[add_years(c.born, 1), add_months(date(2024, 1, 31), 1)]", [date(2001, 2, 28), date(2024, 2, 29)]),
        ("[add_days(c.born, 1).month, either(1, 1 / 0), *range(3, 9, 4)]", [3, 1, 3, 7]),
        (
            "[2 ** -2, round(1000 * (1 + 0.0437 / 12) ** 360, 2)]",
            [0.25, round(1000 * (1 + 0.0437 / 12) ** 360, 2)],
        ),
        ("c.left or c.born", date(2000, 2, 29)),
        ("any(1 / b.weight < 1 or undecided('never reached') for b in c.bags)", True),
    ],
)
def test_an_expression_means_what_it_does_in_python(expression, value):
    assert Policy(source_of(f"return {expression}")).decide(FACTS).outcomes == {"result": value}


def test_the_ways_that_people_and_models_write_types_are_accepted():
    policy = Policy(
        '''"""About this policy."""
Cabin = Literal["first", "economy"]
class Case:
    """A trip."""
    cabin: Optional[Cabin]
    bags: list["Bag"]
class Bag:
    weight: int
LIMITS: dict[str, tuple[int, int | None]] = {"first": (32, None), "economy": (23, 2)}
def _limit(c: Case):
    return LIMITS[c.cabin or "economy"][0]
def over(bag, limit, slack=0):
    return bag.weight > limit + slack
def fee(c: Case) -> int:
    count: int = sum(over(b, limit=_limit(c)) for b in c.bags)
    if count == 0:
        rate = 0
    elif count != 0:
        rate = 12.5
    return rate * count
def lounge(c: Case) -> str | None:
    if c.cabin == "first":
        return "A"
'''
    )
    assert [(o.name, str(o.type)) for o in policy.outcomes] == [("fee", "float"), ("lounge", "str | None")]
    decision = policy.decide({"cabin": None, "bags": [{"weight": 24}]})
    assert (decision.outcomes, decision.open) == ({"fee": 12.5, "lounge": None}, {})


@pytest.mark.parametrize(
    ("body", "at", "advice"),
    [
        ("return c.aeg > 1", "aeg", "Did you mean `age`?"),
        ("return age > 1", "age", "Write `c.age`."),
        ("return c.cabin == 'frist'", "'frist'", "Did you mean `'first'`?"),
        ("return c.cabin in ('first', 'coach')", "'coach'", "not one of the values"),
        ("return FEES['club'] > 0", "'club'", "not one of the values"),
        ("return c.left > c.born", "c.left", "Test `c.left is not None`"),
        ("return c.born > '2000-01-01'", "'2000", "date(2024, 1, 31)"),
        ("return c.born - c.born > 3", "c.born", "days_between"),
        ("return 'é' + c.age > 3", "'é'", "Use a number"),
        ("return 'é' == c.age", "c.age", "compares str with int"),
        ("return c.age", "c.age", "returns bool"),
        ("return None", "None", "undecided"),
        ("return pow(c.age, 2) > 4", "pow", "x ** n"),
        ("return len([0] * c.age) > 1", "[0]", "cannot be repeated"),
        ("return '%99d' % c.age == ''", "'%99d'", "not a number"),
        ("return FEES.get(c.cabin) == 0", "FEES", "if key in TABLE"),
        ("return c.__class__ == 1", "__class__", "has no field"),
        ("return c.born.weekday == 1", "weekday", "year, month or day"),
        ("return open('x')", "open", "There is no function"),
        ("return int(c.age) > 1", "int", "floor"),
        ("return round() > 1", "round", "round(number, ndigits)"),
        ("return sum(c.bags) > 1", "c.bags", "adds numbers"),
        ("return max(c.bags).weight > 1", "c.bags", "key="),
        ("return result(c)", "result", "Recursion"),
        ("return c.age is 3", "3", "`==`"),
        ("return 1e999 > 1", "1e999", "too large"),
        ("return c.age > $5", "$", "plain numbers"),
        ("for b in c.bags: return True", "for", "generator"),
        ("import os", "import", "Delete this line"),
        ("c.age = 1", "c.age", "cannot be changed"),
        ("n += 1", "n", "total = total + fee"),
        ("c.age > 1", "c.age", "Put `return`"),
        ("if c.age > 1: return True", "if", "Add an `else`"),
        ("return (lambda: 1)()", "(lambda", "no function"),
        ("return [*c.bags] == f'{c}'", "f'", "Formatted"),
    ],
)
def test_a_mistake_is_shown_with_its_line_a_caret_and_what_to_write(body, at, advice):
    with pytest.raises(PolicyError) as raised:
        Policy(source_of(body, "bool"), "trip.policy")
    first, code, caret = str(raised.value).splitlines()
    assert first.startswith("trip.policy, line 11: ") and advice in first
    assert code[caret.index("^") :].startswith(at)


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("", "no `class Case:`"),
        (HEADER, "no outcome"),
        ("# policy 3\n" + source_of("return 1"), "up to `# policy 2`"),
        ("```python\n" + source_of("return 1"), "fence"),
        ("class Case:\n  age: int = 'old'", "of type str"),
        ("class Case:\n  boss: Case | None", "contains itself"),
        ("class Case:\n  age: int | str", "one type"),
        ("class Case:\n  fees: dict[str, int]", "not a type"),
        ("@dataclass\nclass Case:\n  age: int", "no decorator"),
        ("x = 1\0", "not text"),
        (source_of("return 1", helpers="FEES = 2"), "defined twice"),
        (source_of("return 1", helpers="RATE = 1 / 0"), "divides by zero"),
        (source_of("if c.age > 3:\n    n = 1\nreturn n"), "`n` is used before it has a value"),
        (source_of("return a(1)", helpers="def a(n): return b(n)\ndef b(n): return a(n)"), "Recursion"),
    ],
)
def test_a_policy_of_the_wrong_shape_is_refused(source, advice):
    with pytest.raises(PolicyError, match=advice):
        Policy(source)


def test_a_mistake_in_each_function_is_reported_at_once():
    with pytest.raises(PolicyError) as raised:
        Policy(source_of("return c.aeg", helpers="def other(c: Case):\n    return c.brn"))
    error = pickle.loads(pickle.dumps(raised.value))
    assert [error.line, *(other.line for other in error.others)] == [11, 13]
    assert str(error) == str(raised.value)


def doubling(first, step, count=60):
    return "\n".join([f"x = {first}", *[f"x = {step}"] * count])


def helpers_that(step, count):
    return "\n".join(
        ["def f0(n): return n", *(f"def f{k + 1}(n): return {step.format(k)}" for k in range(count))]
    )


HOSTILE = {
    "long": "#" * 300_000,
    "brackets": source_of("return " + "(" * 5000 + "1" + ")" * 5000),
    "signs": source_of("return " + "-" * 100_000 + "1"),
    "sum": source_of("return 1" + "+1" * 50_000),
    "digits": source_of("return " + "9" * 5000),
    "hexadecimal": source_of("return 0x" + "f" * 50_000),
    "chains": source_of("return " + "0 < (" * 40 + "c.age" + ") < 2" * 40),
    "depth": source_of("return f900(1)", helpers=helpers_that("f{0}(n)", 900)),
    "records": "class R0:\n a: int\n" + "".join(f"class R{k + 1}:\n a: R{k}\n b: R{k}\n" for k in range(60)),
    "constant": source_of(
        "return 1", helpers="A0 = 9\n" + "".join(f"A{k + 1} = A{k} * A{k}\n" for k in range(60))
    ),
}
GREEDY = {
    "squares": doubling("c.age + 2", "x * x") + "\nreturn x",
    "fractions": doubling("1 / 3", "x * x") + "\nreturn x",
    "text": doubling("'ab'", "x + x") + "\nreturn x",
    "lists": doubling("[1]", "[*x, *x]") + "\nreturn x",
    "pairs": doubling("1", "(x, x)") + "\nreturn x if c.age > 3 else [x]",
    "loops": doubling("[1]", "x + x", 10) + "\nreturn sum(a * b * d for a in x for b in x for d in x)",
    "power": "return c.age ** 1000000000",
    "range": "return sum(range(c.age ** 20))",
    "rounding": "return round(1 / 3, 1000000000)",
}


@pytest.mark.parametrize("name", HOSTILE)
def test_a_policy_past_a_limit_is_refused(name):
    with pytest.raises(PolicyError) as raised:
        Policy(HOSTILE[name])
    assert len(str(raised.value)) < 5000


@pytest.mark.parametrize("name", GREEDY)
def test_a_case_that_needs_too_much_work_is_left_open(name):
    assert Policy(source_of(GREEDY[name])).decide(FACTS, explain=False).open["result"].kind == "error"


def test_a_file_from_windows_is_the_same_policy(tmp_path):
    source = source_of("# It’s free.\nreturn 0")
    (tmp_path / "a.policy").write_bytes(source.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_policy(tmp_path / "a.policy").digest == Policy(source).digest
    (tmp_path / "a.policy").write_bytes(source.encode("utf-16"))
    with pytest.raises(InputError, match="Save it as UTF-8"):
        load_policy(tmp_path / "a.policy")


def test_comments_are_tied_to_the_code_under_them():
    body = "# A fee is due\n# for each bag.\n# Assumed: once.\nreturn (\n  # fitted: was 2\n  3  # Three.\n)"
    comments = Policy("# policy 1\n" + source_of(body)).comments
    assert [(c.kind, c.text, c.line, c.code_line) for c in comments] == [
        ("quote", "A fee is due for each bag.", 12, 15),
        ("assumed", "once.", 14, 15),
        ("fitted", "was 2", 16, 17),
        ("quote", "Three.", 17, 17),
    ]


@pytest.mark.parametrize("explain", [False, True])
def test_a_comparison_that_fails_in_an_untyped_helper_is_an_error_and_no_value(explain):
    policy = Policy(source_of("return is_late(c.left)", helpers="def is_late(day): return day > 1"))
    decision = policy.decide(FACTS, explain=explain)
    assert (decision.outcomes, decision.status, decision.open["result"].line) == (
        {"result": None},
        "error",
        12,
    )
