"""The commands that compile, score and study programs, and report on the runs."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..support import InputError
from . import options
from .inputs import Connection, is_policy_file, load_data
from .options import BatchOptions, DataOptions, ModelOptions, PromptOptions, RunOptions, SampleOptions, flag
from .summary import print_estimate, print_report_path, print_results
from .terminal import (
    INCOMPLETE,
    calling_models,
    plain,
    print_json,
    showing_progress,
    usage_sentence,
    warn,
    wrap,
)

if TYPE_CHECKING:
    from ..experiments import Run, Settings
    from ..programs import Program
    from ..tasks import TaskData

_PROGRAMS_HELP = (
    "text, code, checked, policy, the baselines zero-shot and cot, or your own as FILE.py:Name. Add -vote5 "
    "to any of them for a vote over 5 samples."
)
_metric = click.option(
    "--metric",
    metavar="NAME",
    help="A metric such as accuracy, or your own as FILE.py:name. [the task's own]",
)
_test_size = click.option(
    "--test-size", type=options.COUNT, help="Held-out problems. [compare: 300; local: 30]"
)
_style = click.option(
    "--style",
    type=click.Choice(["aligned", "rewrite"]),
    default="aligned",
    help="The model writes only the code, or the comments too. [aligned]",
)


@dataclass(frozen=True)
class SearchOptions:
    """How a program is compiled."""

    optimizer: str | None = flag(
        "--optimizer",
        "gepa, mipro, or your own as FILE.py:Name. [a search over demonstrations]",
        metavar="NAME",
    )
    trials: int | None = flag("--trials", "Candidates for each program. [8; local: 2]", type=options.POSITIVE)
    race: bool = flag("--race/--no-race", "Drop candidates that fall behind. [race]", default=True)

    def settings(self, **more: Any) -> dict[str, Any]:
        return {"trials": self.trials, "race": self.race, **more}


@dataclass(frozen=True)
class Job:
    """The options of every command that builds programs of its own and scores them."""

    models: ModelOptions
    data: DataOptions
    samples: SampleOptions
    prompts: PromptOptions
    run: RunOptions
    dry_run: bool = options.switch("--dry-run", options.DRY_RUN_HELP)

    def carry_out(
        self,
        name: str,
        tasks: str | list[str],
        settings: dict[str, Any],
        connection: Connection | None = None,
        **arguments: Any,
    ) -> None:
        """Call the experiment of this name, or estimate it. `arguments` may bring its own models."""
        from .. import experiments

        connection, as_json = connection or Connection(self.models), self.run.as_json
        if "model" not in arguments:
            arguments["model"], arguments["translator"] = connection.models()
        load = partial(load_data, options=self.data, translations=self.prompts.translations)
        data = load(tasks) if isinstance(tasks, str) else list(map(load, tasks or ["example"]))
        arguments["settings"] = _settings(
            self.run, **vars(self.samples), max_tokens=self.prompts.max_tokens, **settings
        )
        experiment = getattr(experiments, name)
        if self.dry_run:
            click.echo("Dry run: rehearsing the job twice, with made-up replies.", err=True)
            with calling_models(connection.ledger, as_json):
                found = experiments.estimate(experiment, data, **arguments)
            print_estimate(found, connection.ledger, as_json)
        else:
            _run(partial(experiment, data, **arguments), connection, as_json)


@dataclass(frozen=True)
class _SeveralJobs(Job):
    models: options.SeveralModelsOptions  # pyright: ignore[reportIncompatibleVariableOverride]


def _settings(run: RunOptions, **more: Any) -> Settings:
    from ..experiments import Settings

    command_line = shlex.join(["code-prompting", *sys.argv[1:]])
    return Settings(seed=run.seed, out=run.out, overwrite=run.overwrite, command_line=command_line, **more)


def _run(experiment: Callable[[], Run], connection: Connection, as_json: bool) -> None:
    # DSPy's optimizers and users' modules print as they go, and standard output is for the results.
    with calling_models(connection.ledger, as_json), redirect_stdout(sys.stderr):
        run = experiment()
    _finish(run, as_json)


def _finish(run: Run, as_json: bool) -> None:
    """Print a run's results, write its report, and exit as incomplete if it is."""
    results = run.record
    print_results(results, as_json)
    if results.model and results.usage and not as_json:
        click.echo(wrap(usage_sentence(results.usage.given())))
    if run.folder:
        from ..report import write_report

        if not as_json:
            click.echo(plain(f"Saved in {run.folder}"))
        print_report_path(write_report(run), as_json)
    if results.inconclusive and as_json:
        click.echo(wrap(results.verdict), err=True)
    if results.has_failed_calls:
        click.echo(
            wrap("Some calls failed after their retries. Run the same command again to finish."), err=True
        )
    if results.inconclusive or results.has_failed_calls:
        sys.exit(INCOMPLETE)


@click.command()
@click.argument("tasks", metavar="[TASK]...", nargs=-1)
@click.option("--seeds", type=click.IntRange(1, 100), default=1,
              help="How many seeds to compile with, from --seed upwards. [1]")  # fmt: skip
