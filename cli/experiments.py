"""The commands that compile, score and study programs, and report on the runs."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from ..support import InputError
from . import options, terminal
from .inputs import Connection, is_policy_file, load_data, load_data_for
from .options import COUNT, POSITIVE, BatchOptions, DataOptions, ModelOptions, flag, option, switch
from .terminal import INCOMPLETE, calling_models, plain, print_json, print_results, usage_sentence, wrap

if TYPE_CHECKING:
    from ..experiments import Estimate, Run, Settings
    from ..models import Ledger

_PROGRAMS_HELP = (
    "text, code, checked, policy, the baselines zero-shot and cot, or your own as FILE.py:Name. Add -vote5 "
    "to any of them for a vote over 5 samples."
)
_METRIC_HELP = "A metric such as accuracy, or your own as FILE.py:name. [the task's own]"
_TEST_SIZE_HELP = "Held-out problems. [compare: 300; local: 30]"
_SEEDS = click.IntRange(1, 100)
_style = option(
    "--style",
    "The model writes only the code, or the comments too. [aligned]",
    type=click.Choice(["aligned", "rewrite"]),
    default="aligned",
)
_tasks = click.argument("tasks", metavar="[TASK]...", nargs=-1)


@dataclass(frozen=True)
class RunOptions:
    """Which run this is, where it is saved, and how its results are printed."""

    seed: int = flag(
        "--seed",
        "Decides the train and dev samples, and the search. [0]",
        default=0,
        type=click.IntRange(0, 2**31),
    )
    out: str | None = flag("--out DIR", "The run folder. [under runs/]")
    overwrite: bool = switch("--overwrite", options.OVERWRITE_HELP)
    as_json: bool = switch("--json", options.JSON_HELP)

    def settings(self, **more: Any) -> Settings:
        from ..experiments import Settings

        typed = shlex.join(["code-prompting", *sys.argv[1:]])
        return Settings(seed=self.seed, out=self.out, overwrite=self.overwrite, command_line=typed, **more)

    def carry_out(self, job: Callable[[], Run | Estimate], ledger: Ledger) -> None:
        """Do a job and print what it gives. A run gets its report, and exits as incomplete if it is."""
        from ..experiments import Estimate

        # DSPy's optimizers and users' modules print as they go, and standard output is for the results.
        with calling_models(ledger, self.as_json), redirect_stdout(sys.stderr):
            run = job()
        if isinstance(run, Estimate):
            terminal.print_estimate(run, ledger, self.as_json)
            return
        results = run.record
        print_results(results, self.as_json)
        if results.model and results.usage and not self.as_json:
            click.echo(wrap(usage_sentence(results.usage.given())))
        if run.folder:
            from ..report import write_report

            click.echo(plain(f"Saved in {run.folder}"), err=self.as_json)
            click.echo(plain(f"Report: {write_report(run)}"), err=self.as_json)
        if results.inconclusive and self.as_json:
            click.echo(wrap(results.verdict), err=True)
        if results.lost_calls:
            click.echo("Some calls failed after their retries. Run the same command again.", err=True)
        if results.inconclusive or results.lost_calls:
            sys.exit(INCOMPLETE)


@dataclass(frozen=True)
class SearchOptions:
    """How programs are compiled and scored. Each field but `metric` and `optimizer` is one of `Settings`."""

    metric: str | None = flag("--metric NAME", _METRIC_HELP)
    test_size: int | None = flag("--test-size", _TEST_SIZE_HELP, type=COUNT)
    policy: str | None = flag("--policy FILE|DIR", options.POLICY_HELP)
    optimizer: str | None = flag(
        "--optimizer NAME", "gepa, mipro, or your own as FILE.py:Name. [a search over demonstrations]"
    )
    trials: int | None = flag("--trials", "Candidates for each program. [8; local: 2]", type=POSITIVE)
    race: bool = flag("--race/--no-race", "Drop candidates that fall behind. [race]", default=True)


@dataclass(frozen=True)
class JobOptions:
    """The options of every command that builds programs of its own and scores them."""

    models: ModelOptions
    data: DataOptions
    run: RunOptions
    train_size: int | None = flag(
        "--train-size", "Problems to take demonstrations from. [100; local: 30]", type=POSITIVE
    )
    dev_size: int | None = flag("--dev-size", "Dev problems. [100; local: 9]", type=POSITIVE)
    translations: str | None = flag("--translations FILE", "Your own translation demonstrations.")
    max_tokens: int | None = flag(
        "--max-tokens", "The cap on a reply. [512; logic rules: 768]", type=POSITIVE
    )
    dry_run: bool = switch("--dry-run", options.DRY_RUN_HELP)

    def carry_out(
        self, name: str, tasks: str | tuple[str, ...], connection: Connection | None = None, **given: Any
    ) -> None:
        """Run or estimate the experiment of this name. `given` holds its arguments and its settings."""
        from .. import experiments

        connection = connection or Connection(self.models)
        if "model" not in given:
            given["model"], given["translator"] = connection.models()
        load = partial(load_data, options=self.data, translations=self.translations)
        data = load(tasks) if isinstance(tasks, str) else list(map(load, tasks or ["example"]))
        given |= {"train_size": self.train_size, "dev_size": self.dev_size, "max_tokens": self.max_tokens}
        chosen = {f.name: given.pop(f.name) for f in fields(experiments.Settings) if f.name in given}
        job, settings = getattr(experiments, name), self.run.settings(**chosen)
        if self.dry_run:
            click.echo("Dry run: rehearsing the job twice, with made-up replies.", err=True)
            job = partial(experiments.estimate, job)
        self.run.carry_out(partial(job, data, settings=settings, **given), connection.ledger)


@dataclass(frozen=True)
class _CompareOptions(JobOptions):
    models: options.SeveralModelsOptions  # pyright: ignore[reportIncompatibleVariableOverride]


@click.command()
@_tasks
@option("--seeds", "How many seeds to compile with, from --seed upwards. [1]", type=_SEEDS, default=1)
@option(
    "--programs NAMES",
    f"{_PROGRAMS_HELP} [text,code,checked]",
    default="text,code,checked",
    callback=options.comma_separated,
)
@_style
@options.groups(search=SearchOptions, job=_CompareOptions, batch=BatchOptions)
def compare(
    tasks: tuple[str, ...],
    seeds: int,
    programs: list[str],
    style: str,
    search: SearchOptions,
    job: _CompareOptions,
    batch: BatchOptions,
) -> None:
    """Compile several programs, and say which is better.

    With several tasks, models or seeds, the result is one table of means, deviations and paired intervals.
    """
    first, *others = job.models.each()
    connection = Connection(first, batch)
    model, translator = connection.models()
    models = [model, *(Connection(other, batch, connection.ledger).models()[0] for other in others)]
    choices = {"model": models, "translator": translator, "programs": programs, "seeds": seeds}
    job.carry_out("compare", tasks, connection, style=style, **choices, **vars(search))


@click.command("compile")
@options.task
@option("--program NAME", f"{_PROGRAMS_HELP} [checked]", default="checked")
@_style
@options.groups(search=SearchOptions, job=JobOptions)
def compile_(task: str, program: str, style: str, search: SearchOptions, job: JobOptions) -> None:
    """Compile one program."""
    job.carry_out("compile_program", task, program=program, style=style, **vars(search))


@dataclass(frozen=True)
class _EvaluateOptions:
    saved_class: str | None = flag("--class FILE.py:Name", options.CLASS_HELP)
    metric: str | None = flag("--metric NAME", _METRIC_HELP)
    split: str | None = flag("--split NAME", options.SPLIT_HELP)
    test_size: int | None = flag("--test-size", _TEST_SIZE_HELP, type=COUNT)
    policy: str | None = flag("--policy FILE|DIR", options.POLICY_HELP)
    dry_run: bool = switch("--dry-run", options.DRY_RUN_HELP)


@click.command()
@click.argument("reference", metavar="PROGRAM")
@click.argument("task", required=False)
@options.groups(
    given=_EvaluateOptions, models=ModelOptions, source=DataOptions, batch=BatchOptions, run=RunOptions
)
def evaluate(
    reference: str,
    task: str | None,
    given: _EvaluateOptions,
    models: ModelOptions,
    source: DataOptions,
    batch: BatchOptions,
    run: RunOptions,
) -> None:
    """Score a program as it is, on new data or with another model.

    PROGRAM is a saved program's .json file, a policy file or a folder of them, or your own module as
    FILE.py:Name.
    """
    from ..experiments import estimate_answers, evaluate_program, evaluating

    connection = Connection(models, batch)
    settings = run.settings(test_size=given.test_size, policy=given.policy)
    if is_policy_file(reference) or evaluating.is_python_reference(reference):
        data = load_data(task or "example", source)
        program = evaluating.uncompiled_program(reference, data, *connection.models(), settings)
    else:
        program = connection.program(reference, given.saved_class, given.policy)
        data = load_data_for(program, task, source)
    job = partial(evaluate_program, program, data, settings, split=given.split, metric=given.metric)
    if given.dry_run:
        problems = evaluating.problems_to_evaluate(program, data, settings, given.split)
        job = partial(estimate_answers, program, problems)
    run.carry_out(job, connection.ledger)


@dataclass(frozen=True)
class _ScoreOptions:
    stored: bool = switch("--stored", "Take each row's prediction, and do not read its output.")
    check: bool = switch("--check", "Hold each answer against the row's code.")
    metric: str | None = flag("--metric NAME", _METRIC_HELP)
    split: str | None = flag("--split NAME", options.SPLIT_HELP)


@click.command()
@click.argument("task")
@click.argument("files", metavar="REPLIES.jsonl...", nargs=-1, required=True)
@options.groups(given=_ScoreOptions, data=DataOptions, run=RunOptions)
def score(
    task: str, files: tuple[str, ...], given: _ScoreOptions, data: DataOptions, run: RunOptions
) -> None:
    """Score replies recorded elsewhere, each file against the first.

    Files whose names differ only in a part such as seed0 are averaged, as one program's seeds.
    """
    from ..experiments import score_replies
    from ..models import Ledger

    job = partial(score_replies, load_data(task, data), files, run.settings(), **vars(given))
    run.carry_out(job, Ledger())


@click.command()
@_tasks
@option("--test-size", _TEST_SIZE_HELP, type=COUNT)
@options.groups(job=JobOptions)
def reproduce(tasks: tuple[str, ...], test_size: int | None, job: JobOptions) -> None:
    """Run the paper's protocol, beside its published figures."""
    job.carry_out("reproduce", tasks, test_size=test_size)


