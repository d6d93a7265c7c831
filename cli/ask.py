"""The commands that answer one question: about a case, or about the rules."""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import click

from ..policies import Policy, load_policy
from ..policies.catalogues import languages_of
from ..policies.cells import json_value, write_value
from ..policies.ending import ending_of
from ..policies.facts import flat_facts, merged_facts
from ..policies.interview import Interview, ignored_keys
from ..support import CodePromptingError, InputError
from . import options
from .inputs import is_policy_file
from .interview import decision_lines, hold_interview, listed
from .options import flag, switch
from .serve import RuleOptions
from .terminal import INCOMPLETE, INTERRUPTED, calling_models, plain, print_json, warn, wrap

_MOST_CHARACTERS, _MOST_BYTES = 4_000, 10_000_000
_SECONDS = click.FloatRange(0, 86_400, min_open=True)
_SHAPE = 'Give a JSON object of facts, such as {"age": 30}, or a file of one. For many cases, use `predict`.'
_NO_CASE_FOUND = {
    "impossible": "Impossible: no such case exists.",
    "unknown": "Unknown: no case was found, and nothing was proved. Either the time ran out, so give more "
    "facts or more --seconds, or the solver has no formula for some of the code, such as a text's length.",
}


@dataclass(frozen=True)
class FactOptions:
    """The facts of one case."""

    fact: tuple[str, ...] = flag("--fact NAME=VALUE", "One fact for a policy. Repeatable.", multiple=True)
    facts: str | None = flag("--facts JSON|FILE", "A JSON object of facts, or a file of one; - is stdin.")

    def read(self, policy: Policy) -> dict[str, Any]:
        whole, single = _json_facts(self.facts) if self.facts else {}, {}
        if whole.keys() == {"facts"} and isinstance(whole["facts"], dict) and not policy.has_fact("facts"):
            whole = whole["facts"]  # The body of a request to the server.
        if ignored := ignored_keys(policy, whole):
            warn(f"The policy has no fact named {', '.join(ignored)}, so that is ignored.")
        for name, equals, value in (pair.partition("=") for pair in self.fact):
            if not equals:
                raise InputError(f"--fact {name} has no value. Write --fact NAME=VALUE.")
            policy.field(name.strip())  # If there is no such fact, its error lists those that there are.
            if single.setdefault(name.strip(), value) != value:
                raise InputError(f"--fact {name} is given twice, with different values. Keep one.")
        return merged_facts(policy.read_facts(whole), policy.read_facts(single))


def _json_facts(source: str) -> dict[str, Any]:
    name, text = "--facts", source
    try:
        if not source.lstrip().startswith(("{", "[")):
            with click.open_file(Path(name := source).expanduser(), "rb") as file:
                text = file.read(_MOST_BYTES + 1)
        facts = json.loads(text) if len(text) <= _MOST_BYTES else None
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}. {_SHAPE}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not JSON: {error}. {_SHAPE}") from None
    if not isinstance(facts, dict):
        raise InputError(f"{name} is not one case of at most {_MOST_BYTES:,} bytes. {_SHAPE}")
    return facts


@dataclass(frozen=True)
class CaseOptions(FactOptions):
    """What is asked, and what is known of the case."""

    question: str | None = flag("--question TEXT", "What is asked. [a policy: all its outcomes]")
    scenario: str = flag("--scenario TEXT", "The case in prose, which a model reads.", default="")
    history: tuple[str, ...] = flag(
        "--history TEXT", "An earlier exchange, 'Q: ... A: ...'. Repeatable.", multiple=True
    )
    interactive: bool = switch("--interactive", "Ask for the facts that a policy still needs.")


@click.command()
@click.argument("program_file", metavar="PROGRAM.json|POLICY")
@click.option("--show-code", is_flag=True, help="Print a saved program's code too.")
@options.groups(case=CaseOptions, rules=RuleOptions)
@options.as_json
def ask(program_file: str, show_code: bool, case: CaseOptions, rules: RuleOptions, as_json: bool) -> None:
    """Answer one question, or decide one case.

    A saved program answers a --question from a --document. A policy, or a folder that is a rule book, decides
    from facts with no model, gives its reasons, and says which facts it still needs.
    """
    typed = "".join([case.question or "", case.scenario, *case.history, *case.fact])
    if typed != typed.encode(errors="replace").decode():
        raise InputError("The question, scenario, history or a fact is not UTF-8. Set your terminal to it.")
    if is_policy_file(program_file) or case.fact or case.facts or case.interactive or rules.cases:
        _decide(program_file, case, rules, as_json)
    else:
        _answer(program_file, case, rules, show_code, as_json)


