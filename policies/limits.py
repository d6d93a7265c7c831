"""The limits that keep every policy quick to check and to run."""

MAX_SOURCE_CHARACTERS = 200_000  # In one file.
MAX_FILES = 200
MAX_NESTING = 100  # Expressions and statements inside one another. Each `elif` is one level.
MAX_CALL_DEPTH = 40
MAX_TYPE_DEPTH = 12
MAX_FACTS = 2_000  # The fields of `Case`, counting those of its records.
MAX_LIST_ITEMS = 10_000  # In one list of facts.
MAX_STEPS = 1_000_000  # For one outcome of one case.
MAX_STEPS_FOR_PRESUMED = 30_000  # To find the presumptions that matter. Past it, more of them are listed.
MAX_DIGITS = 4_000  # Enough for exact monthly interest over 50 years.
