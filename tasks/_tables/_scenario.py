"""Write a row's facts as a scenario."""

from collections.abc import Iterator, Mapping
from typing import Any

from ._rows import cell_text, encodable, is_blank


def describe_facts(facts: Mapping[str, Any]) -> str:
    """A list with one fact to an item. Each has its full name, since it is translated as one sentence.

    An empty cell says nothing, so it is left out. A null is a known absence, and is written as "none".
    """
    return encodable("\n".join(f"- {name}: {text}" for name, text in _named_facts(facts, "")))


def _named_facts(record: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        name = prefix + " ".join(str(key).split())
        if isinstance(value, Mapping) and value:
            yield from _named_facts(value, f"{name}.")
        elif isinstance(value, list | tuple) and any(isinstance(item, Mapping) for item in value):
            for number, item in enumerate(value, 1):
                yield f"{name} {number} of {len(value)}", _inline(item)
        elif value is None or not is_blank(value):
            yield name, _inline(value)


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{name} = {text}" for name, text in _named_facts(value, "")) or "(no details)"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    if value is None:
        return "none"
    text = cell_text(value).replace("\n", "\n  ")
    # Each format spells its booleans in its own way.
    return text.lower() if text.lower() in ("true", "false") else text