def _decide(path: str, case: CaseOptions, rules: RuleOptions, as_json: bool) -> None:
    if case.interactive and case.facts == "-":
        raise InputError("The interview reads its answers from standard input. Give --facts as a file.")
    scenario = "\n".join([case.scenario, *case.history]).strip()
    policy, program, _ = rules.open(path, case.question, reads_prose=bool(scenario), as_json=as_json)
    if policy is None:
        raise InputError(f"{path} is not a policy program, so it takes no facts and holds no interview.")
    outcome = policy.outcome_for(case.question or "")
    if case.question is not None and not outcome:
        choices = ", ".join(f'{each.name} ("{each.question}")' for each in policy.outcomes)
        raise InputError(f"The policy does not answer that. Leave out --question, or choose from {choices}.")
    start = Interview(policy, case.read(policy), (), outcome and [outcome.name], rules.order(policy))
    start.language = next(iter(languages_of(policy, first=rules.language).values()))
    turns, more, code = [start], {}, 0
    if scenario:
        with calling_models(rules.connection.ledger, as_json):
            read = program.read_facts(policy, scenario)
        _report_reading(read, case.interactive, as_json)
        more = {"read": read.quotations, "unread": read.refused, "usage": rules.connection.ledger.usage()}
        start.facts = merged_facts(read.facts, start.facts)
    try:
        code = INCOMPLETE if case.interactive and not hold_interview(turns, to_stderr=as_json) else 0
    except KeyboardInterrupt:
        code = INTERRUPTED
    end = turns[-1]
    decision, verdicts = end.decide(explain=as_json), end.verdicts()
    ending = ending_of(verdicts, end.language, end)
    if as_json:
        more |= {"verdicts": [*map(asdict, verdicts)], "ending": asdict(ending), "facts": end.facts}
        more |= {"asked": end.asked, "confirmed": end.confirmed, "skipped": end.skipped}
        print_json(decision.to_json() | json_value(more))
    else:
        gap = [""] if end.asked or code or scenario else []
        click.echo("\n".join([*gap, *decision_lines(end, verdicts, ending, decision.presumed)]))
    if code or decision.status == "error":
        sys.exit(code or INCOMPLETE)


def _report_reading(read: Any, is_interactive: bool, as_json: bool) -> None:
    fault = f"The scenario could not be read: the model's reply was {read.status}."
    if read.status != "ok" and not is_interactive:
        raise CodePromptingError(f"{fault} Give the facts with --fact, or add --interactive.")
    if read.status != "ok":
        warn(fault)
    elif not as_json:
        lines = _read_lines(read.quotations) + listed("These readings were refused:", read.refused)
        click.echo("\n".join(lines or ["The scenario states none of the facts."]))


def _read_lines(quotations: list[dict[str, str]]) -> list[str]:
    lines = ['{fact} is {value}: "{quotation}"'.format(**read) for read in quotations]
    return listed("Read from the scenario:", lines)


def _answer(path: str, case: CaseOptions, rules: RuleOptions, show_code: bool, as_json: bool) -> None:
    from ..models import CallFailed
    from ..optimize import evaluate
    from ..programs.policy import expect_problems
    from ..tasks import Problem, read_document

    if rules.document is None or not (case.question and case.question.strip()):
        raise InputError("A saved program needs the rules in --document, and a --question that is not empty.")
    program = rules.connection.program(path, rules.saved_class, rules.policy)
    document, history = read_document(rules.document), "\n".join(case.history)
    problem = Problem(document=document, question=case.question, scenario=case.scenario, history=history)
    expect_problems(program, [problem])
    with calling_models(rules.connection.ledger, as_json):
        (made,) = evaluate(program, [problem]).predictions
    if made.status == "failed":
        advice = "Check the server and --base-url."
        raise CallFailed(f"The call failed after its retries: {made.reason}. {advice}")
    fields = {name: value for name, value in made.items() if name != "charges"}
    if as_json:
        print_json(fields | {"usage": rules.connection.ledger.usage()})
    else:
        click.echo("\n".join(_answer_lines(fields, show_code)))
    if made.answer is None:
        sys.exit(INCOMPLETE)


