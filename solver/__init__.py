"""Proves things about policies, and finds cases, with z3. Deciding needs none of this."""

from .search import Solution, solve

__all__ = ["Solution", "solve"]
