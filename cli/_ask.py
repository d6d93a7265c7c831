"""The command that answers one question."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from ..support import InputError
from . import _options as option
from ._inputs import Flags, is_policy_file, program_from
from ._running import INCOMPLETE, calling_models, print_json
from ._terminal import plain, wrap

_MOST_CHARACTERS = 4_000


@click.command()
@click.argument("program_file", metavar="PROGRAM.json|POLICY")
@click.option("--document", metavar="FILE", help="The rules, for a saved program.")
@click.option("--question", metavar="TEXT", help="What is asked. [a policy: all its outcomes]")
@click.option("--scenario", metavar="TEXT", default="", help="The case in prose, which a model reads.")
@click.option(
    "--history", metavar="TEXT", multiple=True, help="An earlier exchange, 'Q: ... A: ...'. Repeatable."
)
@click.option("--fact", metavar="NAME=VALUE", multiple=True, help="One fact for a policy. Repeatable.")
@click.option("--facts", metavar="JSON|FILE", help="A JSON object of facts, or a file of one; - is stdin.")
@click.option("--interactive", is_flag=True, help="Ask for the facts that a policy still needs.")
@option.past_cases
@click.option("--show-code", is_flag=True, help="Print a saved program's code too.")
@option.group(option.saved_class, option.policy, option.model, option.cache_dir, option.as_json)
def ask(program_file: str, scenario: str, history: tuple[str, ...], **flags: Any) -> None:
    """Answer one question, or decide one case.

    A saved program answers a --question from a --document. A policy decides from facts with no model, gives
    its reasons, and says which facts it still needs.
    """
    try:
        "".join([flags["question"] or "", scenario, *history, *flags["fact"]]).encode()
    except UnicodeEncodeError:
        raise InputError(
            "The question, scenario, history or a fact is not UTF-8. Set your terminal to UTF-8."
        ) from None
    if is_policy_file(program_file) or any(flags[name] for name in ("fact", "facts", "interactive", "cases")):
        from ._one_case import decide_one_case

        decide_one_case(program_file, "\n".join([scenario, *history]).strip(), flags)
        return
    for name in ("document", "question"):
        if flags[name] is None:
            raise click.MissingParameter(param_hint=f"'--{name}'", param_type="option")
    _answer(program_file, flags["question"], scenario, history, flags)


def _answer(program_file: str, question: str, scenario: str, history: tuple[str, ...], flags: Flags) -> None:
    from ..models import CallFailed
    from ..optimize import evaluate
    from ..programs import expect_problems
    from ..tasks import Problem, read_document

    if not question.strip():
        raise InputError("The question is empty. Give one in --question.")
    program = program_from(program_file, flags)
    document = read_document(flags["document"])
    problem = Problem(document=document, question=question, scenario=scenario, history="\n".join(history))
    expect_problems(program, [problem])
    with calling_models(flags):
        (made,) = evaluate(program, [problem]).predictions
    if made.status == "failed":
        raise CallFailed(
            f"The call failed after its retries: {made.reason}. Check the server and --base-url."
        )
    fields = {name: value for name, value in made.items() if name != "charges"}
    if flags["as_json"]:
        print_json(fields | {"usage": flags["ledger"].usage()})
    else:
        click.echo("\n".join(_answer_lines(fields, flags["show_code"])))
    if made.answer is None:
        sys.exit(INCOMPLETE)


def _answer_lines(made: dict[str, Any], show_code: bool) -> Iterator[str]:
    from ..signatures import write_answer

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
        for heading, name in (("It rests on:", "sources"), ("Missing facts:", "missing")):
            if made[name]:
                yield from (heading, *(wrap(item, "- ") for item in made[name]))
    if show_code and "code" in made:
        yield from ("", plain(made["code"]))


def _policy_lines(made: dict[str, Any]) -> Iterator[str]:
    yield from ("", wrap(made["reason"]))
    facts = [f'{fact["fact"]} is {fact["value"]}: "{fact["quotation"]}"' for fact in made["facts"]]
    for heading, items in (("It rests on:", made["sources"]), ("Facts that were read:", facts)):
        if items:
            yield from (heading, *(wrap(item, "- ") for item in items))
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


COMMANDS = (ask,)
