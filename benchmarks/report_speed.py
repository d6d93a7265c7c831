"""Measure how long a report takes to write and to open in Chromium, and its size.

The problems are real. The replies are simulated, as prose and code of a usual length that is drawn at random
from each problem's words. It packs worse than a model's would, so the sizes err on the high side.

Usage: python benchmarks/report_speed.py [TASK] [--data-dir DIR] [--rows N] [--out DIR]
"""

import argparse
import json
import random
import re
import shutil
import tempfile
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from code_prompting.experiments import Run, Settings, score_replies
from code_prompting.report import write_report
from code_prompting.tasks import Problem, load_task, split_sentences

PROGRAMS = ("text", "code", "checked")
REASONING_WORDS = 150
OPENINGS = 5
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def simulated_reply(problem: Problem, program: str, labels: tuple[str, ...], rng: random.Random) -> dict:
    sentences = [sentence for part in problem.inputs().values() for sentence in split_sentences(part)]
    words = re.findall(r"[a-z]+", " ".join(sentences).lower())
    steps = (" ".join(rng.choices(words, k=15)).capitalize() + "." for _ in range(REASONING_WORDS // 15))
    answer = rng.choice(labels or words)
    row = {"id": problem.id, "output": "\n".join([*steps, f"Answer: {answer}"]), "prediction": answer}
    if program != "text":
        names = ("_".join(rng.choices(words, k=3)) for _ in range(3 * len(sentences)))
        row["code"] = "\n".join(
            f"# {sentence}\nif {next(names)} and {next(names)}:\n    {next(names)} = True"
            for sentence in sentences
        )
    return row


def simulated_run(task: str, data_dir: str | None, rows: int | None, folder: Path) -> Run:
    data = load_task(task, data_dir=data_dir)
    source = data.parts.get("dev") or data.parts["all"]
    problems = [replace(p, id=str(n)) for n, p in enumerate(islice(cycle(source), rows or len(source)))]
    rng, files = random.Random(0), [folder / f"{program}.jsonl" for program in PROGRAMS]
    for file in files:
        replies = (simulated_reply(problem, file.stem, data.task.labels, rng) for problem in problems)
        file.write_text("".join(json.dumps(reply) + "\n" for reply in replies), encoding="utf-8")
    settings = Settings(out=folder / "run", overwrite=True)
    return score_replies(replace(data, parts={"dev": problems}), files, settings, stored=True)


def time_in_browser(path: Path) -> tuple[float, float, str]:
    """Seconds until the first case is shown, and for a search; and the page's count of its cases."""
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        openings, searches = [], []
        for _ in range(OPENINGS):
            page = browser.new_page()
            start = time.perf_counter()
            page.goto(path.resolve().as_uri())
            page.wait_for_selector(".case .body")
            openings.append(time.perf_counter() - start)
            count = page.inner_text("#count")
            start = time.perf_counter()
            page.get_by_label("Search").fill("you must")
            searches.append(time.perf_counter() - start)
            page.close()
        browser.close()
    return median(openings), median(searches), count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", nargs="?", default="sharc")
    parser.add_argument("--data-dir")
    parser.add_argument("--rows", type=int, help="repeat the dev problems up to this many")
    parser.add_argument("--out", type=Path, help="keep the run in this folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.out or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        run = simulated_run(options.task, options.data_dir, options.rows, folder)
        start = time.perf_counter()
        path = write_report(run)
        writing = time.perf_counter() - start
        opening, searching, count = time_in_browser(path)
        print(
            f"{options.task}, simulated, {run.results['rows']:,} rows: {count} in "
            f"{path.stat().st_size / 1e6:.1f} MB; written in {writing:.1f} s, opened in {opening:.2f} s, "
            f"searched in {searching:.2f} s"
        )


if __name__ == "__main__":
    main()
