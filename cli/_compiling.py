"""The commands that compile and score programs."""

from typing import Any

import click

from . import _options as option
from ._estimating import print_estimate, run_or_estimate
from ._inputs import data_from, models_from, program_from, settings_from
from ._running import run_experiment
from ._terminal import warn

_compiling = option.group(
    option.model,
    option.data,
    option.train_size,
    option.dev_size,
    option.test_size,
    option.search,
    option.seed,
    option.style,
    option.prompts,
    option.dry_run,
    option.run_folder,
)


@click.command()
@option.task
@click.option("--programs", metavar="NAMES", default="text,code,checked", callback=option.comma_separated,
              help="The programs to compare. [text,code,checked]")  # fmt: skip
@_compiling
def compare(task: str, programs: list[str], **flags: Any) -> None:
    """Compile text and code programs, and say which is better."""
    from ..experiments import compare, estimate_compare

    model, translator = models_from(flags)
    data, settings = data_from(task, flags), settings_from(flags)
    run_or_estimate(
        compare, estimate_compare, flags, data, model, settings, translator=translator, programs=programs
    )


@click.command("compile")
@option.task
@click.option("--program", type=click.Choice(["text", "code", "checked"]), default="checked",
              help="The program to compile. [checked]")  # fmt: skip
@_compiling
def compile_(task: str, program: str, **flags: Any) -> None:
    """Compile one program."""
    from ..experiments import compile_program, estimate_compile

    model, translator = models_from(flags)
    data, settings = data_from(task, flags), settings_from(flags)
    run_or_estimate(
        compile_program,
        estimate_compile,
        flags,
        data,
        model,
        settings,
        translator=translator,
        program=program,
    )


@click.command()
@click.argument("program_file", metavar="PROGRAM.json")
@click.argument("task", required=False)
@option.group(
    option.model, option.data, option.split, option.test_size, option.seed, option.dry_run, option.run_folder
)
def evaluate(program_file: str, task: str | None, split: str | None, **flags: Any) -> None:
    """Score a saved program, on new data or with another model."""
    from ..experiments import estimate_answers, evaluate_program, problems_to_evaluate
    from ..tasks import BENCHMARKS

    program = program_from(program_file, flags)
    own = program.task.name
    if task is None:
        task = own if own in BENCHMARKS else "example"
        if task != own:
            warn(f"The program is scored on example. To score it on its own task, {own}, name the table.")
    flags["answers"] = flags["answers"] or (
        None if task in BENCHMARKS else "labels" if program.task.labels else "spans"
    )
    data, settings = data_from(task, flags), settings_from(flags)
    if flags["dry_run"]:
        print_estimate(estimate_answers(program, problems_to_evaluate(program, data, settings, split)), flags)
    else:
        run_experiment(lambda: evaluate_program(program, data, settings, split=split), flags)


@click.command()
@click.argument("task")
@click.argument("files", metavar="REPLIES.jsonl...", nargs=-1, required=True)
@click.option("--stored", is_flag=True, help="Take each row's prediction, and do not read its output.")
@click.option("--check", is_flag=True, help="Hold each answer against the row's code.")
@option.group(option.data, option.split, option.seed, option.run_folder)
def score(
    task: str, files: tuple[str, ...], stored: bool, check: bool, split: str | None, **flags: Any
) -> None:
    """Score replies recorded elsewhere, each file against the first."""
    from ..experiments import score_replies

    data, settings = data_from(task, flags), settings_from(flags)
    run_experiment(
        lambda: score_replies(data, files, settings, split=split, stored=stored, check=check), flags
    )


COMMANDS = (compare, compile_, evaluate, score)
