"""What a reader must know before trusting a score."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ...metrics import sample_warning
from ...optimize import Evaluation
from ...results import LOST_REPLIES, Score
from ...signatures import write_answer
from ...tasks import document_key

# For each status of a lost reply: what happened, and what to do about it.
_FAULTS = {
    "truncated": ("were cut short", "Build the program with a higher --max-tokens."),
    "unreadable": (
        "state no answer that can be read",
        "Read a few of them in the report, then try a stronger model, or --base-model if it has no chat "
        "template.",
    ),
    "overflow": ("did not fit the context", "Use a model or server with a larger context."),
    "filtered": ("were blocked by a content filter", "Change the service's filter, or use another model."),
    "empty": ("were empty", "Check that the server runs the model well, or raise --max-tokens."),
}
_SHARE_WORTH_A_WARNING = 0.05


def no_verdict(programs: Mapping[str, Score]) -> str | None:
    """If most of some program's replies were lost, the cause and the remedy, to stand in for a verdict."""
    lost = {name: score.status for name, score in programs.items() if not score.is_usable}
    if not lost:
        return None
    counts = sum(map(Counter, lost.values()), Counter[str]())
    status = max(LOST_REPLIES, key=counts.__getitem__)
    cause, remedy = _FAULTS[status]
    return (
        f"No verdict: {counts[status]:,} of the {counts.total():,} replies of {', '.join(lost)} {cause}, so "
        f"the scores do not measure the programs. {remedy}"
    )


def pooled_warnings(evaluations: Mapping[str, Sequence[Evaluation]]) -> list[str]:
    """Each warning is given once for all the runs of a program on the same problems."""
    warnings: list[str | None] = []
    for name, runs in evaluations.items():
        problems = runs[0].problems
        warnings.append(sample_warning(len(problems), len(set(map(document_key, problems)))))
        warnings += _program_warnings(name, runs)
    return list(dict.fromkeys(filter(None, warnings)))


def _program_warnings(name: str, runs: Sequence[Evaluation]) -> Iterator[str]:
    predictions = [made for run in runs for made in run.predictions]
    given = {made.answer for made in predictions} - {None}
    if len(given) == 1 < len({problem.answer for problem in runs[0].problems}):
        yield f"{name} gave one answer throughout: {write_answer(*given)}."
    for kind, field in (("replies", "status"), ("translations", "translation_status")):
        for status, count in Counter(made.get(field) for made in predictions).items():
            if status in _FAULTS and count >= _SHARE_WORTH_A_WARNING * len(predictions):
                cause, remedy = _FAULTS[status]
                if status != "unreadable":
                    yield f"{count} of {name}'s {kind} {cause}. {remedy}"
                elif kind == "replies":
                    yield f"{count} of {name}'s replies state no answer, and count as wrong."
                else:
                    yield f"{count} of {name}'s translations could not be read."
