"""How much input is accepted. docs/how-to/your-data.md states the same figures."""

import zipfile
from collections.abc import Callable
from pathlib import Path

from ..support import InputError

MAX_TABLE_BYTES = 100_000_000
MAX_UNPACKED_BYTES = 500_000_000
MAX_SHEET_BYTES = 2_000_000_000
MAX_FIELD_CHARACTERS = 10_000_000
MAX_ROWS = 200_000
MAX_COLUMNS = 1_000
MAX_DOCUMENT_BYTES = 2_000_000
MAX_OFFICE_BYTES = 50_000_000
MAX_WORD_XML_BYTES = 20_000_000
MAX_PAGES = 300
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


def check_unpacked(path: Path, limit_of: Callable[[str], int | None]) -> None:
    """Refuse an Office file that is small only while it is zipped.

    `limit_of` gives the limit for a part, by its name. Parts that have none share `MAX_UNPACKED_BYTES`.
    """
    with zipfile.ZipFile(path) as archive:
        shared = 0
        for part in archive.infolist():
            limit = limit_of(part.filename)
            shared += part.file_size if (limit or 0) < MAX_UNPACKED_BYTES else 0
            check_limit(path, part.file_size, limit or MAX_UNPACKED_BYTES, "bytes when unpacked")
        check_limit(path, shared, MAX_UNPACKED_BYTES, "bytes when unpacked")
