"""Whether two amounts are plainly in different units."""

_UNIT_SPELLINGS = (
    "$ us$ usd dollar ca$ c$ cad au$ a$ aud nz$ hk$ s$",
    "£ gbp pound",
    "lb pound",
    "€ eur euro",
    "¥ jpy yen cny yuan",
    "₹ inr rs rs. rupee",
    "cent",
    "p pence penny",
    "% percent",
    "second sec",
    "minute min",
    "hour hr h",
    "day night",
    "week wk",
    "month mo",
    "year yr",
    "kg kilo kilogram",
    "g gram",
    "km kilometre kilometer",
    "mile mi",
    "cm centimetre centimeter",
    "inch inche",
)


def units_differ(one: str, other: str) -> bool:
    """True only if both units are known ones, as "weeks" and "days" are. "$" and "dollars" are the same."""
    ones, others = _meanings(one), _meanings(other)
    return bool(ones and others and not ones & others)


def _meanings(unit: str) -> set[str]:
    word = unit.lower().rpartition(" ")[2]
    return {row for row in _UNIT_SPELLINGS if {word, word.removesuffix("s")} & set(row.split())}
