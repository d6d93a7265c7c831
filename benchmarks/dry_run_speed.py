"""The processor time of `compare --dry-run`, against that of the real job on a scripted server.

Usage: python benchmarks/dry_run_speed.py FOLDER ANSWER_COLUMN

FOLDER holds `policy.txt`, its `translated.policy`, and `cases.jsonl` whose answers are numbers.
The server answers at once, and its own time is not counted. Each time includes starting Python.
"""

import json
import re
import resource
import subprocess
import sys
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from policy_scripts import is_extraction, is_writing, shown
from scripted import ScriptedServer, is_translation


def reply(body: dict[str, Any], policy: str, answers: dict[str, object]) -> str:
    """Code that is three quarters as long as its source, and an answer that is right two times in three."""
    if is_writing(body):
        return policy
    if is_extraction(body):
        return "pass"
    if is_translation(body):
        lines = re.findall(r"(?m)^(\d+)\. (.*)", shown(body))
        names = ((n, re.sub(r"\W+", "_", text[: len(text) * 3 // 4])) for n, text in lines)
        return "\n".join(f"{n}. is_{name} = True" for n, name in names)
    case = re.sub(r"\W", "", "".join(re.findall(r"(?m)^(?!is_).*", shown(body))))
    gold = next((answer for scenario, answer in answers.items() if scenario in case), 0)
    is_right = zlib.crc32(json.dumps(body).encode()) % 3
    return "The rules are weighed against the facts.\n" * 10 + f"Answer: {gold if is_right else 1}"


def timed(*arguments: object) -> tuple[float, dict[str, Any]]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "code_prompting.cli", *map(str, arguments), "--json"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, json.loads(printed)


def main(folder: Path, column: str) -> None:
    rows = map(json.loads, (folder / "cases.jsonl").read_text("utf-8").splitlines())
    answers = {re.sub(r"\W", "", row["scenario"]): row[column] for row in rows}
    policy = (folder / "translated.policy").read_text("utf-8")
    with ScriptedServer(lambda body: reply(body, policy, answers)) as server, TemporaryDirectory() as scratch:
        server.recording = False
        data = (folder / "cases.jsonl", "--document", folder / "policy.txt", "--column", f"answer={column}")
        job = ("compare", *data, "--question", "How much is due?", "--programs", "text,code,policy")
        job += (*server.flags, "--price", "1,3", "--cache-dir", scratch, "--out", Path(scratch, "run"))
        (dry, foreseen), (real, results) = timed(*job, "--dry-run"), timed(*job)
    print(f"dry run {dry:.1f} s, real job {real:.1f} s")
    for name, cost in (*foreseen["estimate"].items(), ("used", results["usage"])):
        print(
            name, {key: round(cost[key], 2) for key in ("calls", "prompt_tokens", "completion_tokens", "usd")}
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
