"""The paper's main table, run by its own protocol."""

from ._reproduce import POOL_PER_CLASS as POOL_PER_CLASS, protocols as protocols, reproduce as reproduce
