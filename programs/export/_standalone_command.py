"""Answer one question from the command line, and print the result as JSON."""

import argparse
import json
import sys
from pathlib import Path

from ...support import CodePromptingError, InputError
from ...tasks._documents import _HTML_SUFFIXES, _OFFICE_SUFFIXES, tidy_text
from ...tasks._limits import MAX_CELL_CHARACTERS, MAX_DOCUMENT_BYTES, check_file, check_limit
from ._standalone import Pipeline


def run_command(program: type[Pipeline]) -> None:
    """Exits with 1 if a call fails, 2 on bad input, and 3 if the reply holds no answer."""
    parser = argparse.ArgumentParser(description="Answer one question, and print the result as JSON.")
    parser.add_argument("--document", metavar="FILE", required=True, help="the rules, as UTF-8 text")
    parser.add_argument("--question", metavar="TEXT", required=True)
    parser.add_argument("--scenario", metavar="TEXT", default="", help="the facts of the case")
    parser.add_argument("--history", metavar="TEXT", action="append", help="'Q: ... A: ...'; repeatable")
    for role in ("", "translator-"):
        parser.add_argument(f"--{role}model", metavar="KIND/NAME", help="openai/, azure/, vllm/ or ollama/")
        parser.add_argument(f"--{role}base-url", metavar="URL", help="its address, which may get your key")
    flags = vars(parser.parse_args())
    try:
        problem = {
            "document": _read_rules(Path(flags.pop("document"))),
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


def _read_rules(path: Path) -> str:
    check_file(path, MAX_DOCUMENT_BYTES)
    if path.suffix.lower() in (*_HTML_SUFFIXES, *_OFFICE_SUFFIXES):
        raise InputError(f"{path} is a {path.suffix} file. Save it as plain text or Markdown.")
    try:
        text = tidy_text(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {path}: {error}. Give a file of UTF-8 text.") from error
    if not text:
        raise InputError(f"{path} holds no text. Give --document a file with the rules in it.")
    check_limit(path, len(text), MAX_CELL_CHARACTERS, "characters")
    return text
