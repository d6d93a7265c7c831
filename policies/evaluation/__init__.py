"""Evaluates the typed form, over facts that may be unknown. No code is given to `exec` or `eval`."""
