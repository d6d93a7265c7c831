"""The commands that answer one question: about a case, or about the rules."""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import click

from ..policies import Policy, load_policy
from ..policies.catalogues import languages_of
from ..policies.cells import json_value, write_value
from ..policies.facts import flat_facts, merged_facts
from ..serving.interview import Interview, ignored_keys
from ..support import CodePromptingError, InputError
from . import options
from .inputs import is_policy_file
from .interview import Conversation, decision_lines
from .options import flag, switch
from .serve import RuleOptions
from .terminal import INCOMPLETE, INTERRUPTED, calling_models, plain, print_json, warn, wrap

_MOST_CHARACTERS, _MOST_BYTES = 4_000, 10_000_000
_SHAPE = 'Give a JSON object of facts, such as {"age": 30}'


@dataclass(frozen=True)
class FactOptions:
    """The facts of one case."""

    fact: tuple[str, ...] = flag(
        "--fact", "One fact for a policy. Repeatable.", default=(), metavar="NAME=VALUE", multiple=True
    )
    facts: str | None = flag(
        "--facts", "A JSON object of facts, or a file of one; - is stdin.", metavar="JSON|FILE"
    )


@dataclass(frozen=True)
class CaseOptions(FactOptions):
    """What is asked, and what is known of the case."""

    question: str | None = flag("--question", "What is asked. [a policy: all its outcomes]", metavar="TEXT")
    scenario: str = flag("--scenario", "The case in prose, which a model reads.", default="", metavar="TEXT")
    history: tuple[str, ...] = flag(
        "--history",
        "An earlier exchange, 'Q: ... A: ...'. Repeatable.",
        default=(),
        metavar="TEXT",
        multiple=True,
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
    try:
        "".join([case.question or "", case.scenario, *case.history, *case.fact]).encode()
    except UnicodeEncodeError:
        raise InputError(
            "The question, scenario, history or a fact is not UTF-8. Set your terminal to UTF-8."
        ) from None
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
    start = Interview(
        policy,
        _given_facts(policy, case.facts, case.fact),
        outcomes=_outcomes_asked(policy, case.question),
        order=rules.order(policy),
        language=next(iter(languages_of(policy, first=rules.language).values())),
    )
    read = _read_scenario(program, policy, scenario, case, rules, as_json) if scenario else None
    conversation, code = Conversation(start, read.facts if read else {}, to_stderr=as_json), 0
    if case.interactive:
        try:
            code = 0 if conversation.hold() else INCOMPLETE
        except KeyboardInterrupt:
            code = INTERRUPTED
    end = conversation.case()
    if as_json:
        decision = policy.decide(end.facts, outcomes=end.outcomes, skipped=end.skipped, order=end.order)
        more = {"verdicts": [*map(asdict, end.verdicts)], "ending": asdict(end.ending()), "facts": end.facts}
        more |= {"asked": conversation.asked, "confirmed": conversation.confirmed, "skipped": end.skipped}
        if read:
            more |= {
                "read": read.quotations,
                "unread": read.refused,
                "usage": rules.connection.ledger.usage(),
            }
        print_json(decision.to_json() | json_value(more))
    else:
        gap = [""] if conversation.asked or code or read else []
        click.echo("\n".join([*gap, *decision_lines(end)]))
    if code or any(why.kind == "error" for why in end.decision.open.values()):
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
    if ignored := ignored_keys(policy, whole):
        warn(f"The policy has no fact named {', '.join(ignored)}, so that is ignored.")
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


def _read_scenario(
    program: Any, policy: Policy, scenario: str, case: CaseOptions, rules: RuleOptions, as_json: bool
) -> Any:
    with calling_models(rules.connection.ledger, as_json):
        read = program.read_facts(policy, scenario)
    if read.status != "ok":
        fault = f"The scenario could not be read: the model's reply was {read.status}."
        if not case.interactive:
            raise CodePromptingError(f"{fault} Give the facts with --fact, or add --interactive.")
        warn(fault)
    elif not as_json:
        quoted = [f'{each["fact"]} is {each["value"]}: "{each["quotation"]}"' for each in read.quotations]
        lines = [
            *_listed("Read from the scenario:", quoted),
            *_listed("These readings were refused:", read.refused),
        ]
        click.echo("\n".join(lines or ["The scenario states none of the facts."]))
    return read


def _listed(heading: str, items: Sequence[str]) -> list[str]:
    return [heading, *(wrap(item, "- ") for item in items)] if items else []


def _answer(path: str, case: CaseOptions, rules: RuleOptions, show_code: bool, as_json: bool) -> None:
    from ..models import CallFailed
    from ..optimize import evaluate
    from ..programs.policy import expect_problems
    from ..tasks import Problem, read_document

    if rules.document is None or case.question is None:
        absent = "'--document'" if rules.document is None else "'--question'"
        raise click.MissingParameter(param_hint=absent, param_type="option")
    if not case.question.strip():
        raise InputError("The question is empty. Give one in --question.")
    program = rules.connection.program(path, rules.saved_class, rules.policy)
    document, history = read_document(rules.document), "\n".join(case.history)
    problem = Problem(document=document, question=case.question, scenario=case.scenario, history=history)
    expect_problems(program, [problem])
    with calling_models(rules.connection.ledger, as_json):
        (made,) = evaluate(program, [problem]).predictions
    if made.status == "failed":
        raise CallFailed(
            f"The call failed after its retries: {made.reason}. Check the server and --base-url."
        )
    fields = {name: value for name, value in made.items() if name != "charges"}
    if as_json:
        print_json(fields | {"usage": rules.connection.ledger.usage()})
    else:
        click.echo("\n".join(_answer_lines(fields, show_code)))
    if made.answer is None:
        sys.exit(INCOMPLETE)


def _answer_lines(made: dict[str, Any], show_code: bool) -> Iterator[str]:
    from ..signatures.prompt import write_answer

    if made["status"] == "open":
        yield "No answer yet: facts are missing."
    elif made["answer"] is None:
        yield f"No answer: the reply's status is {made['status']}."
    else:
        yield wrap(_shortened(write_answer(made["answer"])), "Answer: ")
    changed = made.get("check") == "changed"
    if made.get("decided_by") == "policy":
        yield from _policy_lines(made)
    elif reasoning := made["cot"] if made["answer"] is not None else made["reply"]:
        heading = f"The model answered {write_answer(made['model_answer'])}:" if changed else "Reasoning:"
        yield from (
            "",
            plain(heading),
            *(wrap(line, "  ") for line in _shortened(reasoning).splitlines() if line.strip()),
        )
    if made.get("decided_by") == "model":
        yield from ("", wrap(f"The model answered, not the policy. {made['reason']}"))
    if "check" in made:
        outcome = "could not judge" if made["check"] == "undecided" else made["check"]
        yield from ("", wrap(f"The check {outcome} the answer. {made['reason']}"))
        yield from (*_listed("It rests on:", made["sources"]), *_listed("Missing facts:", made["missing"]))
    if show_code and "code" in made:
        yield from ("", plain(made["code"]))


def _policy_lines(made: dict[str, Any]) -> Iterator[str]:
    yield from ("", wrap(made["reason"]))
    facts = [f'{fact["fact"]} is {fact["value"]}: "{fact["quotation"]}"' for fact in made["facts"]]
    yield from (*_listed("It rests on:", made["sources"]), *_listed("Facts that were read:", facts))
    if made["follow_up"]:
        yield wrap(made["follow_up"], "Ask next: ")


def _shortened(text: str) -> str:
    """The start and the end, which is where a reply gives its answer."""
    if len(text) <= _MOST_CHARACTERS:
        return text
    half, left_out = _MOST_CHARACTERS // 2, len(text) - _MOST_CHARACTERS
    return (
        f"{text[:half]}\n[{left_out:,} characters are left out here. --json gives them all.]\n{text[-half:]}"
    )


@click.command()
@click.argument("policy_file", metavar="POLICY")
@click.option(
    "--where", metavar="EXPRESSION", required=True, help="A condition over c, such as 'eligible(c)'."
)
@options.groups(given=FactOptions)
@click.option("--vary", metavar="FACT", multiple=True, help="A fact to move as little as can be. Repeatable.")
@click.option("--most", metavar="FACT", help="Find the greatest value of this number or date.")
@click.option("--least", metavar="FACT", help="Find the smallest value of this number or date.")
@click.option(
    "--seconds", type=click.FloatRange(0, 86_400, min_open=True), default=20, help="The time limit. [20]"
)
@options.as_json
def solve(
    policy_file: str,
    where: str,
    given: FactOptions,
    vary: tuple[str, ...],
    most: str | None,
    least: str | None,
    seconds: float,
    as_json: bool,
) -> None:
    """Find a case that meets a condition, or prove that there is none.

    The facts that you give stay fixed, except those of --vary, --most and --least. The exit code is 3 if
    there is no answer in time.
    """
    from .. import solver

    policy = load_policy(policy_file)
    facts = _given_facts(policy, given.facts, given.fact)
    solution = solver.solve(policy, where, facts, vary=vary, most=most, least=least, seconds=seconds)
    if as_json:
        print_json(solution.to_json() | {"policy": policy.digest})
    else:
        aim = f"The most that {most} can be" if most else f"The least that {least} can be" if least else ""
        click.echo("\n".join(_solution_lines(solution, aim)))
    if solution.result == "unknown":
        sys.exit(INCOMPLETE)


def _solution_lines(solution: Any, aim: str) -> Iterator[str]:
    def values(named: dict[str, Any]) -> list[str]:
        return [f"{name}: {write_value(value)}" for name, value in named.items()]

    if solution.result == "unknown":
        yield wrap(
            "Unknown: no case was found, and nothing was proved. Either the time ran out, so give more facts "
            "or more --seconds, or the solver has no formula for some of the code, such as a text's length."
        )
    elif solution.result == "impossible":
        yield "Impossible: no such case exists."
    elif aim:
        yield wrap(f"{aim}: {'there is no limit' if solution.limit is None else write_value(solution.limit)}")
    changes = (
        f"{path}: from {write_value(old)} to {write_value(new)}"
        for path, (old, new) in solution.changes.items()
    )
    yield from _listed("What would have to change:", list(changes))
    if solution.bounds:
        yield wrap(f"This is proved for {solution.bounds}.")
    yield from _listed("A case that meets the condition:", values(flat_facts(solution.facts or {})))
    yield from _listed("Its outcomes:", values(solution.outcomes))


COMMANDS = (ask, solve)
