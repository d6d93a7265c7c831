"""The commands that run the paper's experiments."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..support import InputError
from . import _options as option
from ._estimating import run_or_estimate
from ._inputs import Flags, data_from, models_from, program_from, settings_from

if TYPE_CHECKING:
    from ..programs import Program

_problems = option.group(option.model, option.data, option.train_size, option.dev_size)
_running = option.group(option.seed, option.prompts, option.dry_run, option.run_folder)
_studying = option.group(_problems, option.style, _running)


def _counts(context: click.Context, parameter: click.Parameter, value: str) -> list[int]:
    count: Any = click.IntRange(0, 1000)
    return [count.convert(piece, parameter, context) for piece in value.split(",")]


@click.command()
@click.argument("tasks", metavar="[TASK]...", nargs=-1)
@option.group(_problems, option.test_size, _running)
def reproduce(tasks: tuple[str, ...], **flags: Any) -> None:
    """Run the paper's protocol, beside its published figures."""
    from ..experiments import estimate_reproduce, reproduce

    model, translator = models_from(flags)
    data = [data_from(task, flags) for task in tasks or ("example",)]
    run_or_estimate(
        reproduce, estimate_reproduce, flags, data, model, settings_from(flags), translator=translator
    )


@click.command()
@option.task
@click.option("--ablations", metavar="NAMES", callback=option.comma_separated,
              help="Some of atomic, backtranslated, anonymous, random and nocomments. [all]")  # fmt: skip
@_studying
def ablate(task: str, ablations: list[str] | None, **flags: Any) -> None:
    """Find which parts of a code prompt matter."""
    from ..experiments import ablate, estimate_ablate

    model, translator = models_from(flags)
    data, settings = data_from(task, flags), settings_from(flags)
    run_or_estimate(
        ablate, estimate_ablate, flags, data, model, settings, translator=translator, ablations=ablations
    )


@click.command()
@option.task
@click.option("--per-class", metavar="COUNTS", default="1,2,3", callback=_counts,
              help="The numbers of demonstrations for each class. [1,2,3]")  # fmt: skip
@click.option("--seeds", type=click.IntRange(1, 100), default=3, help="Draws of them at each point. [3]")
@_studying
def curve(task: str, per_class: list[int], seeds: int, **flags: Any) -> None:
    """Score text and code by their number of demonstrations."""
    from ..experiments import curve, estimate_curve

    model, translator = models_from(flags)
    data, settings = data_from(task, flags), settings_from(flags)
    run_or_estimate(
        curve,
        estimate_curve,
        flags,
        data,
        model,
        settings,
        translator=translator,
        per_class=per_class,
        seeds=seeds,
    )


@click.command()
@option.task
@click.option("--program", "files", metavar="FILE", multiple=True,
              help="A compiled program to probe. Repeatable. [uncompiled text and code]")  # fmt: skip
@click.option(
    "--facts", type=click.IntRange(min=0), default=5, help="Facts to sample from a problem; 0 takes all. [5]"
)
@click.option(
    "--steps",
    type=click.IntRange(min=0),
    default=3,
    help="Steps to sample from its reasoning; 0 takes all. [3]",
)
@click.option(
    "--controls/--no-controls", default=True, help="Ask about negated and unstated facts too. [controls]"
)
@option.saved_class
@_studying
def probe(task: str, files: tuple[str, ...], facts: int, steps: int, controls: bool, **flags: Any) -> None:
    """Measure how well a model tracks the facts as it reasons."""
    from ..experiments import estimate_probe, probe

    programs = _programs_from(files, flags)
    model, translator = (None, None) if programs else models_from(flags)
    data, settings = data_from(task, flags), settings_from(flags)
    run_or_estimate(
        probe,
        estimate_probe,
        flags,
        data,
        model,
        settings,
        translator=translator,
        programs=programs,
        facts=facts or None,
        steps=steps or None,
        controls=controls,
    )


def _programs_from(files: tuple[str, ...], flags: Flags) -> dict[str, Program]:
    """Each is named by its file's stem, or by its path where stems repeat."""
    from ..programs import describe_model

    if files and (flags["translations"] or flags["max_tokens"] or flags["style"] != "aligned"):
        raise InputError(
            "A compiled program keeps its own prompts. Leave out --translations, --max-tokens and --style."
        )
    stems = [Path(file).stem for file in files]
    programs = {
        stem if stems.count(stem) == 1 else file: program_from(file, flags)
        for stem, file in zip(stems, files, strict=True)
    }
    # Two copies of a local model would each load its weights.
    models: dict[str, Any] = {}
    for program in programs.values():
        for stage in program.predictors():
            stage.lm = models.setdefault(str(describe_model(stage)), stage.lm)
    return programs


COMMANDS = (reproduce, ablate, curve, probe)
