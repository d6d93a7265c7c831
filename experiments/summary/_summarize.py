"""Scores and paired differences for programs that answered the same problems."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...metrics import Tally, confusion_matrix, tally_difference, tally_interval
from ...models import CallFailed
from ...optimize import Evaluation, is_scored
from ...results import Results, Score, Unchecked, difference, verdict_of
from ...tasks import document_key
from ._profile import is_checked, with_profile
from ._warnings import no_verdict, pooled_warnings


def summarize(
    evaluations: Mapping[str, Evaluation], *, pairs: Sequence[tuple[str, str]] | None = None, seed: int = 0
) -> Results:
    """`pairs` are (program, baseline). By default each program is set against the first.

    A problem to which any program has no reply is left out for all, so that the scores stay paired.
    """
    first, *others = evaluations
    scored = _on_shared_problems(evaluations)
    task, problems = scored[first].task, scored[first].problems
    groups = [document_key(problem) for problem in problems]
    tallies = {name: task.tallies(problems, made.predictions) for name, made in scored.items()}
    programs = {
        name: _score(made, tallies[name], groups, seed).replace(status=evaluations[name].status)
        for name, made in scored.items()
    }
    differences = [
        difference(
            *pair,
            tally_difference(*(tallies[name][task.metric_name] for name in pair), groups=groups, seed=seed),
            usable=all(programs[name].is_usable for name in pair),
        )
        for pair in ([(other, first) for other in others] if pairs is None else pairs)
    ]
    warnings = pooled_warnings({name: [made] for name, made in scored.items()})
    if left_out := len(evaluations[first].problems) - len(problems):
        warnings.append(
            f"{left_out} of {left_out + len(problems)} problems lack a reply from some program, and are left "
            "out of every score. If calls failed, the same command tries them again."
        )
    results = Results(
        metric=task.metric_name,
        rows=len(problems),
        documents=len(set(groups)),
        programs=programs,
        differences=differences,
        warnings=warnings,
    )
    refusal = no_verdict(programs)
    return results.replace(verdict=refusal or verdict_of(results), inconclusive=bool(refusal))


def _on_shared_problems(evaluations: Mapping[str, Evaluation]) -> dict[str, Evaluation]:
    rows = list(zip(*(evaluation.predictions for evaluation in evaluations.values()), strict=True))
    kept = [place for place, row in enumerate(rows) if all(map(is_scored, row))]
    if not kept:
        reason = next((made.reason for row in rows for made in row if made.status == "failed"), "")
        raise CallFailed(
            f"No problem has a reply from every program, so nothing can be scored. {reason}".strip()
        )
    return {
        name: replace(e, problems=[e.problems[n] for n in kept], predictions=[e.predictions[n] for n in kept])
        for name, e in evaluations.items()
    }


def _score(evaluation: Evaluation, tallies: Mapping[str, Tally], groups: Sequence[str], seed: int) -> Score:
    task, predictions = evaluation.task, evaluation.predictions
    gold: list[Any] = [problem.answer for problem in evaluation.problems]
    answers = [made.answer for made in predictions]
    value, low, high = tally_interval(tallies[task.metric_name], groups=groups, seed=seed)
    score = Score(
        score=value,
        low=low,
        high=high,
        metrics={name: tally.score() for name, tally in tallies.items()},
        unanswered=answers.count(None),
        confusion=confusion_matrix(gold, answers, task.labels) if task.labels else None,
    )
    if any(map(is_checked, predictions)):
        own = [made.copy(answer=made.model_answer) if is_checked(made) else made for made in predictions]
        tally = task.tallies(evaluation.problems, own)[task.metric_name]
        value, low, high = tally_interval(tally, groups=groups, seed=seed)
        score = score.replace(unchecked=Unchecked(score=value, low=low, high=high))
    return with_profile(score, evaluation)
