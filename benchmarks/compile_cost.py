"""Compile the code program with our search, ours without racing, and two of DSPy's, and compare their costs.

Usage: python benchmarks/compile_cost.py [--data-dir DIR] [--model KIND/NAME]

Without --model, the model is the simulated one in tests/simulated.py. A method is charged once for each
distinct request, as if it began with an empty cache. Held-out scoring is not charged.
"""

import argparse
import contextlib
import io
import logging
import re
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import dspy
from dspy.utils.callback import BaseCallback

from code_prompting.experiments import Settings
from code_prompting.metrics import is_correct
from code_prompting.models import Model
from code_prompting.optimize import DemoSearch, evaluate
from code_prompting.programs import CodeProgram, Program
from code_prompting.tasks import Problem, Splits, TaskData, load_task

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated import SimulatedModel, texts_of

BASELINE = "random"
# DSPy's random search adds these to its drawn candidates: zero-shot, labels only, and unshuffled.
FIXED_CANDIDATES = 3
STAGES = ("translate", "answer", "propose")


class Meter(BaseCallback):
    """Counts distinct requests. Tokens are the model's own count, shared among messages by their length."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        self._open: dict[str, tuple[str, ...]] = {}
        self._sent: set[tuple[str, ...]] = set()
        self._prompts: set[tuple[str, ...]] = set()
        self._lock = threading.Lock()

    def on_lm_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
        self._open[call_id] = texts_of(inputs["prompt"])

    def on_lm_end(self, call_id: str, outputs: Any, exception: Exception | None = None) -> None:
        messages = self._open.pop(call_id)
        with self._lock:
            if exception or messages in self._sent:
                return
            prompt, shown = messages[:-1], messages[-1]
            stage = (
                "propose"
                if shown.startswith("<")
                else "translate"
                if re.search(r"\n1\. ", shown)
                else "answer"
            )
            tokens = outputs.usage.input_tokens
            prompt_tokens = round(tokens * sum(map(len, prompt)) / sum(map(len, messages)))
            self.counts.update(
                {
                    "calls": 1,
                    "tokens": tokens,
                    "completion tokens": outputs.usage.output_tokens,
                    "repeated": prompt_tokens if prompt in self._prompts else 0,
                    f"{stage} calls": 1,
                    f"{stage} prompt": prompt_tokens,
                    f"{stage} problem": tokens - prompt_tokens,
                }
            )
            self._sent.add(messages)
            self._prompts.add(prompt)


def examples(problems: Iterable[Problem]) -> list[dspy.Example]:
    return [dspy.Example(**p.inputs(), answer=p.answer).with_inputs(*p.inputs()) for p in problems]


def right_answer(gold: dspy.Example, made: dspy.Prediction, trace: Any = None) -> bool:
    return is_correct(gold.answer, made.answer)


def optimizers(trials: int, seed: int, threads: int) -> dict[str, Callable[[], Any]]:
    """DSPy's keep their defaults. Random search takes no seed, and light MIPROv2 sets its own trials."""
    return {
        "ours": lambda: DemoSearch(trials=trials, seed=seed),
        "no-race": lambda: DemoSearch(trials=trials, seed=seed, race=False),
        "random": lambda: dspy.BootstrapFewShotWithRandomSearch(
            right_answer, num_candidate_programs=max(0, trials - FIXED_CANDIDATES), num_threads=threads
        ),
        "mipro": lambda: dspy.MIPROv2(right_answer, auto="light", seed=seed, num_threads=threads),
    }


