"""Which of a table's columns is which of ours, and which of its rows are wanted."""

import re
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches

from ..support import InputError
from ..tables.rows import ColumnChoices, Row, Rows, cell_text, chosen_titles, column_key, short_list
from .answers import label_key

_COLUMNS = ("document", "scenario", "question", "answer", "history", "rationale", "id", "split")
_ALL_THE_REST = "*"
SHORTCUTS = {
    "document": ", or give one policy for all rows with --document FILE",
    "question": ", or give one question for all rows with --question TEXT",
}
# Columns that judge a case. In a scenario they could give the answer away.
_JUDGEMENT = re.compile(
    r"answer|label|gold|decision|verdict|outcome|disputed|explanation|rationale|reasoning|justification"
    r"|(?:predicted|gold) .*"
)


def titles_for(choices: ColumnChoices | None) -> dict[str, list[str]]:
    """The titles that the user gives for each of our columns, and for "ignore"."""
    chosen: dict[str, list[str]] = {}
    for ours, title in dict.fromkeys((column_key(ours), title) for ours, title in chosen_titles(choices)):
        if ours not in (*_COLUMNS, "ignore"):
            raise InputError(
                f"--column {ours}={title}: the first name must be one of {', '.join(_COLUMNS)}, ignore."
            )
        if ours in chosen and ours not in ("scenario", "ignore"):
            raise InputError(f"--column {ours}= is given 2 times. Give it once.")
        chosen.setdefault(ours, []).append(title)
    return chosen


def own_names(chosen: dict[str, list[str]]) -> list[str]:
    """The columns that go by our names. One that was given a meaning does not also keep that of its name."""
    claimed = {*chosen, *(column_key(title) for titles in chosen.values() for title in titles)}
    return [ours for ours in _COLUMNS if ours not in claimed]


def locate(table: Rows, chosen: dict[str, list[str]], required: Iterable[str]) -> dict[str, str]:
    """The table's column for each of ours, except for a scenario that is made of several."""
    columns = {ours: name for ours in own_names(chosen) if (name := table.find(ours))}
    for ours, titles in chosen.items():
        if ours != "ignore" and len(titles) == 1 and titles != [_ALL_THE_REST]:
            columns[ours] = _require(table, ours, titles[0])
    for ours in required:
        if ours not in columns:
            raise InputError(_describe_missing(table, ours, ours))
    return columns


def choose_facts(
    table: Rows, chosen: dict[str, list[str]], columns: dict[str, str], take_rest: bool
) -> tuple[list[str], str]:
    """The columns that together make the scenario, if no single one does, and a note for the user."""
    ignored = [_require(table, "ignore", title) for title in chosen.get("ignore", ())]
    if "scenario" in columns:
        return [], ""
    asked = chosen.get("scenario", [])
    named = [_require(table, "scenario", title) for title in asked if title != _ALL_THE_REST]
    if asked and _ALL_THE_REST not in asked:
        return named, ""
    titled = [name for name, title in table.titles.items() if title] or list(table.titles)
    rest = [name for name in titled if name not in (*columns.values(), *ignored, *named)]
    if not asked and not take_rest:
        advice = "Until then, questions are asked without facts; 'scenario=*' takes all that are left."
        return [], f"{_describe_missing(table, 'scenario', 'scenario')} {advice}" if rest else ""

    left_out = [] if asked else _likely_outcomes(list(table.titles), rest, columns.get("answer"))
    facts = named + [name for name in rest if name not in left_out]
    if not facts and len(table.sample) > 1 and take_rest and not {"document", "history"} & columns.keys():
        raise InputError(f"{table.name} has no column for the facts of a case. Give --column scenario=NAME.")
    note = (
        f"{table.name}: the scenario is made of {_listed(facts)}. If one of these is an outcome and not "
        "a fact, leave it out with --column ignore=NAME."
    )
    if left_out:
        note += f" Left out as likely outcomes: {_listed(left_out)}. To keep them, give 'scenario=*'."
    return facts, note if facts else ""


def _likely_outcomes(order: list[str], rest: list[str], answer: str | None) -> list[str]:
    """Tables of decided cases mostly put the facts first, and then the outcomes and remarks on them."""
    after = [name for name in order[order.index(answer) + 1 :] if name in rest] if answer else []
    # The order says nothing if it is alphabetical, or if the answer comes early.
    if order == sorted(order) or 2 * len(after) >= len(rest):
        after = []
    return [name for name in rest if name in after or _JUDGEMENT.fullmatch(column_key(name))]


def _require(table: Rows, ours: str, wanted: str) -> str:
    if name := table.find(wanted):
        return name
    raise InputError(_describe_missing(table, ours, wanted))


def _describe_missing(table: Rows, ours: str, wanted: str) -> str:
    spare = {column_key(title): title for title in table.titles if column_key(title) not in _COLUMNS}
    likely = next((spare[key] for key in get_close_matches(column_key(wanted), spare, n=1)), "NAME")
    return (
        f"{table.name} has no column {wanted!r}; its columns are {_listed(table.titles)}. "
        f"Name it with --column {ours}={likely}{SHORTCUTS.get(ours, '')}."
    )


def _listed(titles: Iterable[str]) -> str:
    return short_list([repr(title[:40]) for title in titles], most=20)


def row_filter(table: Rows, rows: list[Row], conditions: Sequence[str]) -> Callable[[Row], bool]:
    """Whether a row meets conditions such as `topic=tax` and `year!=2019`. Two values are a choice."""
    wanted: dict[tuple[str, bool], set[str]] = {}
    for condition in conditions:
        title, equals, value = condition.partition("=")
        if not equals or not (column := table.find(title.removesuffix("!"))):
            raise InputError(
                f"--where {condition}: write COLUMN=VALUE or COLUMN!=VALUE. The columns of {table.name} are "
                f"{_listed(table.titles)}."
            )
        wanted.setdefault((column, not title.endswith("!")), set()).add(label_key(value))

    def is_wanted(row: Row) -> bool:
        return all(
            (label_key(cell_text(row.cells.get(column))) in values) == is_equal
            for (column, is_equal), values in wanted.items()
        )

    if not any(map(is_wanted, rows)):
        found = sorted({cell_text(row.cells.get(column)) for row in rows for column, _ in wanted})
        raise InputError(
            f"No row of {table.name} meets --where. The values that it has are {_listed(found)}."
        )
    return is_wanted
