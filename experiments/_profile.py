"""What a program's predictions show beside its score: its cost, its translations and its check."""

from collections import Counter
from typing import Any

from ..logic import translation_quality
from ..metrics import is_correct
from ..optimize import Evaluation
from ..programs import Program, problem_parts


def profile(evaluation: Evaluation, program: Program | None) -> dict[str, Any]:
    rows = list(zip(evaluation.problems, evaluation.predictions, strict=True))
    found: dict[str, Any] = {}
    if program is not None:
        found["cost"] = _cost_per_question(evaluation)
    if translated := [(problem, made) for problem, made in rows if made.get("code") is not None]:
        found["translation"] = translation_quality(
            (
                [sentence for part in problem_parts(**problem.inputs()).values() for sentence in part],
                made.code,
            )
            for problem, made in translated
        )
    if counted := [made for _, made in translated if "gaps" in made]:
        found["translation"]["gaps"] = sum(made.gaps for made in counted)
        found["translation_status"] = dict(Counter(made.translation_status for made in counted))
    if checked := [(problem.answer or (), made) for problem, made in rows if made.get("check")]:
        changes = Counter(
            (is_correct(gold, made.model_answer), is_correct(gold, made.answer)) for gold, made in checked
        )
        found["check"] = {
            **dict.fromkeys(("confirmed", "changed", "undecided"), 0),
            **Counter(made.check for _, made in checked),
            "put_right": changes[False, True],
            "put_wrong": changes[True, False],
        }
    return found


def _cost_per_question(evaluation: Evaluation) -> dict[str, Any]:
    """What these answers cost without the cache. A translation that questions share is counted once."""
    charges = {charge for prediction in evaluation.predictions for charge in prediction.charges}
    prices = sorted(charge.usd for charge in charges if charge.usd is not None)
    totals = {
        "calls": len(charges),
        "prompt_tokens": sum(charge.prompt_tokens for charge in charges),
        "completion_tokens": sum(charge.completion_tokens for charge in charges),
        "translation_completion_tokens": sum(c.completion_tokens for c in charges if c.is_translation),
        "usd": sum(prices) if prices and len(prices) == len(charges) else None,
    }
    return {name: total and total / len(evaluation.predictions) for name, total in totals.items()}
