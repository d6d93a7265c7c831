"""Decides one case by a policy, from facts, from prose or by asking, and prints the decision."""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ..policies import Decision, Policy, Verdict, json_value, merged_facts, verdicts_for
from ..support import CodePromptingError, InputError
from ._cases import decider_from, order_from
from ._inputs import Flags
from ._interview import Interview
from ._running import INCOMPLETE, INTERRUPTED, calling_models, print_json
from ._terminal import plain, warn, wrap

_MOST_BYTES = 10_000_000
_QUESTIONS_SHOWN = 10
_SHAPE = 'Give a JSON object of facts, such as {"age": 30}'


def decide_one_case(path: str, scenario: str, flags: Flags) -> None:
    if flags["interactive"] and flags["facts"] == "-":
        raise InputError("The interview reads its answers from standard input. Give --facts as a file.")
    policy, program, _ = decider_from(path, flags, reads_prose=bool(scenario.strip()))
    if policy is None:
        raise InputError(f"{path} is not a policy program, so it takes no facts and holds no interview.")
    outcomes, order = _outcomes_asked(policy, flags["question"]), order_from(policy, flags["cases"])
    given = _given_facts(policy, flags["facts"], flags["fact"])
    read = _read_scenario(program, policy, scenario, flags) if scenario.strip() else None
    interview, code = Interview(policy, given, read.facts if read else {}), 0
    if flags["interactive"]:
        try:
            code = 0 if interview.run(outcomes, order, to_stderr=flags["as_json"]) else INCOMPLETE
        except KeyboardInterrupt:
            code = INTERRUPTED
    facts, skipped = interview.facts, interview.skipped
    decision = policy.decide(facts, outcomes=outcomes, skipped=skipped, order=order)
    verdicts = verdicts_for(policy, facts, outcomes)
    if flags["as_json"]:
        more = {"verdicts": [asdict(verdict) for verdict in verdicts], "facts": json_value(facts)}
        more |= {"asked": interview.asked, "skipped": skipped}
        more |= {"read": read.quotations, "usage": flags["ledger"].usage()} if read else {}
        print_json(decision.to_json() | more)
    else:
        gap = [""] if flags["interactive"] and (interview.asked or code) or read else []
        click.echo("\n".join([*gap, *_verdict_lines(verdicts), *_closing_lines(policy, decision, skipped)]))
    if code or any(why.kind == "error" for why in decision.open.values()):
        sys.exit(code or INCOMPLETE)


def _outcomes_asked(policy: Policy, question: str | None) -> list[str] | None:
    if question is None:
        return None
    if outcome := policy.outcome_for(question):
        return [outcome.name]
    choices = ", ".join(f'{outcome.name} ("{outcome.question}")' for outcome in policy.outcomes)
    raise InputError(
        f"The policy does not answer {question!r}. Leave out --question, or choose from {choices}."
    )


def _given_facts(policy: Policy, source: str | None, pairs: Sequence[str]) -> dict[str, Any]:
    whole = _json_facts(source) if source else {}
    if whole.keys() == {"facts"} and isinstance(whole["facts"], dict) and not policy.has_fact("facts"):
        whole = whole["facts"]  # The body of a request to the server.
    if ignored := [key for key in whole if not policy.has_fact(key)]:
        warn(f"The policy has no fact named {', '.join(ignored[:10])}, so that is ignored.")
    single: dict[str, str] = {}
    for name, equals, value in (pair.partition("=") for pair in pairs):
        if not equals:
            raise InputError(f"--fact {name} has no value. Write --fact NAME=VALUE.")
        if not policy.has_fact(name.strip()):
            policy.field(name.strip())  # Raises the error that lists the policy's facts.
        if single.setdefault(name.strip(), value) != value:
            raise InputError(f"--fact {name} is given twice, with different values. Keep one.")
    return merged_facts(policy.read_facts(whole), policy.read_facts(single))


def _json_facts(source: str) -> dict[str, Any]:
    name, text = "--facts", source
    if source == "-":
        text = sys.stdin.buffer.read(_MOST_BYTES + 1)
    elif not source.lstrip().startswith(("{", "[")):
        try:
            with Path(name := source).expanduser().open("rb") as file:
                text = file.read(_MOST_BYTES + 1)
        except OSError as error:
            raise InputError(f"Cannot read {source}: {error.strerror}. {_SHAPE}, or a file of one.") from None
    if len(text) > _MOST_BYTES:
        raise InputError(f"{name} is over {_MOST_BYTES:,} bytes. For many cases, use `predict`.")
    try:
        facts = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not JSON: {error}. {_SHAPE}. For a table, use `predict`.") from None
    if not isinstance(facts, dict):
        raise InputError(f"{name} is not one case. {_SHAPE}. For many cases, use `predict`.")
    return facts


def _read_scenario(program: Any, policy: Policy, scenario: str, flags: Flags) -> Any:
    with calling_models(flags):
        read = program.read_facts(policy, scenario)
    if read.status != "ok":
        fault = f"The scenario could not be read: the model's reply was {read.status}."
        if not flags["interactive"]:
            raise CodePromptingError(f"{fault} Give the facts with --fact, or add --interactive.")
        warn(fault)
    elif not flags["as_json"]:
        click.echo("Read from the scenario:" if read.facts else "The scenario states none of the facts.")
        for quoted in read.quotations:
            click.echo(wrap(f'{quoted["fact"]} is {quoted["value"]}: "{quoted["quotation"]}"', "- "))
    return read


def _verdict_lines(verdicts: Sequence[Verdict]) -> Iterator[str]:
    shown = set()
    for verdict in verdicts:
        yield from (wrap(verdict.question), wrap(verdict.answer, "Answer: "))
        for reason in (reason for reason in verdict.reasons if reason not in shown):
            first, *others = [f'"{reason.rule}"'] * bool(reason.rule) + [*reason.found, *reason.notes]
            yield wrap(first, "- ")
            yield from (f"  {line}" for other in others for line in wrap(other, width=78).splitlines())
        if verdict.reasons and shown.issuperset(verdict.reasons):
            yield "- For the reasons above."
        shown.update(verdict.reasons)
        yield ""


def _closing_lines(policy: Policy, decision: Decision, skipped: Sequence[str]) -> Iterator[str]:
    if decision.missing:
        yield "Still needed, with --fact NAME=VALUE or --interactive:"
        yield from (wrap(f"{q.fact}: {q.question}", "- ") for q in decision.missing[:_QUESTIONS_SHOWN])
        if (rest := len(decision.missing) - _QUESTIONS_SHOWN) > 0:
            yield f"- And {rest} more."
        yield ""
    elif skipped and any(why.kind == "missing" for why in decision.open.values()):
        yield "You did not know:"
        yield from (wrap(f"{path}: {policy.field(path).question}", "- ") for path in skipped)
        yield ""
    yield plain(f"Policy {decision.policy[:12]}")
