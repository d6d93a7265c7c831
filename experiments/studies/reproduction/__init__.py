"""The paper's main table, run by its own protocol."""

from ._reproduce import reproduce as reproduce
