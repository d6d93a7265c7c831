"""Copy some functions and classes, and all that they use, into the source of one file."""

from ._bundle import bundle as bundle
