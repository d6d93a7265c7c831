"""The commands that compile and score programs."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import _options as option
from ._estimating import print_estimate, run_or_estimate
from ._inputs import Flags, data_from, is_policy_file, models_from, program_from, settings_from
from ._running import run_experiment
from ._terminal import warn

if TYPE_CHECKING:
    from ..tasks import TaskData

_metric = click.option(
    "--metric",
    metavar="NAME",
    help="A metric such as accuracy, or your own as FILE.py:name. [the task's own]",
)
_optimizer = click.option(
    "--optimizer",
    metavar="FILE.py:Name",
    help="Your own optimizer, or a class or function that makes one. [a search over demonstrations]",
)
_compiling = option.group(
    _metric,
    _optimizer,
    option.model,
    option.data,
    option.train_size,
    option.dev_size,
    option.test_size,
    option.search,
    option.seed,
    option.style,
    option.policy,
    option.prompts,
    option.dry_run,
    option.run_folder,
)


@click.command()
@option.task
@click.option("--programs", metavar="NAMES", default="text,code,checked", callback=option.comma_separated,
              help="text, code, checked, policy, or your own as FILE.py:Name. "
              "[text,code,checked]")  # fmt: skip
@_compiling
@option.batch
def compare(task: str, programs: list[str], **flags: Any) -> None:
    """Compile several programs, and say which is better."""
    from ..experiments import compare, estimate_compare

    _compile(compare, estimate_compare, task, flags, programs=programs)


@click.command("compile")
@option.task
@click.option("--program", metavar="NAME", default="checked",
              help="text, code, checked, policy, or your own as FILE.py:Name. [checked]")  # fmt: skip
@_compiling
def compile_(task: str, program: str, **flags: Any) -> None:
    """Compile one program."""
    from ..experiments import compile_program, estimate_compile

    _compile(compile_program, estimate_compile, task, flags, program=program)


def _compile(experiment: Any, estimate: Any, task: str, flags: Flags, **options: Any) -> None:
    model, translator = models_from(flags)
    data, settings = data_from(task, flags), settings_from(flags)
    options |= {"translator": translator, "metric": flags["metric"], "optimizer": flags["optimizer"]}
    run_or_estimate(experiment, estimate, flags, data, model, settings, **options)


@click.command()
@click.argument("program_file", metavar="PROGRAM")
@click.argument("task", required=False)
@option.group(option.saved_class, _metric, option.model, option.data, option.split, option.test_size)
@option.group(option.policy, option.seed, option.batch, option.dry_run, option.run_folder)
def evaluate(program_file: str, task: str | None, split: str | None, **flags: Any) -> None:
    """Score a program as it is, on new data or with another model.

    PROGRAM is a saved program's .json file, a policy file or a folder of them, or your own module as
    FILE.py:Name.
    """
    from ..experiments import estimate_answers, evaluate_program, problems_to_evaluate, students_for

    settings = settings_from(flags)
    if is_policy_file(program_file) or any(Path(program_file).glob("*.policy")):
        data, pinned = data_from(task or "example", flags), replace(settings, policy=program_file)
        program = students_for(["policy"], data, *models_from(flags), pinned)["policy"]
    elif program_file.rpartition(":")[0].endswith(".py"):
        data = data_from(task or "example", flags)
        ((name, program),) = students_for([program_file], data, *models_from(flags), settings).items()
        program.name = name
    else:
        program = program_from(program_file, flags)
        data = _data_for(program, task, flags)
    if flags["dry_run"]:
        print_estimate(estimate_answers(program, problems_to_evaluate(program, data, settings, split)), flags)
    else:
        options = {"split": split, "metric": flags["metric"]}
        run_experiment(lambda: evaluate_program(program, data, settings, **options), flags)


def _data_for(program: Any, task: str | None, flags: Flags) -> TaskData:
    """A table is read for the kind of answer that the saved program gives."""
    from ..programs import task_of
    from ..tasks import BENCHMARKS, Task

    own = task_of(program) or Task()
    if task is None:
        task = own.name if own.name in BENCHMARKS else "example"
        if task != own.name:
            warn(
                f"The program is scored on example. To score it on its own task, {own.name}, name the table."
            )
    flags["answers"] = flags["answers"] or (None if task in BENCHMARKS else f"{own.answers}s")
    return data_from(task, flags)


@click.command()
@click.argument("task")
@click.argument("files", metavar="REPLIES.jsonl...", nargs=-1, required=True)
@click.option("--stored", is_flag=True, help="Take each row's prediction, and do not read its output.")
@click.option("--check", is_flag=True, help="Hold each answer against the row's code.")
@option.group(_metric, option.data, option.split, option.seed, option.run_folder)
def score(
    task: str, files: tuple[str, ...], stored: bool, check: bool, split: str | None, **flags: Any
) -> None:
    """Score replies recorded elsewhere, each file against the first.

    Files whose names differ only in a part such as seed0 are averaged, as one program's seeds.
    """
    from ..experiments import score_replies

    data, settings = data_from(task, flags), settings_from(flags)
    run_experiment(
        lambda: score_replies(
            data, files, settings, split=split, stored=stored, check=check, metric=flags["metric"]
        ),
        flags,
    )


COMMANDS = (compare, compile_, evaluate, score)
