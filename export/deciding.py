"""The command line of an exported policy. This module is copied into the file."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from ..policies import FactError, Policy
from ..support import CodePromptingError, InputError


def run_command(policy: Policy) -> None:
    """Prints a line of JSON for each case. Exits with 2 if any case could not be read."""
    parser = argparse.ArgumentParser(description="Decide cases, and print each decision as a line of JSON.")
    parser.add_argument("--fact", metavar="NAME=VALUE", action="append", default=[], help="repeatable")
    files = parser.add_mutually_exclusive_group()
    files.add_argument("--facts", metavar="FILE", help="one case, as a JSON object; - is standard input")
    files.add_argument("--cases", metavar="FILE", help="a JSON object on each line; - is standard input")
    flags = parser.parse_args()
    if wrong := [fact for fact in flags.fact if "=" not in fact]:
        parser.error(f"write --fact {wrong[0]} as NAME=VALUE")
    common = dict(fact.split("=", 1) for fact in flags.fact)
    if len(common) < len(flags.fact):
        parser.error("a fact is given twice; give each --fact once")
    if unknown := [name for name in common if not policy.has_fact(name)]:
        parser.error(f"the policy has no fact called {unknown[0]}")
    if not (path := flags.facts or flags.cases):
        sys.exit(_print_decision(policy, b"{}", common))
    try:
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
            cases = filter(bytes.strip, file) if flags.cases else [file.read()]
            sys.exit(max((_print_decision(policy, case, common) for case in cases), default=0))
    except OSError as error:
        parser.exit(2, f"Error: {path}: {error.strerror}.\n")


def _print_decision(policy: Policy, case: bytes, common: dict[str, Any]) -> int:
    """A bad case gets a line with its `error`, so that it loses no other and the lines stay in order."""
    try:
        print(json.dumps(policy.decide(_read_case(case) | common).to_json()))
    except (CodePromptingError, FactError) as error:
        print(json.dumps({"error": str(error)}))
        return 2
    return 0


def _read_case(case: bytes) -> dict[str, Any]:
    try:
        facts = json.loads(case)
    except (ValueError, RecursionError):
        facts = None
    if not isinstance(facts, dict):
        raise InputError('A case must be one JSON object, such as {"age": 64}.')
    return facts