def _answer_lines(made: dict[str, Any], show_code: bool) -> Iterator[str]:
    from ..signatures.prompt import write_answer

    status, check, decided_by = made["status"], made.get("check"), made.get("decided_by")
    if made["answer"] is not None:
        yield wrap(_shortened(write_answer(made["answer"])), "Answer: ")
    elif status == "open":
        yield "No answer yet: facts are missing."
    else:
        yield f"No answer: the reply's status is {status}."
    if decided_by != "policy" and (reasoning := made["reply" if made["answer"] is None else "cot"]):
        yield ""
        if check == "changed":
            yield plain(f"The model answered {write_answer(made['model_answer'])}:")
        else:
            yield "Reasoning:"
        yield from (wrap(line, "  ") for line in _shortened(reasoning).splitlines() if line.strip())
    if check or decided_by:
        by_whom = "The model answered, not the policy. " if decided_by == "model" else ""
        if check:
            by_whom = f"The check {'could not judge' if check == 'undecided' else check} the answer. "
        yield from ("", wrap(by_whom + made["reason"]), *listed("It rests on:", made["sources"]))
        yield from (*_read_lines(made.get("facts", [])), *listed("Missing facts:", made["missing"]))
    if made.get("follow_up"):
        yield wrap(made["follow_up"], "Ask next: ")
    if show_code and "code" in made:
        yield from ("", plain(made["code"]))


def _shortened(text: str) -> str:
    """The start and the end, which is where a reply gives its answer."""
    half, left_out = _MOST_CHARACTERS // 2, len(text) - _MOST_CHARACTERS
    gap = f"[{left_out:,} characters are left out here. --json gives them all.]"
    return f"{text[:half]}\n{gap}\n{text[-half:]}" if left_out > 0 else text


@dataclass(frozen=True)
class SolveOptions:
    """What `solve` looks for."""

    where: str = flag("--where EXPRESSION", "A condition over c, such as 'eligible(c)'.", required=True)
    vary: tuple[str, ...] = flag(
        "--vary FACT", "A fact to move as little as can be. Repeatable.", multiple=True
    )
    most: str | None = flag("--most FACT", "Find the greatest value of this number or date.")
    least: str | None = flag("--least FACT", "Find the smallest value of this number or date.")
    seconds: float = flag("--seconds", "The time limit. [20]", type=_SECONDS, default=20)


@click.command()
@click.argument("policy_file", metavar="POLICY")
@options.groups(sought=SolveOptions, given=FactOptions)
@options.as_json
def solve(policy_file: str, sought: SolveOptions, given: FactOptions, as_json: bool) -> None:
    """Find a case that meets a condition, or prove that there is none.

    The facts that you give stay fixed, except those of --vary, --most and --least. The exit code is 3 if
    there is no answer in time.
    """
    from .. import solver

    policy = load_policy(policy_file)
    solution = solver.solve(policy, facts=given.read(policy), **asdict(sought))
    if as_json:
        print_json(solution.to_json() | {"policy": policy.digest})
    else:
        click.echo("\n".join(_solution_lines(solution, sought)))
    if solution.result == "unknown":
        sys.exit(INCOMPLETE)


def _solution_lines(solution: Any, sought: SolveOptions) -> Iterator[str]:
    def values(named: dict[str, Any]) -> list[str]:
        return [f"{name}: {write_value(value)}" for name, value in named.items()]

    if solution.result in _NO_CASE_FOUND:
        yield wrap(_NO_CASE_FOUND[solution.result])
    elif fact := sought.most or sought.least:
        limit = "there is no limit" if solution.limit is None else write_value(solution.limit)
        yield wrap(f"The {'most' if sought.most else 'least'} that {fact} can be: {limit}")
    moves = solution.changes.items()
    changes = [f"{path}: from {write_value(old)} to {write_value(new)}" for path, (old, new) in moves]
    yield from listed("What would have to change:", changes)
    if solution.bounds:
        yield wrap(f"This is proved for {solution.bounds}.")
    yield from listed("A case that meets the condition:", values(flat_facts(solution.facts or {})))
    yield from listed("Its outcomes:", values(solution.outcomes))


COMMANDS = (ask, solve)
