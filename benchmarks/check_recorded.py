"""Measure the check on the paper's recorded translations: scores, recall on unknown, and time.

python benchmarks/check_recorded.py DATA, where DATA holds benchmarks/ and recorded/.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import mean

from code_prompting.experiments import score_replies
from code_prompting.logic import check_code
from code_prompting.tasks import TaskData, load_task


def measure(path: Path, data: TaskData, stored: bool) -> list[float]:
    before, after = (
        score_replies(data, [path], stored=stored, check=check).results["programs"][path.stem]
        for check in (False, True)
    )
    unknowns = [entry["confusion"]["unknown"] for entry in (before, after)]
    recalls = [100 * counts["unknown"] / sum(counts.values()) for counts in unknowns]
    codes = [json.loads(line)["code"] for line in path.read_bytes().splitlines()]
    undecided = 100 * after["check"]["undecided"] / len(codes)
    return [before["score"], after["score"], *recalls, undecided, milliseconds_to_check(codes)]


def milliseconds_to_check(codes: list[str]) -> float:
    start = time.process_time()
    for code in codes:
        check_code(code, "true", dialect="logic")
    return 1000 * (time.process_time() - start) / len(codes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--stored", action="store_true", help="start from the authors' stored predictions")
    options = parser.parse_args()
    runs: dict[str, list[list[float]]] = {}
    for path in sorted((options.data / "recorded").glob("bgqa*.code.seed*.jsonl")):
        data = load_task(path.name.partition(".")[0], data_dir=options.data / "benchmarks")
        runs.setdefault(path.name.partition(".code.")[0], []).append(measure(path, data, options.stored))
    print("run | seeds | F1 | F1 checked | unknown recall | unknown recall checked | undecided % | ms")
    for name, seeds in runs.items():
        print(name, len(seeds), *(f"{mean(column):.1f}" for column in zip(*seeds, strict=True)), sep=" | ")


if __name__ == "__main__":
    main()
