"""What every run says about its task, its models and its spending."""

from collections.abc import Sequence
from typing import Any

from ...models import Model
from ...results import Results, Usage
from ...tasks import TaskData


def describe_run(command: str, data: TaskData, models: Sequence[Any], results: Results) -> Results:
    """Complete `results`. There is no `usage` if a model is a `dspy.LM`, which keeps no ledger."""
    skipped = [f"{count} rows were skipped: {reason}." for reason, count in data.skipped.items()]
    if tolerance := data.task.tolerance:
        days = f" day{'' if str(tolerance) in ('1', '1.0') else 's'}" * (data.task.answers == "date")
        results = results.replace(
            tolerance=(tolerance if isinstance(tolerance, str) else f"{tolerance:g}") + days
        )
    return results.replace(
        command=command,
        task=data.task.name,
        model=models[0].model if models else None,
        notes=list(dict.fromkeys([*skipped, *results.notes])),
        warnings=[*data.warnings, *results.warnings],
        usage=_usage(models) if all(isinstance(model, Model) for model in models) else None,
    )


def _usage(models: Sequence[Model]) -> Usage:
    spent = [Usage(**ledger.usage()) for ledger in {id(m.ledger): m.ledger for m in models}.values()]
    prompt_tokens, cached_tokens = sum(s.prompt_tokens for s in spent), sum(s.cached_tokens for s in spent)
    return Usage(
        calls=sum(s.calls for s in spent),
        prompt_tokens=prompt_tokens,
        completion_tokens=sum(s.completion_tokens for s in spent),
        cached_tokens=cached_tokens,
        cached_share=100 * cached_tokens / max(prompt_tokens, 1),
        usd=None if any(s.usd is None for s in spent) else sum(s.usd or 0 for s in spent),
    )
