"""The benchmarks. To add one, describe it in a file of its own and list it here."""

from ._benchmark import load_benchmark
from ._boardgameqa import BOARDGAMEQA
from ._conditionalqa import CONDITIONALQA
from ._sharc import SHARC

BENCHMARKS = {benchmark.task.name: benchmark for benchmark in (*BOARDGAMEQA, SHARC, CONDITIONALQA)}

__all__ = ["BENCHMARKS", "load_benchmark"]
