"""The commands that put a compiled program to work, and that show how data was read."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..support import InputError
from . import _options as option
from ._estimating import print_estimate
from ._inputs import data_from, program_from
from ._running import INCOMPLETE, calling_models, print_json
from ._summary import table, usage_sentence
from ._terminal import plain, warn, wrap

if TYPE_CHECKING:
    from ..tasks import Problem, TaskData

_ROWS_SHOWN = 3
_BAD_ROWS_SHOWN = 10
_CHARACTERS_SHOWN = 220


@click.command()
@click.argument("program_file", metavar="PROGRAM.json")
@click.option("--document", metavar="FILE", required=True, help="The rules, as text, Markdown or HTML.")
@click.option("--question", metavar="TEXT", required=True)
@click.option("--scenario", metavar="TEXT", default="", help="The facts of the case.")
@click.option(
    "--history", metavar="TEXT", multiple=True, help="An earlier exchange, 'Q: ... A: ...'. Repeatable."
)
@click.option("--show-code", is_flag=True, help="Print the code too.")
@option.group(option.model, option.cache_dir, option.as_json)
def ask(program_file: str, question: str, scenario: str, history: tuple[str, ...], **flags: Any) -> None:
    """Answer one question."""
    from ..models import CallFailed
    from ..optimize import evaluate
    from ..tasks import Problem, read_document

    if not question.strip():
        raise InputError("The question is empty. Give one in --question.")
    try:
        "".join([question, scenario, *history]).encode()
    except UnicodeEncodeError:
        raise InputError(
            "The question, scenario or history is not UTF-8. Set your terminal to UTF-8."
        ) from None
    program = program_from(program_file, flags)
    document = read_document(flags["document"])
    problem = Problem(document=document, question=question, scenario=scenario, history="\n".join(history))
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
    from ..signatures._prompt import write_answer

    if made["answer"] is None:
        yield f"No answer: the reply's status is {made['status']}."
    else:
        yield wrap(write_answer(made["answer"]), "Answer: ")
    changed = made.get("check") == "changed"
    if reasoning := made["cot"] if made["answer"] is not None else made["reply"]:
        heading = f"The model answered {write_answer(made['model_answer'])}:" if changed else "Reasoning:"
        yield from (
            "",
            plain(heading),
            *(wrap(line, "  ") for line in reasoning.splitlines() if line.strip()),
        )
    if "check" in made:
        outcome = "could not judge" if made["check"] == "undecided" else made["check"]
        yield from ("", wrap(f"The check {outcome} the answer. {made['reason']}"))
        for heading, name in (("It rests on:", "sources"), ("Missing facts:", "missing")):
            if made[name]:
                yield from (heading, *(wrap(item, "- ") for item in made[name]))
    if show_code and "code" in made:
        yield from ("", plain(made["code"]))


@click.command()
@click.argument("program_file", metavar="PROGRAM.json")
@click.argument("source", metavar="TABLE")
@click.option("--out", metavar="FILE", required=True, help="The table to write; its suffix gives the format.")
@click.option("--explain", is_flag=True, help="Add the reasoning, the check's outcome and the missing facts.")
@option.group(option.model, option.table, option.cache_dir, option.dry_run, option.as_json)
def predict(program_file: str, source: str, out: str, explain: bool, **flags: Any) -> None:
    """Answer a table of questions."""
    from ..experiments import estimate_answers, predict
    from ..tasks import Problem, check_table_path, read_table, write_table

    for given in filter(None, (source, program_file, flags["document"])):
        if Path(out).expanduser().resolve() == Path(given).expanduser().resolve():
            raise InputError(f"--out names the input {given}. Choose another file, so that it is kept.")
    program = program_from(program_file, flags)
    rows = read_table(source, columns=flags["columns"], document=flags["document"])
    check_table_path(out, rows.frame)
    faults = [*rows.warnings, *(str(row) for row in rows.problems if isinstance(row, InputError))]
    for fault in faults[:_BAD_ROWS_SHOWN]:
        warn(fault)
    if len(faults) > _BAD_ROWS_SHOWN:
        warn(f"There are {len(faults) - _BAD_ROWS_SHOWN:,} more faults. --json lists them all.")
    if flags["dry_run"]:
        readable = [row for row in rows.problems if isinstance(row, Problem)]
        print_estimate(estimate_answers(program, readable), flags)
        return
    with calling_models(flags):
        frame, status = predict(program, rows, explain=explain)
    write_table(frame, out)
    usage = flags["ledger"].usage()
    results = {"out": out, "rows": len(frame), "status": status, "warnings": faults, "usage": usage}
    if "stopped" in status:
        results["stopped"] = (
            f"Stopped at the budget, with {status['stopped']:,} of {len(frame):,} rows unanswered. Every "
            "reply so far is cached: run the same command again, and it goes on from here."
        )
        warn(results["stopped"])
    if flags["as_json"]:
        print_json(results)
    else:
        counts = ", ".join(f"{count:,} {name}" for name, count in status.items())
        click.echo(f"Wrote {out}: {counts}.\n{wrap(usage_sentence(usage))}")
    if "failed" in status:
        warn("Some calls failed after their retries. Run the same command again to answer those rows.")
    if status.keys() & {"failed", "stopped"}:
        sys.exit(INCOMPLETE)


@click.command()
@option.task
@option.group(option.data, option.split, option.as_json)
def data(task: str, split: str | None, **flags: Any) -> None:
    """Show how a task or table was read."""
    from ..experiments._evaluate import problems_of
    from ..tasks import answer_class

    read = data_from(task, flags)
    parts = read.parts if split in (None, "all") else {split: problems_of(read, split)}
    counts = {name: Counter(answer_class(row.answer) for row in rows) for name, rows in parts.items()}
    if flags["as_json"]:
        rows = [asdict(row) | {"split": name} for name, rows in parts.items() for row in rows]
        about = {"task": read.task.name, "labels": read.task.labels, "metric": read.task.metric}
        print_json(
            about | {"counts": counts, "skipped": read.skipped, "warnings": read.warnings, "rows": rows}
        )
    else:
        click.echo("\n".join(_data_lines(read, counts, next(iter(parts.values())))))


def _data_lines(read: TaskData, counts: dict[str, Counter[str]], first: list[Problem]) -> Iterator[str]:
    from ..signatures._prompt import write_answer

    task = read.task
    yield wrap(f"{task.name}: answers are {'labels' if task.labels else 'spans'}, scored by {task.metric}.")
    if task.truth:
        yield wrap(f"In code, {', '.join(f'{label} is {value}' for value, label in task.truth.items())}.")
    classes = task.labels or sorted(set().union(*counts.values()))
    rows = [[name, *(counted[name] for counted in counts.values())] for name in classes]
    yield from ("", *table(["answer", *counts], [*rows, ["(total)", *(c.total() for c in counts.values())]]))
    yield from (wrap(f"{count} rows were skipped: {reason}.") for reason, count in read.skipped.items())
    for problem in first[:_ROWS_SHOWN]:
        yield ""
        for name, text in (
            {"id": problem.id} | problem.inputs() | {"answer": write_answer(problem.answer or ())}
        ).items():
            if text:
                yield wrap(
                    text[:_CHARACTERS_SHOWN] + ("..." if len(text) > _CHARACTERS_SHOWN else ""), f"{name}: "
                )


COMMANDS = (ask, predict, data)
