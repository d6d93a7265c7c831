"""What a program's predictions show beside its score: its cost, its translations and its check."""

from collections import Counter
from collections.abc import Sequence

import dspy

from ...logic import translation_quality
from ...optimize import Evaluation
from ...programs import problem_parts
from ...results import CheckCounts, Cost, Score


def with_profile(score: Score, evaluation: Evaluation) -> Score:
    rows = list(zip(evaluation.problems, evaluation.predictions, strict=True))
    if all("charges" in made for _, made in rows):
        score = score.replace(cost=_cost_per_question(evaluation.predictions))
    # A recorded reply has no charges and no gaps. Any other module's `code` need not be a translation.
    if translated := [(p, m) for p, m in rows if "gaps" in m or ("code" in m and "charges" not in m)]:
        quality = translation_quality(
            ([sentence for part in problem_parts(**p.inputs()).values() for sentence in part], made.code)
            for p, made in translated
        )
        if counted := [made for _, made in translated if "gaps" in made]:
            quality = {**quality, "gaps": sum(made.gaps for made in counted)}
            score = score.replace(translation_status=dict(Counter(m.translation_status for m in counted)))
        score = score.replace(translation=quality)
    if checked := [(problem.answer, made) for problem, made in rows if is_checked(made)]:
        right, outcomes = evaluation.task.is_correct, Counter(made.check for _, made in checked)
        changes = Counter(
            (right(gold, made.model_answer), right(gold, made.answer)) for gold, made in checked
        )
        counts = CheckCounts(
            confirmed=outcomes["confirmed"],
            changed=outcomes["changed"],
            undecided=outcomes["undecided"],
            put_right=changes[False, True],
            put_wrong=changes[True, False],
        )
        score = score.replace(check=counts)
    return score


def is_checked(made: dspy.Prediction) -> bool:
    return "model_answer" in made and bool(made.get("check"))


def _cost_per_question(predictions: Sequence[dspy.Prediction]) -> Cost:
    """What these answers cost without the cache. A translation that questions share is counted once."""
    charges, count = {charge for made in predictions for charge in made.charges}, len(predictions)
    prices = sorted(charge.usd for charge in charges if charge.usd is not None)
    return Cost(
        calls=len(charges) / count,
        prompt_tokens=sum(charge.prompt_tokens for charge in charges) / count,
        completion_tokens=sum(charge.completion_tokens for charge in charges) / count,
        translation_completion_tokens=sum(c.completion_tokens for c in charges if c.is_translation) / count,
        usd=sum(prices) / count if prices and len(prices) == len(charges) else None,
    )
