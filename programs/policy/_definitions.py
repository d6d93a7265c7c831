"""A policy's text as its top-level definitions, so that a model can replace some and leave the rest alone.

This works on lines, not on a syntax tree, because the text may hold the very mistake that is being repaired.
"""

import re

_DEFINITION = re.compile(r"(?:def|class)\s+(\w+)|(\w+)\s*(?::[^=]+)?=(?!=)")
_VERSION_LINE = re.compile(r"\A\s*# *policy +\d+ *\n")
_OUTCOME_OR_CLASS = re.compile(r"^(class |def (?!_)\w+\(\w+: *Case\))", re.MULTILINE)
_HEADER = "# policy 1"


def with_definitions(policy: str, changes: str) -> str:
    """`policy` with each definition in `changes` in place of the one of that name, or else added.

    A new definition goes before the next one that `changes` replaces, since that one may need it.
    """
    merged = _definitions(policy)
    waiting: dict[str, str] = {}
    for name, text in _definitions(changes).items():
        if name in merged:
            items = list(merged.items())
            place = list(merged).index(name)
            merged = dict([*items[:place], *waiting.items(), (name, text), *items[place + 1 :]])
            waiting = {}
        else:
            waiting[name] = text
    return "\n\n".join([_HEADER, *(merged | waiting).values()]) + "\n"


def outline(policy: str) -> str:
    """The classes and outcomes in full, and only the first line of each helper and table."""
    return "\n\n".join(
        text if _OUTCOME_OR_CLASS.search(text) else _first_code_line(text)
        for text in _definitions(policy).values()
    )


def _first_code_line(definition: str) -> str:
    first, *rest = (line for line in definition.splitlines() if line and not line.startswith("#"))
    return f"{first} ..." if rest else first


def _definitions(policy: str) -> dict[str, str]:
    """Each keeps the comments above it. Imports and decorators, which models add from habit, are dropped."""
    found: dict[str, list[str]] = {}
    current: list[str] = []
    above: list[str] = []
    for line in _VERSION_LINE.sub("", policy).splitlines():
        if line.startswith(("import ", "from ", "@dataclass")):
            continue
        if not line.strip() or line.startswith("#"):
            above.append(line)
            continue
        if start := _DEFINITION.match(line):
            current = found[start[1] or start[2]] = []
        current += [*above, line]
        above = []
    current += above
    return {name: "\n".join(lines).strip("\n") for name, lines in found.items()}
