"""Scores, paired differences and warnings for programs that answered the same problems."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..metrics import confusion_matrix, paired_difference, sample_warning, score_interval
from ..models import CallFailed
from ..optimize import Evaluation, is_scored
from ..programs import Program
from ..tasks import document_key
from ._profile import profile

METRIC_NAMES = {"macro_f1": "macro F1", "weighted_f1": "weighted F1", "accuracy": "accuracy", "f1": "F1"}
_REMEDIES = {
    "unreadable": "state no answer, and count as wrong",
    "truncated": "were cut short; build the program with a higher --max-tokens",
    "overflow": "did not fit the context, and count as wrong",
    "filtered": "were blocked by a content filter, and count as wrong",
    "empty": "were empty, and count as wrong",
}
_SHARE_WORTH_A_WARNING = 0.05


def summarize(
    evaluations: Mapping[str, Evaluation],
    programs: Mapping[str, Program] | None = None,
    *,
    pairs: Sequence[tuple[str, str]] | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """`pairs` are (program, baseline); by default each is set against the first.

    A problem to which any program has no reply is left out for all, so that the scores stay paired.
    """
    first, *others = evaluations
    whole = evaluations[first]
    task = whole.task
    kept = [
        row
        for row in range(len(whole.problems))
        if all(is_scored(e.predictions[row]) for e in evaluations.values())
    ]
    if not kept:
        reason = next(
            (p.reason for e in evaluations.values() for p in e.predictions if p.status == "failed"), ""
        )
        raise CallFailed(
            f"No problem has a reply from every program, so nothing can be scored. {reason}".strip()
        )
    problems = [whole.problems[row] for row in kept]
    scored = {
        name: replace(e, problems=problems, predictions=[e.predictions[row] for row in kept])
        for name, e in evaluations.items()
    }
    gold: list[Any] = [problem.answer for problem in problems]
    answers = {name: [prediction.answer for prediction in e.predictions] for name, e in scored.items()}
    groups = [document_key(problem) for problem in problems]
    method: dict[str, Any] = {"labels": task.labels, "metric": task.metric, "groups": groups, "seed": seed}

    entries = {}
    for name, evaluation in scored.items():
        interval = score_interval(gold, answers[name], **method)
        entries[name] = {
            "score": interval.value,
            "low": interval.low,
            "high": interval.high,
            "metrics": evaluation.metrics,
            "status": evaluations[name].status,
            "unanswered": answers[name].count(None),
            "confusion": confusion_matrix(gold, answers[name], task.labels) if task.labels else None,
            **profile(evaluation, (programs or {}).get(name)),
        }
    differences = []
    for name, baseline in [(other, first) for other in others] if pairs is None else pairs:
        interval = paired_difference(gold, answers[name], answers[baseline], **method)
        differences.append(
            {
                "program": name,
                "baseline": baseline,
                "delta": interval.value,
                "low": interval.low,
                "high": interval.high,
                "verdict": judge(interval.low, interval.high),
            }
        )

    warnings = [sample_warning(len(kept), len(set(groups)))]
    if left_out := len(whole.problems) - len(kept):
        warnings.append(
            f"{left_out} of {len(whole.problems)} problems lack a reply from some program, and are left "
            "out of every score. If calls failed, the same command tries them again."
        )
    for name, entry in entries.items():
        warnings += program_warnings(name, entry, answers[name], len(set(gold)))
    return {
        "metric": task.metric,
        "rows": len(kept),
        "documents": len(set(groups)),
        "verdict": f"{scope(task.metric, len(kept))}, {_findings(entries, differences)}.",
        "programs": entries,
        "differences": differences,
        "warnings": [warning for warning in warnings if warning],
    }


def judge(low: float, high: float, above: str = "better", below: str = "worse") -> str:
    return above if low > 0 else below if high < 0 else "no detectable difference"


def program_warnings(
    name: str, entry: dict[str, Any], answers: Sequence[Any], gold_classes: int
) -> list[str]:
    warnings = []
    given = Counter(answer for answer in answers if answer is not None)
    if len(given) == 1 and gold_classes > 1:
        (only,) = given
        warnings.append(
            f"{name} gave one answer throughout: {only if isinstance(only, str) else ' | '.join(only)}."
        )
    for kind, statuses in (
        ("replies", entry["status"]),
        ("translations", entry.get("translation_status", {})),
    ):
        warnings += [
            f"{count} of {name}'s {kind} "
            + (f"{_REMEDIES[status]}." if kind == "replies" else f"have the status {status}.")
            for status, count in statuses.items()
            if status in _REMEDIES and count >= _SHARE_WORTH_A_WARNING * len(answers)
        ]
    return warnings


def scope(metric: str, rows: int) -> str:
    """How a verdict opens."""
    return f"In {METRIC_NAMES.get(metric, metric)} on {rows:,} problem{'' if rows == 1 else 's'}"


def _findings(entries: dict[str, Any], differences: list[dict[str, Any]]) -> str:
    if not differences:
        return ", ".join(
            f"{name} scores {e['score']:.1f} ({e['low']:.1f} to {e['high']:.1f})"
            for name, e in entries.items()
        )
    clear = [
        f"{d['program']} is {d['verdict']} than {d['baseline']} by {abs(d['delta']):.1f}"
        for d in differences
        if d["verdict"] in ("better", "worse")
    ]
    unclear = [
        f"{d['program']} and {d['baseline']}" for d in differences if d["verdict"] not in ("better", "worse")
    ]
    if len(unclear) == math.comb(len(entries), 2) > 1:
        *others, last = entries
        unclear = [f"{', '.join(others)} and {last}"]
    undetected = [f"there is no detectable difference between {', nor between '.join(unclear)}"]
    return "; ".join(clear + (undetected if unclear else []))
