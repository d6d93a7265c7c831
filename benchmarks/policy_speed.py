"""Time `predict POLICY` beside the same rules in plain Python, file to file, and measure its memory.

The plain program is the policy's own source, run by Python as it stands, with floats and no checks. Only
give this script a policy that you trust. Times are CPU seconds, and include starting each process. With
--workers, the time on the clock is compared with that of one process, which needs idle cores.

    python benchmarks/policy_speed.py loan.policy records.jsonl --rows 60000 600000 --workers 2
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from code_prompting.policies import Field, Type, load_policy

PLAIN = """
from __future__ import annotations
import json, sys
from datetime import date
from math import ceil, floor
from types import SimpleNamespace
def days_between(a, b): return (b - a).days
def months_between(a, b): return (b.year - a.year) * 12 + b.month - a.month - (b.day < a.day)
def years_between(a, b): return months_between(a, b) // 12
def fact(**declared): return None
def undecided(reason): return None
{source}
with open(sys.argv[1]) as lines, open(sys.argv[2], "w") as out:
    for line in lines:
        row = json.loads(line)
        case = {case}
        row.update({outcomes})
        out.write(json.dumps(row) + "\\n")
"""


def conversion(type: Type, cell: str, depth: int = 0) -> str:
    """The Python that turns a JSON value into what the rules expect."""
    if type.kind == "record":
        code = f"SimpleNamespace({', '.join(argument(field, cell, depth) for field in type.fields)})"
    elif type.item:
        code = f"[{conversion(type.item, f'item{depth}', depth + 1)} for item{depth} in {cell}]"
    else:
        code = f"date.fromisoformat({cell})" if type.kind == "date" else cell
    return f"(None if {cell} is None else {code})" if type.optional and code != cell else code


def argument(field: Field, record: str, depth: int) -> str:
    return f"{field.name}={conversion(field.type, f'{record}[{field.name!r}]', depth)}"


def measure(*command: object) -> tuple[float, float, float]:
    """CPU seconds, seconds on the clock, and the peak memory of any one process in megabytes."""
    started = time.monotonic()
    process = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    return usage.ru_utime + usage.ru_stime, time.monotonic() - started, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy")
    parser.add_argument("records", type=Path, help="JSON Lines with every fact given. They are repeated.")
    parser.add_argument("--rows", type=int, nargs="+", default=[60_000])
    parser.add_argument("--repeats", type=int, default=3, help="The quickest of this many runs counts.")
    parser.add_argument("--workers", type=int, help="Also time this many processes.")
    given = parser.parse_args()
    policy = load_policy(given.policy)
    outcomes = ", ".join(f"predicted_{outcome.name}={outcome.name}(case)" for outcome in policy.outcomes)
    case = conversion(Type("record", fields=policy.facts), "row")
    with tempfile.TemporaryDirectory() as folder:
        plain, table, out = (Path(folder, name) for name in ("plain.py", "in.jsonl", "out.jsonl"))
        plain.write_text(PLAIN.format(source=policy.source, case=case, outcomes=outcomes), encoding="utf-8")
        for rows in given.rows:
            with table.open("wb") as file:
                file.writelines(
                    islice(cycle(line + b"\n" for line in given.records.read_bytes().splitlines()), rows)
                )
            predict = [
                "-m",
                "code_prompting.cli",
                "predict",
                given.policy,
                table,
                "--out",
                out,
                "--overwrite",
            ]
            commands = [[plain, table, out], predict]
            commands += [[*predict, "--workers", given.workers]] if given.workers else []
            runs = [[measure(*command) for command in commands] for _ in range(given.repeats)]
            (python, _, _), (ours, alone, memory), *shared = map(min, zip(*runs, strict=True))
            print(
                f"{rows:,} rows: {ours:.2f} s / {python:.2f} s = {ours / python:.2f} times; {memory:.0f} MB"
            )
            for _, clock, memory in shared:
                print(f"  {given.workers} workers: {alone / clock:.2f} times as fast as one; {memory:.0f} MB")


if __name__ == "__main__":
    main()
