"""Read replies that were recorded elsewhere, and join them to a task's problems."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...support import InputError
from ...tasks import Problem

_MOST_BYTES = 1_000_000_000
_IDS_SHOWN = 5


@dataclass(frozen=True)
class Recording:
    """`rows` hold each problem's row and its line number, by the problem's position.

    `faults` hold the ids that are missing from the file, repeated in it, or unknown to the task.
    """

    path: Path
    rows: dict[int, tuple[dict[str, Any], int]]
    faults: dict[str, list[str]]

    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def warnings(self) -> list[str]:
        consequences = {
            "missing": "have no reply, and are not scored",
            "repeated": "come more than once; the first reply to each is scored",
            "unknown": "are not in this split of the task, and are not scored",
        }
        return [
            f"{self.path.name}: {len(ids)} {kind} ids ({', '.join(ids[:_IDS_SHOWN])}"
            f"{', ...' if len(ids) > _IDS_SHOWN else ''}) {consequences[kind]}."
            for kind, ids in self.faults.items()
            if ids
        ]


def read_recording(path: Path, problems: Sequence[Problem]) -> Recording:
    """A row names its problem by `id`, or else by `index`, its position in the split from 0."""
    positions = {
        "id": {problem.id: position for position, problem in enumerate(problems)},
        "index": {str(position): position for position in range(len(problems))},
    }
    rows: dict[int, tuple[dict[str, Any], int]] = {}
    repeated: dict[str, None] = {}
    unknown: dict[str, None] = {}
    for row, line in _json_lines(path):
        key = next((key for key in positions if row.get(key) is not None), None)
        if key is None:
            raise InputError(f"{path}, line {line}, has neither an id nor an index. Add one to every row.")
        # Data frames write whole numbers as 3.0 when a column has a gap.
        name = str(row[key]).strip().removesuffix(".0" if isinstance(row[key], float) else "")
        position = positions[key].get(name)
        if position is None:
            unknown[name] = None
        elif position in rows:
            repeated[name] = None
        else:
            rows[position] = (row, line)
    if not rows:
        raise InputError(f"No row of {path} matches a problem of this task. Check TASK, --split and the ids.")
    missing = [problem.id for position, problem in enumerate(problems) if position not in rows]
    return Recording(path, rows, {"missing": missing, "repeated": list(repeated), "unknown": list(unknown)})


def _json_lines(path: Path) -> Iterator[tuple[dict[str, Any], int]]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is over {_MOST_BYTES:,} bytes. Keep only the fields that are scored.")
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    yield _parse_row(line, f"{path}, line {number},"), number
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _parse_row(line: str, place: str) -> dict[str, Any]:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        row = None
    if not isinstance(row, dict):
        raise InputError(f"{place} is not a JSON object. Write JSON Lines: one whole object on each line.")
    return {name.strip().casefold(): value for name, value in row.items()}