@click.option("--programs", metavar="NAMES", default="text,code,checked", callback=options.comma_separated,
              help=f"{_PROGRAMS_HELP} [text,code,checked]")  # fmt: skip
@_metric
@_test_size
@_style
@options.policy
@options.groups(search=SearchOptions, job=_SeveralJobs, batch=BatchOptions)
def compare(
    tasks: tuple[str, ...],
    seeds: int,
    programs: list[str],
    metric: str | None,
    test_size: int | None,
    style: str,
    policy: str | None,
    search: SearchOptions,
    job: _SeveralJobs,
    batch: BatchOptions,
) -> None:
    """Compile several programs, and say which is better.

    With several tasks, models or seeds, the result is one table of means, deviations and paired intervals.
    """
    first, *others = job.models.each()
    connection = Connection(first, batch)
    model, translator = connection.models()
    models = [model, *(Connection(other, batch, connection.ledger).models()[0] for other in others)]
    settings = search.settings(test_size=test_size, style=style, policy=policy)
    choices = {"programs": programs, "metric": metric, "optimizer": search.optimizer, "seeds": seeds}
    job.carry_out(
        "compare", list(tasks), settings, connection, model=models, translator=translator, **choices
    )


@click.command("compile")
@options.task
@click.option("--program", metavar="NAME", default="checked", help=f"{_PROGRAMS_HELP} [checked]")
@_metric
@_test_size
@_style
@options.policy
@options.groups(search=SearchOptions, job=Job)
def compile_(
    task: str,
    program: str,
    metric: str | None,
    test_size: int | None,
    style: str,
    policy: str | None,
    search: SearchOptions,
    job: Job,
) -> None:
    """Compile one program."""
    settings = search.settings(test_size=test_size, style=style, policy=policy)
    job.carry_out(
        "compile_program", task, settings, program=program, metric=metric, optimizer=search.optimizer
    )


@click.command()
@click.argument("program_file", metavar="PROGRAM")
@click.argument("task", required=False)
@options.saved_class
@_metric
@options.split
@_test_size
@options.policy
@options.dry_run
@options.groups(models=ModelOptions, data=DataOptions, batch=BatchOptions, run=RunOptions)
def evaluate(
    program_file: str,
    task: str | None,
    saved_class: str | None,
    metric: str | None,
    split: str | None,
    test_size: int | None,
    policy: str | None,
    dry_run: bool,
    models: ModelOptions,
    data: DataOptions,
    batch: BatchOptions,
    run: RunOptions,
) -> None:
    """Score a program as it is, on new data or with another model.

    PROGRAM is a saved program's .json file, a policy file or a folder of them, or your own module as
    FILE.py:Name.
    """
    from ..experiments import estimate_answers, evaluate_program
    from ..experiments.compiling import students_for
    from ..experiments.evaluating import problems_to_evaluate

    connection, settings = Connection(models, batch), _settings(run, test_size=test_size, policy=policy)
    if is_policy_file(program_file):
        loaded, pinned = load_data(task or "example", data), replace(settings, policy=program_file)
        program = students_for(["policy"], loaded, *connection.models(), pinned)["policy"]
    elif program_file.rpartition(":")[0].endswith(".py"):
        loaded = load_data(task or "example", data)
        ((name, program),) = students_for([program_file], loaded, *connection.models(), settings).items()
        program.name = name
    else:
        program = connection.program(program_file, saved_class, policy)
        loaded = _data_for(program, task, data)
    if dry_run:
        with calling_models(connection.ledger, run.as_json):
            found = estimate_answers(program, problems_to_evaluate(program, loaded, settings, split))
        print_estimate(found, connection.ledger, run.as_json)
    else:
        scoring = partial(evaluate_program, program, loaded, settings, split=split, metric=metric)
        _run(scoring, connection, run.as_json)


def _data_for(program: Any, task: str | None, data: DataOptions) -> TaskData:
    """A table is read for the kind of answer that the saved program gives."""
    from ..programs.modules import task_of
    from ..tasks import Task
    from ..tasks.benchmarks import BENCHMARKS

    own = task_of(program) or Task()
    if task is None:
        task = own.name if own.name in BENCHMARKS else "example"
        if task != own.name:
            warn(
                f"The program is scored on example. To score it on its own task, {own.name}, name the table."
            )
    return load_data(
        task, data if data.answers or task in BENCHMARKS else replace(data, answers=f"{own.answers}s")
    )


@click.command()
@click.argument("task")
@click.argument("files", metavar="REPLIES.jsonl...", nargs=-1, required=True)
@click.option("--stored", is_flag=True, help="Take each row's prediction, and do not read its output.")
@click.option("--check", is_flag=True, help="Hold each answer against the row's code.")
@_metric
@options.split
@options.groups(data=DataOptions, run=RunOptions)
def score(
    task: str,
    files: tuple[str, ...],
    stored: bool,
    check: bool,
    metric: str | None,
    split: str | None,
    data: DataOptions,
    run: RunOptions,
) -> None:
    """Score replies recorded elsewhere, each file against the first.

    Files whose names differ only in a part such as seed0 are averaged, as one program's seeds.
    """
    from ..experiments import score_replies

    loaded = load_data(task, data)
    with showing_progress(), redirect_stdout(sys.stderr):
        scored = score_replies(
            loaded, files, _settings(run), split=split, stored=stored, check=check, metric=metric
        )
    _finish(scored, run.as_json)


