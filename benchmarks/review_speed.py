"""Time the writing and the opening of a review's page with many cases.

Usage: python benchmarks/review_speed.py [--rows 10000]

The cases are those of examples/relocation, with their distances and bills varied. It needs chromium.
"""

import argparse
import csv
import random
import tempfile
import time
from pathlib import Path

from report_speed import time_in_browser

from code_prompting.review import review_policy, write_review
from code_prompting.tasks import read_document

EXAMPLE = Path(__file__).parents[1] / "examples" / "relocation"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000)
    chance = random.Random(0)
    with (EXAMPLE / "cases.csv").open(encoding="utf-8") as file:
        chosen = chance.choices(list(csv.DictReader(file)), k=parser.parse_args().rows)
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


if __name__ == "__main__":
    main()
