"""Hold the dry run's two figures against runs on a scripted server. The figures are simulated.

Usage: python benchmarks/dry_run_accuracy.py [TASK] [--data-dir DIR] [--trials 8] [--size 40] [--seeds 3]

The usual server reasons for about 90 tokens and guesses. The other fills every cap. Each line gives the
estimate's dollars over the run's, at 1 and 3 dollars for a million tokens in and out.
"""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import optuna

from code_prompting.experiments import Settings, compare, estimate_compare
from code_prompting.models import Model, Price
from code_prompting.tasks import load_task

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from scripted import ScriptedServer
from test_dry_run import rambles, reasons


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", nargs="?", default="example")
    parser.add_argument("--data-dir")
    for name, default in (("--trials", 8), ("--size", 40), ("--seeds", 3)):
        parser.add_argument(name, type=int, default=default)
    flags = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    data = load_task(flags.task, data_dir=flags.data_dir)
    for seed in range(flags.seeds):
        with ScriptedServer() as server, TemporaryDirectory() as scratch:
            jobs = {}
            for script in (reasons, rambles):
                folder = Path(scratch, script.__name__)
                model = Model("vllm/any", base_url=server.url, price=Price(1, 3), cache_dir=folder / "cache")
                sizes = {"dev_size": flags.size, "test_size": flags.size, "trials": flags.trials}
                jobs[script] = (data, model, Settings(**sizes, seed=seed, out=folder / "run"))
            started = time.process_time()
            found = estimate_compare(*jobs[reasons], programs=["text", "code"])
            seconds = time.process_time() - started
            spent = []
            for server.script, job in jobs.items():
                spent.append(compare(*job, programs=["text", "code"]).results["usage"]["usd"])
        expected, bound = found.expected.usd or 0, found.at_most.usd or 0
        print(
            f"seed {seed}: expected/usual {expected / spent[0]:.2f}, bound/usual {bound / spent[0]:.1f}, "
            f"bound/at the caps {bound / spent[1]:.2f}; {found.expected.calls:.0f} calls in {seconds:.1f} CPU s",
            flush=True,
        )


if __name__ == "__main__":
    main()