@click.command()
@click.argument("tasks", metavar="[TASK]...", nargs=-1)
@_test_size
@options.groups(job=Job)
def reproduce(tasks: tuple[str, ...], test_size: int | None, job: Job) -> None:
    """Run the paper's protocol, beside its published figures."""
    job.carry_out("reproduce", list(tasks), {"test_size": test_size})


@click.command()
@options.task
@click.option("--ablations", metavar="NAMES", callback=options.comma_separated,
              help="Some of atomic, backtranslated, anonymous, random and nocomments. [all]")  # fmt: skip
@click.option("--program", metavar="FILE.py:Name", default="code", help="Your own subclass of CodeProgram.")
@_style
@options.groups(job=Job)
def ablate(task: str, ablations: list[str] | None, program: str, style: str, job: Job) -> None:
    """Find which parts of a code prompt matter."""
    job.carry_out("ablate", task, {"style": style}, ablations=ablations, program=program)


def _counts(context: click.Context, parameter: click.Parameter, value: str) -> list[int]:
    count: Any = click.IntRange(0, 1000)
    return [count.convert(piece, parameter, context) for piece in value.split(",")]


@click.command()
@options.task
@click.option("--per-class", metavar="COUNTS", default="1,2,3", callback=_counts,
              help="The numbers of demonstrations for each class. [1,2,3]")  # fmt: skip
@click.option("--seeds", type=click.IntRange(1, 100), default=3, help="Draws of them at each point. [3]")
@_style
@options.groups(job=Job)
def curve(task: str, per_class: list[int], seeds: int, style: str, job: Job) -> None:
    """Score text and code by their number of demonstrations."""
    job.carry_out("curve", task, {"style": style}, per_class=per_class, seeds=seeds)


@click.command()
@options.task
@click.option("--program", "files", metavar="FILE", multiple=True,
              help="A compiled program to probe. Repeatable. [uncompiled text and code]")  # fmt: skip
@click.option(
    "--facts", type=options.COUNT, default=5, help="Facts to sample from a problem; 0 takes all. [5]"
)
@click.option(
    "--steps", type=options.COUNT, default=3, help="Steps to sample from its reasoning; 0 takes all. [3]"
)
@click.option(
    "--controls/--no-controls", default=True, help="Ask about negated and unstated facts too. [controls]"
)
@options.saved_class
@_style
@options.groups(job=Job)
def probe(
    task: str,
    files: tuple[str, ...],
    facts: int,
    steps: int,
    controls: bool,
    saved_class: str | None,
    style: str,
    job: Job,
) -> None:
    """Measure how well a model tracks the facts as it reasons."""
    if files and (job.prompts.translations or job.prompts.max_tokens or style != "aligned"):
        raise InputError(
            "A compiled program keeps its own prompts. Leave out --translations, --max-tokens and --style."
        )
    connection = Connection(job.models)
    given = {"programs": _programs_from(files, connection, saved_class), "model": None} if files else {}
    sampling = {"facts": facts or None, "steps": steps or None, "controls": controls}
    job.carry_out("probe", task, {"style": style}, connection, **given, **sampling)


def _programs_from(
    files: tuple[str, ...], connection: Connection, saved_class: str | None
) -> dict[str, Program]:
    """Each is named by its file's stem, or by its path where stems repeat."""
    from ..programs.modules import describe_model

    stems = [Path(file).stem for file in files]
    programs = {
        stem if stems.count(stem) == 1 else file: connection.program(file, saved_class)
        for stem, file in zip(stems, files, strict=True)
    }
    # Two copies of a local model would each load its weights.
    models: dict[str, Any] = {}
    for program in programs.values():
        for stage in program.predictors():
            stage.lm = models.setdefault(str(describe_model(stage)), stage.lm)
    return programs


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@click.option("--out", metavar="DIR", help="The report's folder, or a path ending in .html. [the run's own; "
              "for several, under runs/]")  # fmt: skip
@options.as_json
def report(runs: tuple[str, ...], out: str | None, as_json: bool) -> None:
    """Rebuild a run's report, or compare several runs.

    Each further RUN is set against the first one that answered the same problems, with the paired
    difference and its 95% interval. No model is called.
    """
    from ..report.writing import read_results, summarize_runs, write_report

    page = write_report(*runs, out=out)
    if as_json:
        print_json(read_results(*runs) | {"report": str(page)})
    else:
        print_results(summarize_runs(*runs), as_json)
    print_report_path(page, as_json)


COMMANDS = (compare, compile_, evaluate, score, reproduce, ablate, curve, probe, report)
