"""The options that commands share, so that each keeps one name and meaning.

A group of options is a frozen dataclass whose fields say which flag fills them. A command asks for groups
with `groups`, and receives each as one typed argument.
"""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from itertools import cycle
from typing import Any, get_type_hints

import click

Decorator = Callable[[Any], Any]
COUNT, POSITIVE = click.IntRange(min=0), click.IntRange(min=1)


def option(spelling: str, help: str, *name: str, **settings: Any) -> Decorator:
    """A `click.option` that is spelt as its help shows it, such as "--out DIR"."""
    spelling, _, metavar = spelling.partition(" ")
    return click.option(spelling, *name, **{"help": help, "metavar": metavar or None} | settings)


def flag(spelling: str, help: str, **settings: Any) -> Any:
    """A field of a group, filled by an `option`."""
    return field(metadata={"option": functools.partial(option, spelling, help, **settings)})


def switch(spelling: str, help: str) -> Any:
    """A field that is true if the flag is given."""
    return flag(spelling, help, is_flag=True)


def choice(spelling: str, help: str, **settings: Any) -> Any:
    """A field that takes one of the words in its spelling, such as "--style aligned|rewrite"."""
    name, words = spelling.split()
    return flag(name, help, type=click.Choice(words.split("|")), **settings)


def groups(**kinds: type) -> Decorator:
    """Give a command the flags of these groups, each group as the argument of that name.

    A group's field may be a group itself. Groups that have a field of the same name share its flag.
    """
    flags = {name: declared for kind in kinds.values() for name, declared in _flags_of(kind)}

    def decorate(command: Any) -> Any:
        @functools.wraps(command)
        def with_groups(**given: Any) -> Any:
            values = {name: given.pop(name) for name in flags}
            return command(**given, **{name: _filled(kind, values) for name, kind in kinds.items()})

        for name, declared in reversed(flags.items()):
            declared["option"](name)(with_groups)
        return with_groups

    return decorate


def _flags_of(kind: type) -> Iterator[tuple[str, Mapping[str, Any]]]:
    types = get_type_hints(kind)
    for member in fields(kind):
        yield from [(member.name, member.metadata)] if member.metadata else _flags_of(types[member.name])


def _filled(kind: type, values: dict[str, Any]) -> Any:
    types = get_type_hints(kind)
    return kind(*(values[m.name] if m.metadata else _filled(types[m.name], values) for m in fields(kind)))


def comma_separated(_: click.Context, __: click.Parameter, value: str | None) -> list[str] | None:
    return None if value is None else [piece.strip() for piece in value.split(",")]


def column_names(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, list[str]]:
    if not all("=" in value for value in values):
        raise click.BadParameter("write OURS=THEIRS, such as answer=Decision.")
    columns: dict[str, list[str]] = {}
    for ours, _equals, theirs in (value.partition("=") for value in values):
        columns.setdefault(ours, []).append(theirs)
    return columns


class _Dollars(click.ParamType):
    """One amount, or several that are parted by commas."""

    name = "dollars"

    def __init__(self, count: int) -> None:
        self._count = count

    def convert(self, value: Any, param: Any, ctx: click.Context | None) -> Any:
        try:
            amounts = tuple(float(piece) for piece in value.split(","))
        except ValueError:
            amounts = ()
        if len(amounts) != self._count or not all(0 <= amount < math.inf for amount in amounts):
            self.fail(f"write {param.metavar} in dollars, such as {','.join(['0.5'] * self._count)}.")
        return amounts if self._count > 1 else float(value)


DRY_RUN_HELP = "Estimate calls, tokens and money; call no model."
CLASS_HELP = "Your own class, if one saved the program."
POLICY_HELP = "A reviewed policy, or a folder of them, to use untranslated."
SPLIT_HELP = "A split of the source: train, dev, test or all."
_KINDS_HELP = "local/, openai/, azure/, anthropic/, gemini/, openrouter/, vllm/ or ollama/."
_DEFAULT_MODEL = "local/HuggingFaceTB/SmolLM3-3B"
_CACHE_HELP = "Where replies, downloads and models are kept."
JSON_HELP = "Print one JSON object and nothing else."
OVERWRITE_HELP = "Replace what --out holds."

task = click.argument("task", default="example")
as_json = option("--json", JSON_HELP, "as_json", is_flag=True)
overwrite = option("--overwrite", OVERWRITE_HELP, is_flag=True)
split = option("--split NAME", SPLIT_HELP)
policy = option("--policy FILE|DIR", POLICY_HELP)
saved_class = option("--class FILE.py:Name", CLASS_HELP, "saved_class")


@dataclass(frozen=True)
class NotationOptions:
    """How a table writes numbers and dates that could be read in two ways."""

    decimal_mark: Any = choice("--decimal-mark point|comma", "What marks decimals in the table, as in 1.250.")
    date_order: Any = choice(
        "--date-order day-first|month-first", "How the table writes a date such as 01/02/2024."
    )


@dataclass(frozen=True)
class TableOptions(NotationOptions):
    """How a table of problems is read."""

    document: str | None = flag("--document FILE", "One policy for all rows: text, HTML, PDF or Word.")
    question: str | None = flag(
        "--question TEXT", "One question for all rows. With no scenario column, the others are the facts."
    )
    columns: dict[str, list[str]] = flag(
        "--column OURS=THEIRS",
        "Read a column by its title or number. Repeat scenario= to join columns; 'scenario=*' takes all that "
        "are left, and ignore=NAME leaves one out.",
        multiple=True,
        callback=column_names,
    )


