"""Average the results of runs that differ only in the seed that drew their demonstrations."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from ..metrics import sample_warning
from ..optimize import Evaluation
from ..tasks import document_key
from ._verdict import judge, program_warnings


def over_seeds(runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Each program's mean score, and the mean differences, from what `summarize` gave for each seed.

    An interval's ends are the means of the seeds' own. The error of a mean is at most the mean of the errors,
    so this errs wide. It allows for the choice of problems; `deviation` shows what the seed does.
    """
    programs = {}
    for name in runs[0]["programs"]:
        entries = [run["programs"][name] for run in runs]
        scores = [entry["score"] for entry in entries]
        programs[name] = {
            **_means(entries, ("score", "low", "high")),
            "scores": scores,
            "deviation": stdev(scores) if len(scores) > 1 else None,
            "status": dict(sum((Counter(entry["status"]) for entry in entries), Counter[str]())),
            **{
                part: _means([entry[part] for entry in entries], list(entries[0][part]))
                for part in ("metrics", "cost", "translation")
                if all(part in entry for entry in entries)
            },
        }
    differences = []
    for same in zip(*(run["differences"] for run in runs), strict=True):
        mean = same[0] | _means(same, ("delta", "low", "high"))
        differences.append(mean | {"verdict": judge(mean["low"], mean["high"])})
    return {"programs": programs, "differences": differences}


def pooled_warnings(evaluations: Mapping[str, Sequence[Evaluation]]) -> list[str]:
    """What `summarize` warns of, said once for all the runs of each program on the same problems."""
    warnings: list[str | None] = []
    for name, runs in evaluations.items():
        problems, made = runs[0].problems, [prediction for run in runs for prediction in run.predictions]
        statuses = {
            "status": Counter(prediction.status for prediction in made),
            "translation_status": Counter(prediction.get("translation_status") for prediction in made),
        }
        answers, classes = [prediction.answer for prediction in made], len({p.answer for p in problems})
        warnings.append(sample_warning(len(problems), len(set(map(document_key, problems)))))
        warnings += program_warnings(name, statuses, answers, classes)
    return list(dict.fromkeys(filter(None, warnings)))


def _means(entries: Sequence[Mapping[str, Any]], names: Sequence[str]) -> dict[str, Any]:
    columns: dict[str, list[Any]] = {name: [entry.get(name) for entry in entries] for name in names}
    return {name: None if None in values else fmean(values) for name, values in columns.items()}
