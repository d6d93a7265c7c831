"""Set the paper's dev figures beside our recomputation and our reading of its recorded replies.

python benchmarks/recorded_figures.py DATA, where DATA holds benchmarks/ and recorded/.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

from code_prompting.experiments import score_replies
from code_prompting.tasks import load_task

TASKS = ("bgqa1", "bgqa2", "bgqa3", "sharc", "conditionalqa")
MODELS = ("gpt-3.5", "mixtral", "mistral")


def interval(entry: dict[str, Any], key: str, sign: str = "") -> str:
    return f"{entry[key]:{sign}.1f} ({entry['low']:{sign}.1f} to {entry['high']:{sign}.1f})"


def main(folder: Path) -> None:
    expected = json.loads((folder / "recorded" / "expected.json").read_text())["files"]
    scores, differences = [], []
    for task in TASKS:
        data = load_task(task, data_dir=folder / "benchmarks")
        # The paper's ShARC figures are weighted by class.
        metric = "weighted_f1" if task == "sharc" else data.task.metric
        data = replace(data, task=replace(data.task, metric=metric))
        for model in MODELS:
            runs: dict[str, list[tuple[str, dict[str, Any], dict[str, Any]]]] = {"text": [], "code": []}
            for seed in range(3):
                found = {p: folder / "recorded" / f"{task}.dev.{model}.{p}.seed{seed}.jsonl" for p in runs}
                files = {program: path for program, path in found.items() if path.exists()}
                if not files:
                    continue
                stored, read = (
                    score_replies(data, [*files.values()], stored=s).results for s in (True, False)
                )
                for program, path in files.items():
                    runs[program].append(
                        (path.name, stored["programs"][path.stem], read["programs"][path.stem])
                    )
                if len(files) == 2:
                    deltas = [interval(results["differences"][0], "delta", "+") for results in (stored, read)]
                    differences.append([task, model, seed, *deltas])
            for program, seen in runs.items():
                if counted := [run for run in seen if expected[run[0]]["paper"]["run_counted_in_cell"]]:
                    published = expected[counted[0][0]]["paper"]["value"]
                    means = [mean(run[side]["score"] for run in counted) for side in (1, 2)]
                    unanswered = 100 * mean(run[2]["unanswered"] for run in counted) / len(data.parts["dev"])
                    figures = [f"{figure:.1f}" for figure in (published, *means)]
                    scores.append([task, model, program, len(counted), *figures, f"{unanswered:.1f}%"])
    print_table(
        ["Task", "Model", "Program", "Runs", "Published", "Recomputed", "Our reading", "No answer"], scores
    )
    print_table(["Task", "Model", "Seed", "Code minus text, as stored", "In our reading"], differences)


def print_table(header: list[str], rows: list[list[Any]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
