"""Time the embedded server under several settings, beside `llama-server` on the same file.

Usage: python benchmarks/embedded_speed.py MODEL.gguf [--llama-server PATH] [--only SETTING ...]

Each server answers four cases of the example task with the text program's prompt, so the first call reads the
whole prompt and the others share its opening. Run it on an idle machine.
"""

import argparse
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx2

from code_prompting.models.embedded import server_settings
from code_prompting.tasks import load_task

CONTEXT, DEMONSTRATIONS, CASES, REPLY_TOKENS = 8192, 2, 4, 32


def changing(**values: Any) -> Callable[[Any], None]:
    def change(settings: Any) -> None:
        for name, value in values.items():
            setattr(settings, name, value)

    return change


def one_thread(settings: Any) -> None:
    settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = 1


def guessing(settings: Any) -> None:
    """Guess the next tokens from the prompt, which replies often copy."""
    from xllamacpp import common_speculative_type

    settings.speculative.types = [common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
    settings.speculative.ngram_simple.size_n = settings.speculative.ngram_simple.size_m = 3


SETTINGS = {
    "default": changing(),
    "flash attention off": changing(flash_attn_type=0),
    "one thread": one_thread,
    "batches of 128": changing(n_ubatch=128),
    "two slots": changing(n_parallel=2, n_ctx=2 * CONTEXT),
    "no prefix reuse": changing(cache_prompt=False),
    "guessing ahead": guessing,
}


def conversations() -> list[list[dict[str, str]]]:
    problems = [problem for part in load_task("example").parts.values() for problem in part]
    asked = [{"role": "user", "content": f"{p.document}\n{p.scenario}\n{p.question}"} for p in problems]
    opening = [{"role": "system", "content": "Reason from the rules, and answer yes, no or unknown."}]
    for row in range(12, 12 * DEMONSTRATIONS + 1, 12):
        reply = f"{problems[row].rationale}\nAnswer: {problems[row].answer}"
        opening += [asked[row], {"role": "assistant", "content": reply}]
    return [[*opening, question] for question in asked[:CASES]]


@contextmanager
def embedded(weights: Path, setting: str) -> Iterator[tuple[str, int]]:
    settings = server_settings(weights, 1, CONTEXT)
    SETTINGS[setting](settings)
    import xllamacpp

    server = xllamacpp.Server(settings)
    yield server.listening_address, settings.n_parallel


@contextmanager
def separate(weights: Path, program: str) -> Iterator[tuple[str, int]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "-m", str(weights), "-c", str(CONTEXT), "-np", "1", "--port", str(port), "--jinja"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        address = f"http://127.0.0.1:{port}"
        while process.poll() is None:
            with suppress(httpx2.HTTPError):
                if httpx2.get(f"{address}/health").is_success:
                    break
            time.sleep(0.2)
        try:
            yield address, 1
        finally:
            process.terminate()


def measure(address: str, slots: int) -> str:
    def timings(messages: list[dict[str, str]]) -> dict[str, float]:
        body = {"messages": messages, "max_tokens": REPLY_TOKENS, "temperature": 0, "ignore_eos": True}
        return httpx2.post(f"{address}/v1/chat/completions", json=body, timeout=900).json()["timings"]

    requests, start = conversations(), time.perf_counter()
    with ThreadPoolExecutor(slots) as pool:
        calls = list(pool.map(timings, requests))
    seconds = time.perf_counter() - start
    read, written = (
        1000 * sum(call[f"{part}_n"] for call in calls) / sum(call[f"{part}_ms"] for call in calls)
        for part in ("prompt", "predicted")
    )
    return f"{read:.1f} | {written:.1f} | {seconds:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("weights", type=Path)
    parser.add_argument("--llama-server")
    parser.add_argument("--only", nargs="*", choices=SETTINGS, default=list(SETTINGS))
    options = parser.parse_args()
    print("server | prompt tokens a second | output tokens a second | seconds in all")
    for setting in options.only:
        with embedded(options.weights, setting) as server:
            print(f"{setting} | {measure(*server)}", flush=True)
    if options.llama_server:
        with separate(options.weights, options.llama_server) as server:
            print(f"llama-server | {measure(*server)}")


if __name__ == "__main__":
    main()
