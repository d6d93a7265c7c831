"""Checks the text of a policy, and makes its typed form."""
