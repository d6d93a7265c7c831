"""Time `serve` with wrk, beside an empty FastAPI route that is sent the same body. It needs Linux.

The servers take turns, so that a busy machine slows both alike. Then the policy's server is sent 100,000
requests while its memory is watched. The exit code is 1 if any request failed.

    python benchmarks/serving_speed.py
    python benchmarks/serving_speed.py loan.policy records.jsonl
"""

import argparse
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from fastapi import FastAPI

from code_prompting.policies import load_policy
from code_prompting.policies.cells import json_value

EXAMPLE = Path(__file__).parent.parent / "examples/relocation"
MOST_BODIES = 200
# wrk sends the lines of a file in turn.
SCRIPT = """
local requests, sent = {}, 0
function init(args)
  for body in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
"""

empty = FastAPI()


@empty.post("/decide")
async def do_nothing() -> dict[str, bool]:
    return {}


class Server(NamedTuple):
    port: int
    process: int

    def megabytes(self) -> float:
        return (
            int(Path(f"/proc/{self.process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
        )

    def processor_seconds(self) -> float:
        fields = Path(f"/proc/{self.process}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Round(NamedTuple):
    requests: int
    rate: float
    microseconds: float  # Of the server's processor time, for one request.
    errors: int


@contextmanager
def running(*command: str) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = os.environ | {"CODE_PROMPTING_TOKEN": ""}
    with subprocess.Popen([sys.executable, "-m", *command, "--port", str(port)], env=environment) as process:
        try:
            while not answers(port):
                if process.poll() is not None:
                    sys.exit("The server did not start.")
                time.sleep(0.2)
            yield Server(port, process.pid)
        finally:
            process.terminate()


def answers(port: int) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return direct.open(f"http://127.0.0.1:{port}/openapi.json").status == 200
    except OSError:
        return False


def load(server: Server, bodies: list[dict], seconds: int) -> Round:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "send.lua").write_text(SCRIPT)
        Path(folder, "bodies").write_text("".join(f"{json.dumps(body)}\n" for body in bodies))
        address, before = f"http://127.0.0.1:{server.port}/decide", server.processor_seconds()
        command = ["wrk", "-t1", "-c16", f"-d{seconds}s", "-s", "send.lua", address, "--", "bodies"]
        said = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    requests, rate = (
        int(re.search(r"(\d+) requests in", said)[1]),
        re.search(r"Requests/sec: +(\S+)", said)[1],
    )
    faults = " ".join(re.findall(r"(?:Socket errors|3xx responses):(.*)", said))
    if faults:
        print(said, file=sys.stderr)  # It tells a late reply from a refusal, and names the server.
    used = (server.processor_seconds() - before) / requests * 1e6
    return Round(requests, float(rate), used, sum(map(int, re.findall(r"\d+", faults))))


def compare_rates(ours: Server, theirs: Server, cases: list[dict], rounds: int, seconds: int) -> int:
    whole = [{"facts": case} for case in cases]
    halves = [{"facts": dict(list(case.items())[: len(case) // 2])} for case in cases]
    loads = {
        "Empty route": (theirs, whole),
        "Every fact": (ours, whole),
        "Every fact, with reasons": (ours, [body | {"explain": True} for body in whole]),
        "Half of the facts": (ours, halves),
    }
    turns = [[load(*sent, seconds) for sent in loads.values()] for _ in range(rounds + 1)]
    print(f"{'':26}{'a second':>10}{'share':>8}{'range':>12}{'CPU µs':>8}")
    for place, name in enumerate(loads):
        timed = turns[1:]  # The first turn warms the servers up.
        shares = [turn[place].rate / turn[0].rate for turn in timed]
        rate, used = median(t[place].rate for t in timed), median(t[place].microseconds for t in timed)
        print(f"{name:26}{rate:10,.0f}{median(shares):8.2f}{min(shares):7.2f}-{max(shares):.2f}{used:8.0f}")
    return sum(done.errors for turn in turns for done in turn)


def watch_memory(server: Server, cases: list[dict], requests: int) -> int:
    sent, errors, sizes = 0, 0, [server.megabytes()]
    while sent < requests:
        done = load(server, [{"facts": case} for case in cases], 2)
        sent, errors = sent + done.requests, errors + done.errors
        sizes.append(server.megabytes())
    print(
        f"Over {sent:,} requests: {sizes[0]:.1f} MB before, {sizes[-1]:.1f} after, {max(sizes):.1f} at most"
    )
    return errors


def main() -> None:
    from code_prompting.tables.sources import open_rows

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", nargs="?", default=str(EXAMPLE / "relocation.policy"))
    parser.add_argument("table", nargs="?", default=str(EXAMPLE / "cases.csv"), help="Cases to send.")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=2, help="The length of one turn.")
    parser.add_argument("--requests", type=int, default=100_000, help="How many to watch the memory over.")
    given = parser.parse_args()
    if not shutil.which("wrk"):
        sys.exit("This needs wrk on the path.")
    policy = load_policy(given.policy)
    cases = [json_value(policy.read_facts(cells)) for _, cells, _ in open_rows(given.table)][:MOST_BODIES]
    quiet = ("--no-access-log", "--no-proxy-headers", "--log-level", "warning")
    with (
        running("code_prompting.cli", "serve", given.policy) as ours,
        running("uvicorn", "serving_speed:empty", "--app-dir", str(Path(__file__).parent), *quiet) as theirs,
    ):
        errors = compare_rates(ours, theirs, cases, given.rounds, given.seconds)
        errors += watch_memory(ours, cases, given.requests)
    print(f"Errors: {errors}")
    sys.exit(bool(errors))


if __name__ == "__main__":
    main()