@click.command()
@options.task
@option(
    "--ablations NAMES",
    "Some of atomic, backtranslated, anonymous, random and nocomments. [all]",
    callback=options.comma_separated,
)
@option("--program FILE.py:Name", "Your own subclass of CodeProgram.", default="code")
@_style
@options.groups(job=JobOptions)
def ablate(task: str, ablations: list[str] | None, program: str, style: str, job: JobOptions) -> None:
    """Find which parts of a code prompt matter."""
    job.carry_out("ablate", task, style=style, ablations=ablations, program=program)


def _counts(context: click.Context, parameter: click.Parameter, value: str) -> list[int]:
    count: Any = click.IntRange(0, 1000)
    return [count.convert(piece, parameter, context) for piece in value.split(",")]


@click.command()
@options.task
@option("--per-class COUNTS", "Demonstrations for each class. [1,2,3]", default="1,2,3", callback=_counts)
@option("--seeds", "Draws of them at each point. [3]", type=_SEEDS, default=3)
@_style
@options.groups(job=JobOptions)
def curve(task: str, per_class: list[int], seeds: int, style: str, job: JobOptions) -> None:
    """Score text and code by their number of demonstrations."""
    job.carry_out("curve", task, style=style, per_class=per_class, seeds=seeds)


@dataclass(frozen=True)
class _ProbeOptions:
    files: tuple[str, ...] = flag(
        "--program FILE", "A compiled program to probe. Repeatable. [uncompiled text and code]", multiple=True
    )
    facts: int = flag("--facts", "Facts to sample from a problem; 0 takes all. [5]", type=COUNT, default=5)
    steps: int = flag("--steps", "Reasoning steps to sample; 0 takes all. [3]", type=COUNT, default=3)
    controls: bool = flag(
        "--controls/--no-controls", "Ask about negated and unstated facts too. [controls]", default=True
    )
    saved_class: str | None = flag("--class FILE.py:Name", options.CLASS_HELP)


@click.command()
@options.task
@_style
@options.groups(given=_ProbeOptions, job=JobOptions)
def probe(task: str, style: str, given: _ProbeOptions, job: JobOptions) -> None:
    """Measure how well a model tracks the facts as it reasons."""
    connection = Connection(job.models)
    choices: dict[str, Any] = {"facts": given.facts or None, "steps": given.steps or None}
    if given.files:
        if job.translations or job.max_tokens or style != "aligned":
            raise InputError(
                "A compiled program keeps its own prompts. "
                "Leave out --translations, --max-tokens and --style."
            )
        choices |= {"programs": connection.programs(given.files, given.saved_class), "model": None}
    job.carry_out("probe", task, connection, style=style, controls=given.controls, **choices)


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@option("--out DIR", "The report's folder, or a path ending in .html. [the run's own; several: under runs/]")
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
    click.echo(plain(f"Report: {page}"), err=as_json)


COMMANDS = (compare, compile_, evaluate, score, reproduce, ablate, curve, probe, report)
