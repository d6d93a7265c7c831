"""Flags, defined once so that each keeps one name and meaning in every command."""

import math
from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Any], Any]
_COUNT, _POSITIVE = click.IntRange(min=0), click.IntRange(min=1)


def _amounts(count: int) -> Callable[[click.Context, click.Parameter, str | None], Any]:
    def parse(_: click.Context, parameter: click.Parameter, value: str | None) -> Any:
        if value is None:
            return None
        try:
            amounts = tuple(float(piece) for piece in value.split(","))
        except ValueError:
            amounts = ()
        if len(amounts) != count or not all(0 <= amount < math.inf for amount in amounts):
            raise click.BadParameter(
                f"write {parameter.metavar} in dollars, such as {','.join(['0.5'] * count)}."
            )
        return amounts if count > 1 else float(value)

    return parse


def column_names(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, list[str]]:
    if not all("=" in value for value in values):
        raise click.BadParameter("write OURS=THEIRS, such as answer=Decision.")
    columns: dict[str, list[str]] = {}
    for ours, _equals, theirs in (value.partition("=") for value in values):
        columns.setdefault(ours, []).append(theirs)
    return columns


def comma_separated(_: click.Context, __: click.Parameter, value: str | None) -> list[str] | None:
    return None if value is None else [piece.strip() for piece in value.split(",")]


def group(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


task = click.argument("task", default="example")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
cache_dir = click.option("--cache-dir", metavar="DIR", help="Where replies, downloads and models are kept.")
seed = click.option(
    "--seed", type=click.IntRange(0, 2**31), default=0, help="Decides samples and the search. [0]"
)
split = click.option("--split", metavar="NAME", help="A split of the source: train, dev, test or all.")
dry_run = click.option("--dry-run", is_flag=True, help="Estimate calls, tokens and money; call no model.")
train_size = click.option(
    "--train-size", type=_POSITIVE, help="Problems to take demonstrations from. [100; local: 30]"
)
dev_size = click.option("--dev-size", type=_POSITIVE, help="Dev problems. [100; local: 9]")
test_size = click.option("--test-size", type=_COUNT, help="Held-out problems. [compare: 300; local: 30]")
policy = click.option("--policy", metavar="FILE|DIR",
                      help="A reviewed policy, or a folder of them, to use untranslated.")  # fmt: skip
saved_class = click.option("--class", "saved_class", metavar="FILE.py:Name",
                           help="Your own class, if one saved the program.")  # fmt: skip
past_cases = click.option("--cases", metavar="TABLE",
                          help="Past cases, from which to learn the order of the questions.")  # fmt: skip
overwrite = click.option("--overwrite", is_flag=True, help="Replace what --out holds.")

table = group(
    click.option("--document", metavar="FILE", help="One policy for all rows: text, HTML, PDF or Word."),
    click.option("--question", metavar="TEXT",
                 help="One question for all rows. With no scenario column, the others are the facts."),
    click.option("--column", "columns", multiple=True, metavar="OURS=THEIRS", callback=column_names,
                 help="Read a column that has another name. Repeat scenario= to join columns; 'scenario=*' "
                 "takes all that are left, and ignore=NAME leaves one out."),
)  # fmt: skip
data = group(
    click.option("--data-dir", metavar="DIR", help="Read benchmarks from here, and download nothing."),
    table,
    click.option("--answers", type=click.Choice(["labels", "spans", "numbers", "dates"]),
                 help="What a table's answers are. [inferred from them]"),
    click.option("--tolerance", metavar="AMOUNT",
                 help="How far a right number may be off, such as 0.5 or 2%; for dates, in days. [0]"),
    click.option("--dialect", type=click.Choice(["policy", "logic"]),
                 help="The style of code: conditions on facts, or rules that can defeat each other. "
                 "[policy; BoardgameQA: logic]"),
    click.option("--truth", metavar="TRUE,FALSE,UNKNOWN", callback=comma_separated,
                 help="The labels that mean true, false and unknown."),
    cache_dir,
)  # fmt: skip
model = group(
    click.option("--model", metavar="KIND/NAME",
                 help="local/, openai/, azure/, vllm/ or ollama/. [a saved program's own, or else "
                 "local/HuggingFaceTB/SmolLM3-3B]"),
    click.option("--base-url", metavar="URL", help="The server's address. Keys come from the environment."),
    click.option("--translator-model", metavar="KIND/NAME", help="Another model to write the code."),
    click.option("--translator-base-url", metavar="URL",
                 help="Its address. [--base-url, if of the same kind]"),
    click.option("--base-model", is_flag=True, help="The model has no chat template: send it plain text."),
    click.option("--context-tokens", type=_POSITIVE, help="The context's size, if the server does not say."),
    click.option("--concurrency", type=_POSITIVE,
                 help="Calls at once. [local: 1, ollama: 2, azure: 8, openai: 16, vllm: 64]"),
    click.option("--timeout", type=click.FloatRange(min=0, min_open=True), default=600,
                 help="Seconds to wait for a reply. [600]"),
    click.option("--budget-tokens", type=_COUNT, help="Send no more tokens than this, in and out."),
    click.option("--budget-usd", metavar="AMOUNT", callback=_amounts(1),
                 help="Spend no more dollars than this."),
    click.option("--price", metavar="PROMPT,COMPLETION", callback=_amounts(2),
                 help="Dollars per million tokens."),
)  # fmt: skip
batch = group(
    click.option("--batch", is_flag=True,
                 help="Score or answer in batches: at half price within a day on OpenAI and Azure, or "
                 "through files for vllm run-batch."),
    click.option("--batch-dir", metavar="DIR", help="Where vLLM's files go. It implies --batch. [batches]"),
)  # fmt: skip
prompts = group(
    click.option("--translations", metavar="FILE", help="Your own translation demonstrations."),
    click.option("--max-tokens", type=_POSITIVE, help="The cap on a reply. [512; logic rules: 768]"),
)
style = click.option("--style", type=click.Choice(["aligned", "rewrite"]), default="aligned",
                     help="The model writes only the code, or the comments too. [aligned]")  # fmt: skip
search = group(
    click.option("--trials", type=_POSITIVE, help="Candidates for each program. [8; local: 2]"),
    click.option("--race/--no-race", default=True, help="Drop candidates that fall behind. [race]"),
)
run_folder = group(
    click.option("--out", metavar="DIR", help="The run folder. [under runs/]"), overwrite, as_json
)
