"""Score the text, code and policy programs side by side, uncompiled, with intervals and tokens a question.

Usage: python benchmarks/policy_accuracy.py TASK --model KIND/NAME [--base-url URL] [--rows 150] ...

Rows come from the source's dev split. A source with no splits is divided, by document if it has many, and
`--develop` takes the rows that are never scored otherwise. Tokens are counted as if there were no cache, with
each translation once.
"""

import argparse
from collections import Counter
from dataclasses import replace

from code_prompting.metrics import tally_interval
from code_prompting.models import Model
from code_prompting.optimize import Evaluation, evaluate
from code_prompting.programs.loading import PROGRAMS
from code_prompting.tasks import TaskData, document_key, load_task, sample_problems, split_task


def chosen_rows(data: TaskData, rows: int, *, develop: bool) -> TaskData:
    """The rows to score as the "test" part, beside the "train" part, whose scenarios a translator may see."""
    if "dev" in data.parts:
        train, scored = data.parts["train"], data.parts["dev"]
    else:
        splits = split_task(data, dev_size=1, test_size=rows)
        train, scored = splits.train, splits.test
    test = sample_problems(train if develop else scored, rows, task=data.task)
    return replace(data, parts={"train": [row for row in train if row not in test], "test": test})


def summary(name: str, result: Evaluation) -> str:
    tally = result.task.tallies(result.problems, result.predictions)[result.task.metric_name]
    groups = [document_key(problem) for problem in result.problems]
    interval = tally_interval(tally, groups=groups if len(set(groups)) > 1 else None)
    charges = {charge for made in result.predictions for charge in made.charges}
    tokens = sum(charge.prompt_tokens + charge.completion_tokens for charge in charges) / len(result.problems)
    ways = Counter(made.get("decided_by") for made in result.predictions if made.get("decided_by"))
    others = {metric: round(score, 1) for metric, score in result.metrics.items()}
    score = f"{result.score:.1f} ({interval.low:.1f} to {interval.high:.1f})"
    return f"{name} | {score} | {tokens:,.0f} | {others} | {result.status} | {dict(ways)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task")
    parser.add_argument("--programs", nargs="+", default=["text", "code", "policy"])
    parser.add_argument("--rows", type=int, default=150)
    parser.add_argument("--develop", action="store_true", help="use training rows, and show the wrong ones")
    parser.add_argument("--max-tokens", type=int)
    parser.add_argument("--concurrency", type=int)
    parser.add_argument("--model", required=True)
    for flag in ("--base-url", "--cache-dir", "--data-dir", "--document", "--policy"):
        parser.add_argument(flag)
    options = parser.parse_args()
    data = load_task(options.task, data_dir=options.data_dir, document=options.document)
    data = chosen_rows(data, options.rows, develop=options.develop)
    connection = {name: getattr(options, name) for name in ("base_url", "cache_dir", "concurrency")}
    model = Model(options.model, timeout=3000, **connection)
    print(f"program | {data.task.metric_name} (95%) | tokens a question | metrics | status | decided by")
    for name in options.programs:
        pinned = {"policy": options.policy} if name == "policy" else {}
        program = PROGRAMS[name].for_data(data, max_tokens=options.max_tokens, **pinned)
        program.set_models(model)
        result = evaluate(program, data.parts["test"])
        print(summary(name, result), flush=True)
        for problem, made in zip(result.problems, result.predictions, strict=True):
            if options.develop and not data.task.is_correct(problem.answer, made.answer):
                case = problem.inputs() | {"document": problem.document[:600]}
                print(case, f"Gold: {problem.answer}", made.reply, made.get("reason"), sep="\n  ")


if __name__ == "__main__":
    main()
