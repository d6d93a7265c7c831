"""Writing a run folder. `results/` reads one."""

from ._folder import RunFolder as RunFolder, describe_run as describe_run, digest as digest
