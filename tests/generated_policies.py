"""Random policies and cases, and Python itself as the judge of what they mean."""

import ast
import math
import re
from datetime import date, timedelta
from fractions import Fraction
from types import SimpleNamespace

HEADER = """
class Item:
    price: int
    fragile: bool
class Case:
    a: bool
    b: bool
    kind: Literal["x", "y", "z"]
    n: int
    m: int
    rate: float
    town: str
    day: date
    limit: int | None
    extra: Item | None
    items: list[Item]
FEES = {"x": 1, "y": 2.5, "z": 1}
STEPS = [(0, 1), (2, 3), (4, 0.5)]
def cost(item: Item, times: int = 2) -> float:
    if item.fragile:
        return item.price * times
    return item.price
"""
FORMS = {
    "B": [
        *["c.a", "c.b", "p", "c.kind == 'x'", "c.kind in ('y', 'z')", "c.town == 'Ely'", "c.limit is None"],
        *["c.town not in ['Ely', 'Rye']", "c.n > K", "c.m <= K", "c.rate < K", "c.day >= date(2020, 3, 1)"],
        *["(B and B)", "(B or B)", "(not B)", "(B and B and B)", "(B or B)", "N < N", "N >= K", "N == N"],
        *["K <= N < N", "(B if B else B)", "(c.extra is not None and c.extra.price > N)", "(N, N) < (N, N)"],
        *["any(i.fragile and B for i in c.items)", "all(i.price > N for i in c.items if i.fragile)"],
        *["(not c.items)", "N in [i.price for i in c.items]", "years_between(c.day, date(2023, 3, 1)) >= 3"],
    ],
    "N": [
        *["K", "K", "K", "c.n", "c.m", "c.rate", "v", "FEES[c.kind]", "len(c.items)", "(c.limit or K)"],
        *["(N + N)", "(N - N)", "(N * K)", "(N * N)", "(N / 4)", "(N // 2)", "(N % 3)", "(-N)", "(K / N)"],
        *["(N if B else N)", "(K if B else K)", "min(N, N)", "max(N, K, N)", "abs(N)", "round(N)", "ceil(N)"],
        *["round(N, 1)", "floor(N)", "sum(cost(i) for i in c.items)", "sum([B, B, B])", "c.day.month"],
        *[
            "max([i.price for i in c.items], default=K)",
            "sorted([N, N, K], reverse=B)[0]",
            "[K, N, N][c.n % 3]",
        ],
        *["sum(k * i.price for k, i in enumerate(c.items[1:], 1))", "len([i for i in c.items if B])"],
        *[
            "sum(y for x, y in STEPS if x < N)",
            "max(STEPS, key=lambda s: s[1] * N)[0]",
            "(c.day.year - 2020)",
        ],
        *["sum(x * i.price for x, i in zip([2, 3], sorted(c.items, key=cost)))", "len({N, K, N})"],
        *["months_between(date(2020, 1, 31), c.day)", "(cost(c.extra, times=3) if c.extra else K)"],
        *["days_between(date(2020, 3, 1), c.day)", "{True: N, False: K}[B]", "(c.n ** 2)", "either(N, K)"],
        *["add_months(c.day, 11).day", "add_days(c.day, -45).month", "round_half_even(N)"],
        *["sum(k * c.m for k in range(c.n % 4))", "len(c.items[c.n % 2 : -1])"],
    ],
}


def expression(draw, kind, depth):
    if kind == "K":
        return draw.choice(["0", "1", "2", "3", "4", "0.1", "2.5"])
    forms = [form for form in FORMS[kind] if depth > 0 or not {"B", "N"} & set(_holes(form))]
    parts = _split(draw.choice(forms))
    written = "".join(expression(draw, p, depth - 1) if p in ("B", "N", "K") else p for p in parts)
    return f"({written})" if kind == "B" else written


def _split(form):
    return re.split(r"\b([BNK])\b", form)


def _holes(form):
    return _split(form)[1::2]


