"""Every prediction of a run as a record."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import dspy
from pydantic_core import to_jsonable_python

from ...optimize import Evaluation, is_scored
from ...results import Case, QuotedFact
from ...signatures import write_answer
from ...tasks import document_key

_TEXTS = ("status", "cot", "reply", "code", "check", "reason", "follow_up", "decided_by")
_LISTS = ("sources", "missing")
# These have a column under another name, as `reasoning` has `cot`, or are summed up in the results.
_NOT_KEPT = ("answer", "model_answer", "reasoning", "charges", "gaps", "translation_status")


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
