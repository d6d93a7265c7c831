"""Time a review.

Usage: python benchmarks/review_speed.py [--rows 10000]
       python benchmarks/review_speed.py --beside-predict POLICY DOCUMENT CASES

The first writes a page of many cases, and opens it in chromium. The cases are those of examples/relocation,
with their distances and bills varied. The second compares the processor time of two whole commands, taking
the best of three runs of each.
"""

import argparse
import csv
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from report_speed import time_in_browser

from code_prompting import read_document
from code_prompting.review import review_policy, write_review

EXAMPLE = Path(__file__).parents[1] / "examples" / "relocation"


def seconds_of(*words: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        [sys.executable, "-m", "code_prompting.cli", *words], capture_output=True, text=True
    )
    assert done.returncode in (0, 4), done.stderr
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def beside_predict(policy: str, document: str, cases: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        predict, review = (
            min(seconds_of(*words) for _ in range(3))
            for words in (
                ("predict", policy, cases, "--out", f"{folder}/decided.csv", "--overwrite"),
                ("review", policy, "--document", document, "--cases", cases),
            )
        )
    print(f"review {review:.2f} s, predict {predict:.2f} s: {review / predict:.1f} times")


def many_cases(count: int) -> None:
    chance = random.Random(0)
    with (EXAMPLE / "cases.csv").open(encoding="utf-8") as file:
        chosen = chance.choices(list(csv.DictReader(file)), k=count)
    rows = [
        row | {"distance_km": chance.randrange(900), "removal_bill": chance.randrange(3000)} for row in chosen
    ]
    start = time.process_time()
    review = review_policy(
        EXAMPLE / "relocation.policy", document=read_document(EXAMPLE / "relocation.md"), cases=rows
    )
    with tempfile.TemporaryDirectory() as folder:
        page = write_review(review, Path(folder) / "review.html")
        print(f"{page.stat().st_size / 1e6:.1f} MB written in {time.process_time() - start:.1f} s of CPU")
        print(time_in_browser(page))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--beside-predict", nargs=3, metavar=("POLICY", "DOCUMENT", "CASES"))
    options = parser.parse_args()
    if options.beside_predict:
        beside_predict(*options.beside_predict)
    else:
        many_cases(options.rows)


if __name__ == "__main__":
    main()