def statements(draw, kind, depth, indent):
    lines = []
    for _ in range(draw.randint(1, 3)):
        roll = draw.random()
        if roll < 0.55 and depth:
            lines += [f"{indent}if {expression(draw, 'B', 2)}:"]
            lines += statements(draw, kind, depth - 1, indent + "    ")
            if draw.random() < 0.4:
                lines += [f"{indent}else:", *statements(draw, kind, depth - 1, indent + "    ")]
        elif roll < 0.75 or len(indent) == 4:
            name, named = draw.choice([("v", "N"), ("p", "B")])
            lines.append(f"{indent}{name} = {expression(draw, named, 1)}")
        else:
            constant = draw.choice(["True", "False"]) if kind == "B" else draw.choice("01")
            value = draw.choices([constant, expression(draw, kind, 1), "undecided('no')"], [10, 6, 1])[0]
            return [*lines, f"{indent}return {value}"]
    return lines


def random_policy(draw):
    kind = draw.choice("BBN")
    lines = [f"def result(c: Case) -> {'bool' if kind == 'B' else 'float'}:", "    v, p = 1, True"]
    lines += [*statements(draw, kind, 2, "    "), f"    return {expression(draw, kind, 2)}"]
    return HEADER + "\n".join(lines)


def random_case(draw):
    def number():
        return (
            draw.randint(-1, 5) if draw.random() < 0.75 else draw.choice([-1, 1]) * draw.choice([7, 30, 1000])
        )

    def item():
        return {"price": number(), "fragile": draw.random() < 0.5}

    days = draw.choice([draw.randint(-40, 70), draw.randint(-2, 2), draw.randint(-2000, 2000)])
    return {
        **{name: draw.random() < 0.5 for name in "ab"},
        "kind": draw.choice("xyz"),
        "n": number(),
        "m": number(),
        "rate": number() + draw.choice([0, 0, Fraction(1, 2), Fraction(1, 10)]),
        "town": draw.choice(["Ely", "Rye", "Wem"]),
        "day": date(2020, 3, 1) + timedelta(days),
        "limit": draw.choice([None, number()]),
        "extra": draw.choice([None, item()]),
        "items": [item() for _ in range(draw.randint(0, 3))],
    }


class NoValue(Exception):
    pass


def _months(start, end):
    """Counted the slow way, so that it shares nothing with the code under test."""
    if end < start:
        return -_months(end, start)
    count, year, month = -1, start.year, start.month
    while (year, month, start.day) <= (end.year, end.month, end.day):
        count, year, month = count + 1, year + month // 12, month % 12 + 1
    return count


def _add_months(day, count):
    later = [day + timedelta(days) for days in range(31 * count + 1)]
    months = [d for d in later if (d.year - day.year) * 12 + d.month - day.month == count]
    return [d for d in months if d.day <= day.day][-1]


def _round(number, places=0):
    step = Fraction(1, 10**places)
    below = number // step * step
    return min(below, below + step, key=lambda near: (abs(near - number), -abs(near)))


def _undecided(reason):
    raise NoValue


class _Exact(ast.NodeTransformer):
    def visit_Constant(self, node):
        return ast.parse(f"Fraction('{node.value}')", mode="eval").body if type(node.value) is float else node

    def visit_BinOp(self, node):
        self.generic_visit(node)
        is_division = isinstance(node.op, ast.Div)
        return (
            ast.Call(ast.Name("Fraction", ast.Load()), [node.left, node.right], []) if is_division else node
        )


def in_python(source):
    """The policy as a Python function, which gives None if undecided, and "fails" if it raises."""
    names = {
        **{
            "Fraction": Fraction,
            "date": date,
            "ceil": math.ceil,
            "floor": math.floor,
            "round": _round,
            "round_half_even": round,
            "either": lambda chosen, other: chosen,
            "add_days": lambda day, count: day + timedelta(count),
            "add_months": _add_months,
            "undecided": _undecided,
        },
        "days_between": lambda start, end: (end - start).days,
        "months_between": _months,
        "years_between": lambda start, end: int(_months(start, end) / 12),
    }
    code = ast.unparse(_Exact().visit(ast.parse(source)))
    exec(f"from __future__ import annotations\n{code}", names)  # noqa: S102

    def as_objects(value):
        if isinstance(value, dict):
            return SimpleNamespace(**{name: as_objects(part) for name, part in value.items()})
        return list(map(as_objects, value)) if isinstance(value, list) else value

    def result(case):
        try:
            value = names["result"](as_objects(case))
        except NoValue:
            return None
        except ZeroDivisionError:
            return "fails"
        return value if value.denominator == 1 else float(value)

    return result
