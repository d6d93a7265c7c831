"""What surrounds a value in a cell or an answer line, and the spellings of true and false."""

# No ordinary spelling of one value is longer, and the limit keeps reading quick.
LONGEST_SPELLING = 200

_WRAPPING = " \t\r\n\u00a0\u200b\ufeff*_`\"'“”‘’"
_BOOLEAN_SPELLINGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "✓", "✔"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "✗", "✘"), False),
}


def bare_value(text: str) -> str:
    """`text` without the spaces, quotes, Markdown emphasis and closing full stop around it."""
    return text.strip(_WRAPPING).removesuffix(".").rstrip(_WRAPPING)


def read_boolean(value: object) -> bool | None:
    """True for true, T, yes, Y, 1 or a tick, False for their opposites, and None for anything else."""
    return _BOOLEAN_SPELLINGS.get(bare_value(str(value)).lower())
