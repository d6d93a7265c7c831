"""Many records, compressed to be embedded in a page. `unpack` in templates/parts.js reads them."""

import base64
import gzip
import io
import json
from collections.abc import Iterable
from dataclasses import dataclass

# The first limit keeps a page small enough to mail, and the second keeps it quick to open.
_MOST_PACKED_BYTES = 6_000_000
_MOST_UNPACKED_BYTES = 24_000_000


@dataclass(frozen=True)
class Pack:
    """`text` is gzipped JSON Lines in base64, and `count` is the number of records in it."""

    text: str
    count: int


def pack_records(records: Iterable[object]) -> Pack:
    """Take records in order until the pack is full, so give the most useful ones first."""
    packed, count = io.BytesIO(), 0
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=4, mtime=0) as lines:
        for record in records:
            line = json.dumps(record, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
            lines.write(f"{line}\n".encode(errors="replace"))
            count += 1
            if packed.tell() > _MOST_PACKED_BYTES or lines.tell() > _MOST_UNPACKED_BYTES:
                break
    return Pack(base64.b64encode(packed.getvalue()).decode(), count)
