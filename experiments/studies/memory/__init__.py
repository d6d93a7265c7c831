"""The memory probe: what a model still knows of the facts as it reasons."""

from ._probe import probe as probe
