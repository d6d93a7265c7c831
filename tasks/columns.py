"""Which of a table's columns is which of ours, and which of its rows are wanted."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches

from ..support import InputError
from ..tables.rows import ColumnChoices, Row, cell_text, chosen_titles, column_key, short_list
from ..tables.sources import Grid
from .answers import label_key

_COLUMNS = ("document", "scenario", "question", "answer", "history", "rationale", "id", "split")
_REPEATABLE = ("scenario", "ignore")
_ALL_THE_REST = "*"
_TITLES_SHOWN = 20
# Columns that judge a case. In a scenario they could give the answer away.
_JUDGEMENT = re.compile(
    r"answer|label|gold|decision|verdict|outcome|disputed|explanation|rationale|reasoning|justification"
    r"|(?:predicted|gold) .*"
)


class ColumnNames:
    """Our column names, and what the user says that the table calls them."""

    def __init__(self, choices: ColumnChoices | None) -> None:
        self._chosen: dict[str, list[str]] = {}
        for ours, theirs in chosen_titles(choices):
            titles = self._chosen.setdefault(column_key(ours), [])
            titles += [theirs] if theirs not in titles else []
            if column_key(ours) not in (*_COLUMNS, *_REPEATABLE):
                raise InputError(
                    f"--column {ours}={', '.join(titles)}: the name before '=' must be one of "
                    f"{', '.join(_COLUMNS)} or ignore."
                )
            if len(titles) != 1 and column_key(ours) not in _REPEATABLE:
                raise InputError(f"--column {ours}= is given {len(titles)} times. Give it once.")
        # A column that was given one meaning does not also keep the meaning of its own name.
        claimed = {*self._chosen, *(column_key(t) for titles in self._chosen.values() for t in titles)}
        self._unclaimed = [ours for ours in _COLUMNS if ours not in claimed]
        self._facts = self._chosen.get("scenario", [])

    def expected(self) -> list[str]:
        return [*self._unclaimed, *(t for ts in self._chosen.values() for t in ts if t != _ALL_THE_REST)]

    def locate(self, grid: Grid, required: Iterable[str]) -> dict[str, str]:
        """The table's column for each of ours, except for a scenario that is made of several."""
        columns = {ours: name for ours in self._unclaimed if (name := grid.find(ours))}
        for ours, titles in self._chosen.items():
            if ours != "ignore" and len(titles) == 1 and titles != [_ALL_THE_REST]:
                columns[ours] = _require(grid, ours, titles[0])
        for ours in required:
            if ours not in columns:
                raise InputError(_describe_missing(grid, ours, ours))
        return columns

    def choose_facts(self, grid: Grid, columns: Mapping[str, str], take_rest: bool) -> tuple[list[str], str]:
        """The columns that together make the scenario, if no single one does, and a note for the user."""
        ignored = [_require(grid, "ignore", title) for title in self._chosen.get("ignore", [])]
        if "scenario" in columns:
            return [], ""
        named = [_require(grid, "scenario", title) for title in self._facts if title != _ALL_THE_REST]
        if named and _ALL_THE_REST not in self._facts:
            return named, ""
        used = {*columns.values(), *ignored, *named}
        is_numbered = not any(grid.titles.values())
        rest = [name for name, title in grid.titles.items() if (title or is_numbered) and name not in used]
        if not self._facts and not take_rest:
            advice = "Until then, questions are asked without facts; 'scenario=*' takes all that are left."
            return [], f"{_describe_missing(grid, 'scenario', 'scenario')} {advice}" if rest else ""

        left_out = [] if self._facts else _likely_outcomes(grid, rest, columns.get("answer"))
        facts = named + [name for name in rest if name not in left_out]
        if not facts and len(grid.rows) > 1 and take_rest and not {"document", "history"} & columns.keys():
            raise InputError(
                f"{grid.name} has no column for the facts of a case. Name one with --column scenario=NAME."
            )
        note = (
            f"{grid.name}: the scenario is made of {_listed(facts)}. If one of these is an outcome and not "
            "a fact, leave it out with --column ignore=NAME."
        )
        if left_out:
            note += (
                f" Left out as likely outcomes or remarks: {_listed(left_out)}. To keep them, pass "
                "--column 'scenario=*'."
            )
        return facts, note if facts else ""


def _likely_outcomes(grid: Grid, rest: list[str], answer: str | None) -> list[str]:
    """Tables of decided cases mostly put the facts first, and then the outcomes and remarks on them."""
    order = list(grid.titles)
    after = [name for name in order[order.index(answer) + 1 :] if name in rest] if answer else []
    # The order says nothing if it is alphabetical, or if the answer comes early.
    if order == sorted(order) or 2 * len(after) >= len(rest):
        after = []
    return [name for name in rest if name in after or _JUDGEMENT.fullmatch(column_key(name))]


def _require(grid: Grid, ours: str, wanted: str) -> str:
    if name := grid.find(wanted):
        return name
    raise InputError(_describe_missing(grid, ours, wanted))


def _describe_missing(grid: Grid, ours: str, wanted: str) -> str:
    titles = [title for title in grid.titles.values() if title]
    spare = {column_key(title): title for title in titles if column_key(title) not in _COLUMNS}
    likely = [spare[key] for key in get_close_matches(column_key(wanted), spare, n=1)]
    shortcut = {
        "document": ", or give one policy for all rows with --document FILE",
        "question": ", or give one question for all rows with --question TEXT",
    }
    return (
        f"{grid.name} has no column {wanted!r}; its columns are {_listed(titles)}. "
        f"Name it with --column {ours}={likely[0] if likely else 'NAME'}{shortcut.get(ours, '')}."
    )


def _listed(titles: list[str]) -> str:
    return short_list([repr(title[:40]) for title in titles], most=_TITLES_SHOWN)


def row_filter(grid: Grid, conditions: Sequence[str]) -> Callable[[Row], bool]:
    """Whether a row meets conditions such as `topic=tax` and `year!=2019`. Two values are a choice."""
    wanted: dict[tuple[str, bool], set[str]] = {}
    for condition in conditions:
        title, equals, value = condition.partition("=")
        if not equals or not (column := grid.find(title.removesuffix("!"))):
            raise InputError(
                f"--where {condition}: write COLUMN=VALUE or COLUMN!=VALUE. The columns of {grid.name} are "
                f"{_listed(list(grid.titles))}."
            )
        wanted.setdefault((column, not title.endswith("!")), set()).add(label_key(value))

    def is_wanted(row: Row) -> bool:
        return all(
            (label_key(cell_text(row.cells.get(column))) in values) == is_equal
            for (column, is_equal), values in wanted.items()
        )

    if not any(map(is_wanted, grid.rows)):
        found = sorted({cell_text(row.cells.get(column)) for row in grid.rows for column, _ in wanted})
        raise InputError(f"No row of {grid.name} meets --where. The values that it has are {_listed(found)}.")
    return is_wanted
