"""How much input is accepted. docs/how-to/your-data.md states the same figures."""

from pathlib import Path

from ..support import InputError

MAX_TABLE_BYTES = 100_000_000
MAX_UNPACKED_BYTES = 500_000_000
MAX_SHEET_BYTES = 2_000_000_000
MAX_FIELD_CHARACTERS = 10_000_000
MAX_ROWS = 200_000
MAX_COLUMNS = 1_000
MAX_DOCUMENT_BYTES = 2_000_000
MAX_CELL_CHARACTERS = 200_000
MAX_LABELS = 100


def check_limit(name: object, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise InputError(f"{name} has {amount:,} {unit}, and the limit is {limit:,}. Use a part of it.")


def check_file(path: Path, limit: int | None = None) -> None:
    """Refuse what is missing or too large, without opening it."""
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. Check the path.")
    if limit is not None:
        check_limit(path, path.stat().st_size, limit, "bytes")
