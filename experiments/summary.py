"""From programs' predictions to the scores, warnings and cases that a run stores."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import dspy
from pydantic_core import to_jsonable_python

from ..logic import translation_quality
from ..metrics import Tally, confusion_matrix, sample_warning, tally_difference, tally_interval
from ..models import CallFailed
from ..optimize.evaluation import Evaluation, cost_per_question, is_scored
from ..programs.layout import problem_parts
from ..results import Case, CheckCounts, Comparison, Cost, QuotedFact, Results, Score, Unchecked, scores
from ..signatures.prompt import write_answer
from ..tasks import document_key

# For each status of a lost reply: what happened, and what to do about it.
_FAULTS = {
    "truncated": ("were cut short", "Build the program with a higher --max-tokens."),
    "unreadable": ("could not be read", "See the report, then try a stronger model, or --base-model."),
    "overflow": ("did not fit the context", "Use a larger context. On Ollama, raise OLLAMA_CONTEXT_LENGTH."),
    "filtered": ("were blocked by a content filter", "Change the service's filter, or use another model."),
    "empty": ("were empty", "Check that the server runs the model well, or raise --max-tokens."),
}
_TEXTS = ("status", "cot", "reply", "code", "check", "reason", "follow_up", "decided_by")
_LISTS = ("sources", "missing")
# These have a column under another name, as `reasoning` has `cot`, or are summed up in the results.
_NOT_KEPT = ("answer", "model_answer", "reasoning", "charges", "gaps", "translation_status")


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
        scores.difference(
            *pair,
            tally_difference(*(tallies[name][task.metric_name] for name in pair), groups=groups, seed=seed),
            usable=all(programs[name].is_usable for name in pair),
        )
        for pair in ([(other, first) for other in others] if pairs is None else pairs)
    ]
    warnings = [line for name, made in scored.items() for line in warnings_about(name, [made])]
    if left_out := len(evaluations[first].problems) - len(problems):
        warnings.append(
            f"{left_out} of {left_out + len(problems)} problems lack a reply from some program, and are left "
            "out of every score. If calls failed, the same command tries them again."
        )
    results = Results(
        task=task.name,
        metric=task.metric_name,
        rows=len(problems),
        documents=len(set(groups)),
        programs=programs,
        differences=differences,
    )
    results = results.replace(warnings=[*scores.policy_warnings(results), *dict.fromkeys(warnings)])
    return results.concluding(scores.verdict_of(results), no_verdict(programs))


def summarize_draws(evaluations: Mapping[str, Sequence[Evaluation]], seed: int) -> Comparison:
    """The means of programs that were each run with several draws of demonstrations."""
    draws = (dict(zip(evaluations, runs, strict=True)) for runs in zip(*evaluations.values(), strict=True))
    return scores.over_seeds([summarize(draw, seed=seed) for draw in draws])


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
    """The score, with those further figures that the program's predictions allow."""
    task, problems, predictions = evaluation.task, evaluation.problems, evaluation.predictions
    gold: list[Any] = [problem.answer for problem in problems]
    answers = [made.answer for made in predictions]

    def bounded(tally: Tally) -> Unchecked:
        score, low, high = tally_interval(tally, groups=groups, seed=seed)
        return Unchecked(score=score, low=low, high=high)

    found = bounded(tallies[task.metric_name]).given() | _translations(evaluation)
    if all("charges" in made for made in predictions):
        found["cost"] = Cost(**cost_per_question(predictions))
    if any("decided_by" in made for made in predictions):
        decided = sum(made.get("decided_by") == "policy" for made in predictions)
        found["decided_by_policy"] = 100 * decided / len(predictions)
    if checked := [(right, made) for right, made in zip(gold, predictions, strict=True) if _is_checked(made)]:
        own = [made.copy(answer=made.model_answer) if _is_checked(made) else made for made in predictions]
        found["unchecked"] = bounded(task.tallies(problems, own)[task.metric_name])
        outcomes = Counter(made.check for _, made in checked)
        gains = Counter(task.is_correct(g, m.answer) - task.is_correct(g, m.model_answer) for g, m in checked)
        counts = {outcome: outcomes[outcome] for outcome in ("confirmed", "changed", "undecided")}
        found["check"] = CheckCounts(**counts, put_right=gains[1], put_wrong=gains[-1])
    return Score(
        **found,
        metrics={name: tally.score() for name, tally in tallies.items()},
        unanswered=answers.count(None),
        confusion=confusion_matrix(gold, answers, task.labels) if task.labels else None,
    )


