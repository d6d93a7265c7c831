"""How fast one client drives a server, and how time and memory grow with the rows. The server is simulated.

It is the tests' scripted server, on the loopback address and in another process. Each measurement is a
fresh process that answers distinct rows with a text program, through an empty cache.

    python benchmarks/throughput.py [--rows 20000] [--latency 0.2]
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import cycle
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

CONCURRENCY = 64
_PROCESSES = multiprocessing.get_context("spawn")


class Measured(NamedTuple):
    seconds: float
    processor_seconds: float
    peak_megabytes: float


def serve(latency: float, parent: Connection) -> None:
    sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
    from scripted import ScriptedServer

    with ScriptedServer(lambda _: "The facts meet every rule. " * 12 + "\nAnswer: yes") as server:
        server.delay, server.recording = latency, False
        parent.send(server.url)
        parent.recv()


def answer_rows(url: str, count: int) -> Measured:
    from code_prompting.models import Model
    from code_prompting.optimize import evaluate
    from code_prompting.programs import TextProgram
    from code_prompting.programs.modules import shown_to_answer
    from code_prompting.tasks import load_task

    cases = load_task("example").parts["all"]
    rows = [
        replace(case, scenario=f"{case.scenario} My reference is {number}.")
        for number, case in zip(range(count + 1), cycle(cases))
    ]
    program = TextProgram()
    program.answer.demos = [
        {"nl": shown_to_answer(program, **case.inputs()), "cot": case.rationale, "answer": case.answer}
        for case in cases[:3]
    ]
    with tempfile.TemporaryDirectory() as cache:
        program.set_models(Model("vllm/simulated", base_url=url, cache_dir=cache, concurrency=CONCURRENCY))
        evaluate(program, [rows.pop()])  # The first call imports the HTTP client.
        started, used = time.perf_counter(), time.process_time()
        status = evaluate(program, rows).status
        seconds, used = time.perf_counter() - started, time.process_time() - used
    if status != {"ok": count}:
        raise RuntimeError(f"Not every row was answered: {status}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Measured(seconds, used, peak / (2**20 if sys.platform == "darwin" else 2**10))


def measure(latency: float, count: int) -> Measured:
    ours, theirs = _PROCESSES.Pipe()
    server = _PROCESSES.Process(target=serve, args=(latency, theirs), daemon=True)
    server.start()
    with ProcessPoolExecutor(1, _PROCESSES) as client:
        measured = client.submit(answer_rows, ours.recv(), count).result()
    ours.send("stop")
    server.join()
    return measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=20_000, help="rows in the largest run [20000]")
    parser.add_argument("--latency", type=float, default=0.2, help="seconds that a reply takes [0.2]")
    options = parser.parse_args()
    rows, latency = options.rows, options.latency
    print(f"Simulated server, {CONCURRENCY} calls at once, {multiprocessing.cpu_count()} cores")

    small, large = measure(latency, rows // 10), measure(latency, rows)
    rate, each = rows / large.seconds, 1000 * large.processor_seconds / rows
    print(f"At {latency * 1000:.0f} ms a reply: {rate:.0f} calls/s, {each:.2f} ms of processor time a call")
    if latency:
        print(f"That is {rate * latency / CONCURRENCY:.0%} of the ideal {CONCURRENCY / latency:.0f} calls/s")
    print(
        f"{rows // 10:,} rows take {small.seconds:.1f} s and {rows:,} take {large.seconds:.1f} s: "
        f"{large.seconds / small.seconds:.1f} times as long"
    )
    print(f"Peak memory at {rows:,} rows: {large.peak_megabytes:.0f} MB")


if __name__ == "__main__":
    main()
