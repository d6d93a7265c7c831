"""Answer one question from the command line, and print the result as JSON."""

import argparse
import json
import sys
from pathlib import Path

from ....support import CodePromptingError, InputError
from ....tasks import HTML_SUFFIXES, checked_document
from ._pipeline import Pipeline


def run_command(program: type[Pipeline]) -> None:
    """Exits with 1 if a call fails, 2 on bad input, and 3 if the reply holds no answer."""
    parser = argparse.ArgumentParser(description="Answer one question, and print the result as JSON.")
    needs_document = not program.saved["options"].get("pinned")
    parser.add_argument(
        "--document", metavar="FILE", required=needs_document, help="the rules, as UTF-8 text"
    )
    parser.add_argument("--question", metavar="TEXT", required=True)
    parser.add_argument("--scenario", metavar="TEXT", default="", help="the facts of the case")
    parser.add_argument("--history", metavar="TEXT", action="append", help="'Q: ... A: ...'; repeatable")
    for role in ("", "translator-"):
        parser.add_argument(f"--{role}model", metavar="KIND/NAME", help="openai/, azure/, vllm/ or ollama/")
        parser.add_argument(f"--{role}base-url", metavar="URL", help="its address, which may get your key")
    flags = vars(parser.parse_args())
    try:
        path = flags.pop("document")
        problem = {
            "document": "" if path is None else checked_document(path, _read_utf8),
            "question": flags.pop("question"),
            "scenario": flags.pop("scenario"),
            "history": "\n".join(flags.pop("history") or ()),
        }
        if not problem["question"].strip():
            raise InputError("The question is empty. Give one in --question.")
        result = program(**flags)(**problem)
    except CodePromptingError as error:
        parser.exit(2 if isinstance(error, InputError) else 1, f"Error: {error}\n")
    print(json.dumps(result, indent=2))
    sys.exit(3 if result["answer"] is None else 0)


def _read_utf8(path: Path) -> str:
    if path.suffix.lower() in HTML_SUFFIXES:
        raise InputError(f"{path} is HTML, which this file cannot convert. Save it as text or Markdown.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {path}: {error}. Give a file of UTF-8 text.") from error