def _is_checked(made: dspy.Prediction) -> bool:
    return "model_answer" in made and bool(made.get("check"))


def _translations(evaluation: Evaluation) -> dict[str, Any]:
    """Any module's `code` is a translation if it comes with `gaps`. So is that of a recorded reply."""
    translations = [
        (list(chain(*problem_parts(**problem.inputs()).values())), made.code)
        for problem, made in zip(evaluation.problems, evaluation.predictions, strict=True)
        if "gaps" in made or ("code" in made and "charges" not in made)
    ]
    found: dict[str, Any] = {"translation": translation_quality(translations)} if translations else {}
    if counted := [made for made in evaluation.predictions if "gaps" in made]:
        found["translation"]["gaps"] = sum(made.gaps for made in counted)
        found["translation_status"] = Counter(made.translation_status for made in counted)
    return found


def no_verdict(programs: Mapping[str, Score]) -> str | None:
    """If most of some program's replies were lost, the cause and the remedy, to stand in for a verdict."""
    lost = {name: score.status for name, score in programs.items() if not score.is_usable}
    if not lost:
        return None
    counts = sum(map(Counter, lost.values()), Counter[str]())
    status = max(scores.LOST_REPLIES, key=counts.__getitem__)
    cause, remedy = _FAULTS[status]
    return (
        f"No verdict: {counts[status]:,} of the {counts.total():,} replies of {', '.join(lost)} {cause}, so "
        f"the scores do not measure the programs. {remedy}"
    )


def warnings_about(name: str, runs: Sequence[Evaluation]) -> Iterator[str]:
    """Each warning is given once for all the runs of a program on the same problems."""
    problems, predictions = runs[0].problems, [made for run in runs for made in run.predictions]
    if too_small := sample_warning(len(problems), len(set(map(document_key, problems)))):
        yield too_small
    given = {made.answer for made in predictions} - {None}
    if len(given) == 1 < len({problem.answer for problem in problems}):
        yield f"{name} gave one answer throughout: {write_answer(*given)}."
    for kind, field in (("replies", "status"), ("translations", "translation_status")):
        for status, (cause, remedy) in _FAULTS.items():
            lost = [made for made in predictions if made.get(field) == status]
            if len(lost) >= scores.SHARE_WORTH_A_WARNING * len(predictions):
                sizes = f"{lost[0].reason} " if status == "overflow" and lost[0].get("reason") else ""
                yield f"{len(lost)} of {name}'s {kind} {cause}. {sizes}{remedy}"


def cases_of(evaluations: Mapping[str, Evaluation]) -> Iterator[Case]:
    for name, evaluation in evaluations.items():
        credits = _credits(evaluation)
        for row, (problem, made) in enumerate(zip(evaluation.problems, evaluation.predictions, strict=True)):
            yield Case(
                program=name,
                row=row,
                id=problem.id,
                group=document_key(problem),
                gold=_written(problem.answer),
                answer=_written(made.answer),
                model_answer=_written(evaluation.task.normalise(made.get("model_answer"))),
                correct=evaluation.task.is_correct(problem.answer, made.answer) if is_scored(made) else None,
                credit=credits.get(row),
                **problem.inputs(),
                **_outputs(made),
            )


def _credits(evaluation: Evaluation) -> dict[int, float]:
    """Each row's score, if the metric is a mean over rows. Runs can then be paired without its code."""
    task = evaluation.task
    tally = task.tallies(evaluation.problems, evaluation.predictions)[task.metric_name]
    is_mean = tally.counts.shape[1] == 2 and (tally.counts[:, 1] == 1).all()
    return dict(zip(tally.rows.tolist(), tally.counts[:, 0].tolist(), strict=True)) if is_mean else {}


def _outputs(made: dspy.Prediction) -> dict[str, Any]:
    """An output that has one of our names, but another meaning, is kept as `output_NAME`."""
    outputs: dict[str, Any] = {}
    for name, given in made.items():
        if name in _NOT_KEPT or given is None:
            continue
        value = to_jsonable_python(given, fallback=str)
        items = value if isinstance(value, list) else [value]
        if name in _LISTS:
            outputs[name] = list(map(_text, items))
        elif name == "facts" and all(isinstance(item, dict) and item.get("fact") for item in items):
            outputs[name] = [{key: _text(item.get(key)) for key in QuotedFact.model_fields} for item in items]
        else:
            is_taken = name in Case.model_fields and name not in _TEXTS
            outputs[f"output_{name}" if is_taken else name] = _text(value)
    return outputs


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _written(answer: Any) -> str | None:
    return None if answer is None else write_answer(answer)
