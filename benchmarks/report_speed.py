"""Measure how long a report takes to write and to open in Chromium, and its size.

The problems are real. The replies are simulated, as prose and code of a usual length that is drawn at random
from each problem's words. No two programs share a reply or code.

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
SEARCH = """() => {
    const box = document.querySelector("[name=search]"), start = performance.now();
    box.value = "you must";
    box.dispatchEvent(new Event("input", {bubbles: true}));
    return performance.now() - start;
}"""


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


def time_in_browser(path: Path) -> str:
    """Median seconds until the first case is shown, the page's CPU time for that, and a search."""
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        times = []
        for _ in range(OPENINGS):
            page = browser.new_page()
            start = time.perf_counter()
            page.goto(path.resolve().as_uri())
            page.wait_for_function("() => document.querySelector('.case .body')")
            opening = time.perf_counter() - start
            tools = page.context.new_cdp_session(page)
            tools.send("Performance.enable")
            metrics = {
                entry["name"]: entry["value"] for entry in tools.send("Performance.getMetrics")["metrics"]
            }
            count = page.inner_text("#count")
            times.append((opening, metrics["ProcessTime"], page.evaluate(SEARCH) / 1000))
            page.close()
        browser.close()
    opening, working, searching = map(median, zip(*times, strict=True))
    return f"{count} opened in {opening:.2f} s ({working:.2f} s of CPU), and searched in {searching:.2f} s"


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
        start, start_cpu = time.perf_counter(), time.process_time()
        path = write_report(run)
        writing, working = time.perf_counter() - start, time.process_time() - start_cpu
        print(f"{options.task}, {run.results['rows']:,} rows, simulated replies of {len(PROGRAMS)} programs")
        print(f"{path.stat().st_size / 1e6:.1f} MB written in {writing:.1f} s ({working:.1f} s of CPU)")
        print(time_in_browser(path))


if __name__ == "__main__":
    main()
