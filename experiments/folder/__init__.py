"""Writing a run folder. `results/` reads one."""

from ._folder import RunFolder as RunFolder, digest as digest
