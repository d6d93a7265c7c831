"""The names that a document's code uses, listed so that the facts are translated with the same ones."""

import re

from ..logic import is_code_name

_STRING_LITERAL = re.compile(r'"[^"\n]*"|\'[^\'\n]*\'')
_NAME_AND_USE = re.compile(
    r"""(?<![\w.])(?P<name>[^\W\d]\w*)
        (?: \s*(?P<called>\()(?!\))
          | \s*(?P<assigned>=)(?!=)
          | \s*(?:[<>]=?|[=!]=)\s*(?P<number>\d)
          | \s*(?:[=!]=|(?:not\s+)?in\b)\s*(?P<values>\[[^\[\]\n]{0,400}\]|"[^"\n]*"|'[^'\n]*')
        )?
      | "[^"\n]*" | '[^'\n]*' | \#.*""",
    re.VERBOSE,
)


def describe_variables(code: str) -> str:
    """The rules' inputs, each with the kind of value that it is compared with, and their outcomes."""
    hints: dict[str, dict[str, None]] = {}
    outcomes: dict[str, None] = {}
    for use in _NAME_AND_USE.finditer(code):
        # A function such as `max(` is no fact to ask for, and neither is a word such as `true` or `AND`.
        if not use["name"] or use["called"] or not is_code_name(use["name"]):
            continue
        if use["assigned"]:
            outcomes[use["name"]] = None
        seen = ["number"] if use["number"] else _STRING_LITERAL.findall(use["values"] or "")
        hints.setdefault(use["name"], {}).update(dict.fromkeys(seen))
    inputs = [
        f"{name} ({' or '.join(hint)})" if hint else name
        for name, hint in hints.items()
        if name not in outcomes
    ]
    return f"Inputs: {', '.join(inputs) or 'none'}\nOutcomes: {', '.join(outcomes) or 'none'}"