def measure(build: Callable[[], Any], student: Program, model: Any, splits: Splits) -> dict[str, float]:
    meter = Meter()
    # DSPy's optimizers print as they go.
    with (
        dspy.context(lm=model, callbacks=[meter], disable_history=True),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        optimizer = build()
        # Ours reads the annotated reasoning, which DSPy's have no use for.
        given = list if isinstance(optimizer, DemoSearch) else examples
        program = optimizer.compile(student, trainset=given(splits.train), valset=given(splits.dev))
    return {**meter.counts, **({"score": evaluate(program, splits.test).score} if splits.test else {})}


def run_seed(
    data: TaskData, real: Model | None, seed: int, options: argparse.Namespace
) -> Iterable[tuple[str, dict[str, float]]]:
    sizes = {name: getattr(options, name) for name in ("train_size", "dev_size", "test_size")}
    splits = Settings(**sizes, seed=seed).split(data)
    problems = [*splits.train, *splits.dev, *splits.test]
    model: Any = real or SimulatedModel(problems, spread=options.spread, seed=seed)
    builders = optimizers(options.trials, seed, model.concurrency)
    for method in options.methods:
        student = CodeProgram.for_data(data, max_tokens=options.max_tokens)
        student.set_models(model)
        yield method, measure(builders[method], student, model, splits)


def with_error(values: Sequence[float], sign: str = "") -> str:
    error = f" ± {stdev(values) / len(values) ** 0.5:.1f}" if len(values) > 1 else ""
    return f"{mean(values):{sign}.1f}{error}"


def print_tables(runs: dict[str, list[dict[str, float]]]) -> None:
    def average(method: str, name: str) -> float:
        return mean(run.get(name, 0) for run in runs[method])

    def saving(method: str, name: str) -> str:
        return f"{average(BASELINE, name) / average(method, name):.1f}x" if BASELINE in runs else "-"

    print("\nMeans over seeds, ± a standard error. Savings are against DSPy's random search.")
    print("method | calls | saving | prompt tokens | saving | repeated prefix | completion tokens | held-out")
    for method, seeds in runs.items():
        print(
            method,
            *(f"{average(method, name):,.0f} | {saving(method, name)}" for name in ("calls", "tokens")),
            f"{average(method, 'repeated') / average(method, 'tokens'):.0%}",
            f"{average(method, 'completion tokens'):,.0f}",
            with_error([run["score"] for run in seeds]) if "score" in seeds[0] else "-",
            sep=" | ",
        )
    if "ours" in runs and "score" in runs["ours"][0]:
        for method in (method for method in runs if method != "ours"):
            gaps = [
                ours["score"] - run["score"] for ours, run in zip(runs["ours"], runs[method], strict=True)
            ]
            print(f"Held-out, ours minus {method}: {with_error(gaps, '+')}")
    print("\nmethod | stage | calls | tokens in instructions and demonstrations | tokens in problems")
    for method in runs:
        for stage in (stage for stage in STAGES if average(method, f"{stage} calls")):
            figures = (
                f"{average(method, f'{stage} {name}'):,.0f}" for name in ("calls", "prompt", "problem")
            )
            print(method, stage, *figures, sep=" | ")


def main(arguments: Sequence[str] | None = None) -> None:
    methods = list(optimizers(1, 0, 1))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--task", default="bgqa2", help="one with labels, if the model is simulated")
    parser.add_argument("--data-dir")
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--seeds", type=int, default=5, help="how many, from 0 up")
    parser.add_argument("--trials", type=int, default=19)
    parser.add_argument("--train-size", type=int, default=100)
    parser.add_argument("--dev-size", type=int, default=100)
    parser.add_argument("--test-size", type=int, default=240, help="0 measures the cost alone")
    parser.add_argument("--spread", type=float, default=3, help="of simulated prompts' scores, in points")
    parser.add_argument("--model", help="a real model; its replies are cached, so a run can be resumed")
    parser.add_argument("--base-url")
    parser.add_argument("--cache-dir")
    parser.add_argument("--concurrency", type=int)
    parser.add_argument("--max-tokens", type=int)
    options = parser.parse_args(arguments)
    logging.getLogger("dspy").setLevel(logging.ERROR)

    data = load_task(options.task, data_dir=options.data_dir, cache_dir=options.cache_dir)
    real = options.model and Model(
        options.model, base_url=options.base_url, cache_dir=options.cache_dir, concurrency=options.concurrency
    )
    print(
        f"{options.model or f'Simulated model, spread {options.spread:g}'}: {options.task}, "
        f"{options.train_size} train, {options.dev_size} dev, {options.trials} trials"
    )
    print("seed | method | calls | prompt tokens | held-out")
    runs: dict[str, list[dict[str, float]]] = {}
    for seed in range(options.seeds):
        for method, run in run_seed(data, real, seed, options):
            runs.setdefault(method, []).append(run)
            score = f"{run['score']:.1f}" if "score" in run else "-"
            print(seed, method, f"{run['calls']:,}", f"{run['tokens']:,}", score, sep=" | ", flush=True)
    print_tables(runs)
    if real:
        usage = real.ledger.usage()
        print(f"\nSent {usage['calls']:,} calls now, {usage['cached_share']:.0f}% from the server's cache.")


if __name__ == "__main__":
    main()
