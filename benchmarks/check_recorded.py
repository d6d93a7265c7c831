"""Measure the check on the paper's recorded translations: scores, recall on unknown, and time.

Usage: python benchmarks/check_recorded.py RECORDED_FOLDER
"""

import argparse
import json
import time
from pathlib import Path
from statistics import mean

from code_prompting.logic import Truth, check_code
from code_prompting.metrics import score_answers
from code_prompting.signatures import read_reply

STORED: dict[str, Truth] = {"proved": "true", "disproved": "false", "unknown": "unknown"}
READ: dict[str, Truth] = {"yes": "true", "no": "false", "unknown": "unknown"}


def claim_of(row: dict[str, str], stored: bool) -> Truth | None:
    if stored:
        return STORED[row["prediction"]]
    return READ.get(str(read_reply(row["output"], tuple(READ)).answer))


def measure(path: Path, stored: bool) -> list[float]:
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    gold = [STORED[row["gold"]] for row in rows]
    claims = [claim_of(row, stored) for row in rows]
    start = time.process_time()
    checks = [check_code(row["code"], claim) for row, claim in zip(rows, claims, strict=True)]
    milliseconds = 1000 * (time.process_time() - start) / len(rows)
    answers = (claims, [check.value for check in checks])
    recalls = [
        100 * mean(answer == truth for answer, truth in zip(given, gold, strict=True) if truth == "unknown")
        for given in answers
    ]
    undecided = 100 * mean(check.outcome == "undecided" for check in checks)
    scores = [score_answers(gold, given, tuple(READ.values()))["macro_f1"] for given in answers]
    return [*scores, *recalls, undecided, milliseconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recorded", type=Path)
    parser.add_argument("--stored", action="store_true", help="start from the authors' stored predictions")
    options = parser.parse_args()
    runs: dict[str, list[list[float]]] = {}
    for path in sorted(options.recorded.glob("bgqa*.code.seed*.jsonl")):
        runs.setdefault(path.name.partition(".code.")[0], []).append(measure(path, options.stored))
    print("run | seeds | F1 | F1 checked | unknown recall | unknown recall checked | undecided % | ms")
    for name, seeds in runs.items():
        print(name, len(seeds), *(f"{mean(column):.1f}" for column in zip(*seeds, strict=True)), sep=" | ")


if __name__ == "__main__":
    main()
