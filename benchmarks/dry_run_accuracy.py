"""Hold the dry run's two figures against `compare` on a scripted server. The figures are simulated.

Usage: python benchmarks/dry_run_accuracy.py [TASK] [--data-dir DIR] [--programs text,code,checked,policy]
           [--policies FILE_OR_FOLDER] [--tokenizer tokenizer.json] [--trials 8] [--size 40] [--seeds 1]

The usual server reasons with a problem's own explanation, or else for about 80 tokens. It writes code as long
as GPT-3.5's in the paper's recorded runs. Asked for a policy, it gives the one in --policies that quotes the
document. The other server fills every cap. Each line gives the estimate's dollars over the run's, at 1 and 3
dollars for a million tokens in and out.

The usual server counts four bytes as a token, as the dry run does. --tokenizer, which needs `tokenizers`
1.0 or later, makes it count as a real model would.
"""

import argparse
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import optuna

from code_prompting.experiments import Settings, compare, estimate_compare
from code_prompting.models import Model, Price
from code_prompting.programs.policy import pinned_draft, read_pinned
from code_prompting.tasks import TaskData, load_task

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "tests" / "experiments")]
from policy_scripts import is_extraction, is_writing, shown  # noqa: E402
from scripted import Raw, ScriptedServer, completion, count_tokens, guess  # noqa: E402
from simulated import Simulation  # noqa: E402
from test_dry_run import rambles  # noqa: E402

Body = dict[str, Any]
_REASONING = "The rules are weighed against the facts of the case. " * 7
_WORDS_QUOTED, _TOKENS_AROUND_MESSAGE = 8, 4


def usual_server(data: TaskData, policies: Mapping[str, str], count: Callable[[str], int]) -> Callable:
    problems = [problem for part in data.parts.values() for problem in part]
    simulation = Simulation([replace(each, rationale=each.rationale or _REASONING) for each in problems])

    def text(body: Body) -> str:
        if is_writing(body):
            return pinned_draft(policies, shown(body), "").source
        if is_extraction(body):
            return read_facts(body)
        return guess(body) if "class Case:" in shown(body) else simulation(body)

    def script(body: Body) -> Raw:
        reply = completion(said := text(body))
        prompt = sum(count(message["content"]) + _TOKENS_AROUND_MESSAGE for message in body["messages"])
        reply.body["usage"] = {"prompt_tokens": prompt, "completion_tokens": count(said)}
        return reply

    return script


def read_facts(body: Body) -> str:
    """Three in four of the facts that are true or false are stated, each under a quotation."""
    quote = " ".join(shown(body).rpartition("Scenario:")[2].split()[:_WORDS_QUOTED])
    names = re.findall(r"(?m)^(\w+) \(bool", shown(body))
    return "\n".join(f'# "{quote}"\n{name} = True' for n, name in enumerate(names) if n % 4 != 3) or "pass"


def token_counter(path: str | None) -> Callable[[str], int]:
    if path is None:
        return count_tokens
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(path).compile()
    return cache(lambda text: len(tokenizer.encode(text)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", nargs="?", default="example")
    parser.add_argument("--data-dir")
    parser.add_argument("--programs", default="text,code,checked,policy")
    parser.add_argument("--policies", default=ROOT / "examples/example-task")
    parser.add_argument("--tokenizer")
    for name, default in (("--trials", 8), ("--size", 40), ("--seeds", 1)):
        parser.add_argument(name, type=int, default=default)
    flags = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    data, policies = load_task(flags.task, data_dir=flags.data_dir), read_pinned(flags.policies)
    scripts = (usual_server(data, policies, token_counter(flags.tokenizer)), rambles)
    sizes = {"dev_size": flags.size, "test_size": flags.size, "trials": flags.trials}
    for program, seed in product(flags.programs.split(","), range(flags.seeds)):
        found, spent = None, []
        for script in scripts:
            with ScriptedServer(script) as server, TemporaryDirectory() as scratch:
                model = Model("vllm/any", base_url=server.url, price=Price(1, 3), cache_dir=scratch)
                job = (data, model, Settings(**sizes, seed=seed, out=Path(scratch, "run")))
                found = found or estimate_compare(*job, programs=[program])
                spent.append(compare(*job, programs=[program]).results["usage"])
        expected, bound, (usual, capped) = found.expected, found.at_most, spent
        parts = ", ".join(
            f"{name} {getattr(expected, name) / usual[name]:.2f}"
            for name in ("calls", "prompt_tokens", "completion_tokens")
        )
        print(
            f"{program}, seed {seed}: expected/usual {expected.usd / usual['usd']:.2f} ({parts}), "
            f"bound/usual {bound.usd / usual['usd']:.1f}, bound/at the caps {bound.usd / capped['usd']:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