@dataclass(frozen=True)
class DataOptions(TableOptions):
    """Where a task's problems are, and what its answers are. Each field is an argument of `load_task`."""

    data_dir: str | None = flag("--data-dir DIR", "Read benchmarks from here, and download nothing.")
    dev_file: str | None = flag("--dev-file FILE", "The dev split's table. TASK then holds train.")
    test_file: str | None = flag("--test-file FILE", "The test split's table. TASK then holds train.")
    where: tuple[str, ...] = flag(
        "--where COLUMN=VALUE", "Use only these rows; != leaves them out.", multiple=True
    )
    answers: str | None = choice(
        "--answers labels|spans|numbers|dates", "What a table's answers are. [inferred from them]"
    )
    tolerance: str | None = flag(
        "--tolerance AMOUNT", "How far a right number may be off, such as 0.5 or 2%; for dates, in days. [0]"
    )
    dialect: str | None = choice(
        "--dialect policy|logic",
        "The style of code: conditions on facts, or rules that can defeat each other. "
        "[policy; BoardgameQA: logic]",
    )
    truth: list[str] | None = flag(
        "--truth TRUE,FALSE,UNKNOWN",
        "The labels that mean true, false and unknown.",
        callback=comma_separated,
    )
    cache_dir: str | None = flag("--cache-dir DIR", _CACHE_HELP)


@dataclass(frozen=True)
class ModelOptions:
    """Which model answers, where it is served, and how much may be spent on it."""

    model: str | None = flag(
        "--model KIND/NAME", f"{_KINDS_HELP} [a saved program's own, or else {_DEFAULT_MODEL}]"
    )
    base_url: str | None = flag("--base-url URL", "The server's address. Keys come from the environment.")
    translator_model: str | None = flag("--translator-model KIND/NAME", "Another model to write the code.")
    translator_base_url: str | None = flag(
        "--translator-base-url URL", "Its address. [--base-url, if of the same kind]"
    )
    base_model: bool = switch("--base-model", "The model has no chat template: send it plain text.")
    context_tokens: int | None = flag(
        "--context-tokens", "The context's size, if the server does not say.", type=POSITIVE
    )
    concurrency: int | None = flag(
        "--concurrency", "Calls at once. [local: 1, ollama: 2, azure: 8, openai: 16, vllm: 64]", type=POSITIVE
    )
    timeout: float = flag(
        "--timeout",
        "Seconds to wait for a reply. [600]",
        default=600,
        type=click.FloatRange(0, min_open=True),
    )
    budget_tokens: int | None = flag(
        "--budget-tokens", "Send no more tokens than this, in and out.", type=COUNT
    )
    budget_usd: float | None = flag(
        "--budget-usd AMOUNT", "Spend no more dollars than this.", type=_Dollars(1)
    )
    price: tuple[float, float] | None = flag(
        "--price PROMPT,COMPLETION", "Dollars per million tokens.", type=_Dollars(2)
    )
    cache_dir: str | None = flag("--cache-dir DIR", _CACHE_HELP)


@dataclass(frozen=True)
class SeveralModelsOptions(ModelOptions):
    """As `ModelOptions`, with some flags repeated. `each` gives the options of one model at a time."""

    model: Any = flag(
        "--model KIND/NAME",
        f"{_KINDS_HELP} Repeat it, or use commas, to compare several. [{_DEFAULT_MODEL}]",
        multiple=True,
    )
    base_url: Any = flag(
        "--base-url URL",
        "One address for all the models, or one for each in order, where 'default' is its usual one.",
        multiple=True,
    )
    price: Any = flag(
        "--price PROMPT,COMPLETION",
        "Dollars per million tokens: one price for all the models, or one for each in order.",
        multiple=True,
        type=_Dollars(2),
    )

    def each(self) -> list[ModelOptions]:
        names = [name.strip() for given in self.model for name in given.split(",")] or [None]
        served = {name.partition("/")[0] for name in names if name} - {"local"}
        if len(self.base_url) == 1 < len(served):
            # One service's key must not go to another's address.
            raise click.UsageError(
                "The models are of different kinds. Give one --base-url for each, in order, with 'default' "
                "for a model's usual address."
            )
        for spelling, values in (("--base-url", self.base_url), ("--price", self.price)):
            if len(values) not in (0, 1, len(names)):
                raise click.UsageError(f"Give {spelling} once, or once for each --model.")
        each = []
        for name, url, price in zip(names, cycle(self.base_url or [None]), cycle(self.price or [None])):
            is_usual = url == "default" or (served and str(name).startswith("local/"))
            own = {"model": name, "base_url": None if is_usual else url, "price": price}
            each.append(ModelOptions(**vars(self) | own))
        return list(dict.fromkeys(each))


@dataclass(frozen=True)
class BatchOptions:
    """Whether calls are gathered into batches."""

    batch: bool = switch(
        "--batch",
        "Score or answer in batches: at half price within a day on OpenAI and Azure, or through files for "
        "vllm run-batch.",
    )
    batch_dir: str | None = flag("--batch-dir DIR", "Where vLLM's files go. It implies --batch. [batches]")
