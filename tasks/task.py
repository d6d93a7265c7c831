"""A problem, and a task described as data: what its answers look like, and how they are scored."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, Self

from ..support import InputError
from ..support.spellings import read_date, read_number, read_quantity, write_number
from ..support.units import units_differ
from .answers import AnswerValue, answer_class, as_label, as_spans, read_tolerance

if TYPE_CHECKING:
    from ..metrics import Tally

_USUAL_LABELS = ("yes", "no", "unknown")
_USUAL_METRICS = {"label": "macro_f1", "span": "f1", "number": "accuracy", "date": "accuracy"}


@dataclass(frozen=True, kw_only=True)
class Problem:
    """A question about some facts (`scenario`) under some rules (`document`).

    `history` holds earlier exchanges, one to a line. `rationale` is annotated reasoning, a step to a
    line, without the final answer. `answer` is None where the problem has no label. `origin` names
    the longer text that `document` was cut from, if any; passages of one origin count as one document.
    `facts` is the table's record, where `scenario` was written from one, so that a policy can decide
    the case without a model. `follow_up` is the gold question to ask back where the answer is unknown,
    or "Irrelevant" where the rules have no bearing on the question.
    """

    document: str
    question: str
    scenario: str = ""
    history: str = ""
    answer: AnswerValue | None = None
    rationale: str = ""
    id: str = ""
    origin: str = ""
    facts: Mapping[str, Any] | None = field(default=None, compare=False, repr=False)
    follow_up: str = field(default="", compare=False, repr=False)

    def inputs(self) -> dict[str, str]:
        """What a program may see."""
        return {name: getattr(self, name) for name in ("document", "scenario", "history", "question")}

    def identity(self) -> tuple[AnswerValue | None, ...]:
        """What a run's fingerprint is made of. `facts` is left out, since `scenario` says the same."""
        return tuple(getattr(self, part.name) for part in fields(self) if part.compare)


def history_line(question: str, answer: str) -> str:
    """One earlier exchange, as `Problem.history` holds it."""
    return " ".join(f"Q: {question} A: {answer}".split())


def fingerprint(text: str) -> str:
    """A hash that ignores case and spacing, and is the same on every machine."""
    return hashlib.sha256(" ".join(text.casefold().split()).encode(errors="replace")).hexdigest()


# Many rows share one long document, which is worth hashing only once.
_document_fingerprint = lru_cache(maxsize=1024)(fingerprint)


def document_key(problem: Problem) -> str:
    """Equal for problems that ask about the same rules, and so are not independent."""
    return _document_fingerprint(problem.origin or problem.document)


def case_key(problem: Problem) -> str:
    """Equal for problems that show a program the same thing."""
    parts = (_document_fingerprint(problem.document), problem.scenario, problem.history, problem.question)
    return fingerprint(" \0 ".join(parts))


@dataclass(frozen=True, kw_only=True)
class Task:
    """What kind of answer is wanted, how it is scored, and which code it is translated into.

    Args:
        name: What results and reports call the task.
        labels: The answers to choose from. Only a label task has any.
        answers: "label", "span", "number" or "date". By default it is "span" if `labels` is empty.
        metric: The name of a metric, or a function as DSPy takes them: `metric(example, prediction)` gives
            a bool, a score from 0 to 1, or a prediction with a `score`. The default is `macro_f1` for
            labels, `f1` for spans, and `accuracy` for numbers and dates.
        tolerance: How far a right answer may be from the gold one: an amount such as 0.01, a share of the
            gold answer such as "2%", or for dates a number of days.
        unit: What the numbers count, such as "weeks" or "$". The model is asked to answer in it.
        dialect: The style of code that problems are translated into.
        truth: The labels that stand for "true", "false" and "unknown" in the code. Yes, no and unknown
            need not be named.
        translations: Demonstrations for the translator, as commented code, in place of the dialect's own.

    Example:
        >>> fees = Task(answers="number", tolerance=0.5)
        >>> fees.normalise("$1,250.25"), fees.is_correct("1250", "1250.25")
        ('1250.25', True)
    """

    name: str = "custom"
    labels: tuple[str, ...] = _USUAL_LABELS
    metric: str | Callable[..., Any] = "macro_f1"
    dialect: Literal["policy", "logic"] = "policy"
    truth: dict[str, str] = field(default_factory=dict)
    translations: tuple[str, ...] = ()
    answers: Literal["label", "span", "number", "date"] = "label"
    tolerance: float | str = 0
    unit: str = ""

    def __post_init__(self) -> None:
        if self.dialect not in ("policy", "logic"):
            raise InputError(f"The dialect must be policy or logic, not {self.dialect!r}.")
        if self.answers not in _USUAL_METRICS:
            raise InputError(f"A task's answers are label, span, number or date, not {self.answers!r}.")
        if isinstance(self.labels, str) or not all(isinstance(label, str) and label for label in self.labels):
            raise InputError(f"A task's labels must be a sequence of strings, not {self.labels!r}.")
        if read_tolerance(self.tolerance, dates=self.answers == "date")[0] and not self.has_values:
            raise InputError("A tolerance applies only to answers that are numbers or dates. Leave it out.")
        labels = () if self.answers != "label" and self.labels is _USUAL_LABELS else self.labels
        if labels and self.has_values:
            raise InputError(f"A task whose answers are {self.answers}s has no labels. Leave them out.")
        answers = self.answers if self.has_values else "label" if labels else "span"
        truth = self.truth
        if not (truth or self.has_values) and set(labels) - {"unknown"} in (set(), {"yes", "no"}):
            truth = {"true": "yes", "false": "no"} | ({"unknown": "unknown"} if "unknown" in labels else {})
        metric = _USUAL_METRICS[answers] if self.metric == "macro_f1" else self.metric
        # The class is frozen only for its users.
        vars(self).update(labels=labels, answers=answers, truth=truth, metric=metric)

    @property
    def has_values(self) -> bool:
        """Whether the answers are numbers or dates."""
        return self.answers in ("number", "date")

    @property
    def metric_name(self) -> str:
        """The key of the task's own metric in `tallies`."""
        if isinstance(self.metric, str):
            return self.metric
        return getattr(self.metric, "__name__", type(self.metric).__name__).replace("<lambda>", "score")

    def normalise(self, raw: object) -> AnswerValue | None:
        """Any module's output as an answer of this task, or None if it is not one.

        A label is spelled as in `labels`, spans are a tuple, a number is a string such as "1250.5", and a
        date is a string such as "2024-03-05".
        """
        if raw is None:
            return None
        if self.answers == "span":
            return as_spans(raw)
        raw = raw[0] if isinstance(raw, list | tuple) and len(raw) == 1 else raw
        raw = raw.value if isinstance(raw, Enum) else raw
        if self.answers == "label":
            return as_label(str(raw), self.labels, self.truth)
        if self.answers == "date":
            return (day := read_date(raw)) and day.isoformat()
        written = read_quantity(raw) if isinstance(raw, str) else None
        number = None if written and units_differ(written.unit, self.unit) else read_number(raw)
        return None if number is None else write_number(number)

    def is_correct(self, gold: AnswerValue | None, answer: AnswerValue | None) -> bool:
        """Whether `answer` is right. A metric that is a function plays no part in this."""
        from ..metrics import is_correct

        if not self.has_values:
            return gold is not None and answer is not None and is_correct(gold, answer)
        amount, is_share = read_tolerance(self.tolerance, dates=self.answers == "date")
        wanted, given = map(_day_number if self.answers == "date" else read_number, (gold, answer))
        if wanted is None or given is None:
            return False
        return abs(given - wanted) <= (abs(wanted) * amount / 100 if is_share else amount)

    def tallies(self, problems: Sequence[Problem], predictions: Sequence[Any]) -> "dict[str, Tally]":
        """The counts behind every metric that suits the task, by the metric's name.

        Args:
            problems: Problems with gold answers.
            predictions: One for each problem, whose `answer` is as `normalise` gives it.
        """
        from ..metrics.follow_ups import follow_up_tallies
        from ..metrics.scores import check_rows, mean_tally, metric_names, tally

        gold: list[Any] = [problem.answer for problem in problems]
        answers = [prediction.answer for prediction in predictions]
        if self.has_values:
            check_rows(gold, answers)
            if unread := [wanted for wanted in gold if self.normalise(wanted) is None]:
                raise InputError(f"The gold answer {unread[0]!r} is not a {self.answers}. Correct it.")
            judges = {"accuracy": self} | ({"em": replace(self, tolerance=0)} if self.tolerance else {})
            scores = {name: map(judge.is_correct, gold, answers) for name, judge in judges.items()}
            tallies = {name: mean_tally(dict(enumerate(each))) for name, each in scores.items()}
        else:
            tallies = {name: tally(gold, answers, self.labels, name) for name in metric_names(self.labels)}
        if any(problem.follow_up for problem in problems):
            asked = [_as_conversation(self, problem) or "" for problem in problems]
            tallies |= follow_up_tallies(asked, [_as_conversation(self, made) for made in predictions])
        if callable(self.metric):
            own = [_function_score(self, *row) for row in zip(problems, predictions, strict=True)]
            tallies[self.metric_name] = mean_tally(dict(enumerate(own)))
        if self.metric_name not in tallies:
            raise InputError(
                f"This task has no metric {self.metric_name!r}. Use one of: {', '.join(tallies)}. "
                "If it is a function of yours, give it again as Task(metric=...): files hold only its name."
            )
        return tallies

    def answer_class(self, gold: AnswerValue | None) -> str:
        """The group that a gold answer falls in when samples are balanced. All numbers or dates are one."""
        return self.answers if self.has_values and gold is not None else answer_class(gold)

    def describe(self) -> dict[str, Any]:
        """The task as JSON can hold it. Of a metric that is a function, only the name is kept."""
        unused = () if self.has_values else ("answers", "tolerance", "unit")
        described = {each.name: getattr(self, each.name) for each in fields(self) if each.name not in unused}
        described |= {"labels": list(self.labels), "translations": list(self.translations)}
        return described | {"metric": self.metric_name, "truth": dict(self.truth)}

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> Self:
        """The task that `describe` described."""
        if unknown := description.keys() - {each.name for each in fields(cls)}:
            raise InputError(f"A task has no {min(unknown)!r}. If a newer code-prompting saved it, upgrade.")
        tuples = {name: tuple(value) for name, value in description.items() if isinstance(value, list)}
        return cls(**{**description, **tuples})


@dataclass(frozen=True, kw_only=True)
class TaskData:
    """A task with its problems, by the split that the source gives them: train, dev, test, or all.

    `skipped` counts the rows left out, by reason. `aliases` maps the source's own spellings of a label
    to the task's. `warnings` are things the user should know before any model is called. `private` says
    that not everyone may read one of its files.
    """

    task: Task
    parts: dict[str, list[Problem]]
    skipped: dict[str, int] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    private: bool = False


def _day_number(value: object) -> int | None:
    return (day := read_date(value)) and day.toordinal()


def _as_conversation(task: Task, row: Any) -> str | None:
    """A problem's or a prediction's answer as ShARC writes it: yes, no, or else its `follow_up`."""
    decisions = {task.truth.get("true"): "yes", task.truth.get("false"): "no", None: None}
    return decisions.get(row.answer, getattr(row, "follow_up", None) or "")


def _function_score(task: Task, problem: Problem, prediction: Any) -> float:
    """An unreadable reply scores 0 without a call, so the user's function never meets None."""
    import dspy  # Slow to import, and only a metric that is a function needs it.

    if prediction.answer is None or not callable(task.metric):
        return 0.0
    parts = {each.name: getattr(problem, each.name) for each in fields(Problem)}
    further = dict(getattr(problem, "further", {}))  # The other fields of a user's own example.
    result = task.metric(dspy.Example(parts | further).with_inputs(*problem.inputs()), prediction)
    given = getattr(result, "score", result)
    with suppress(TypeError, ValueError):
        if 0 <= (score := float(given)) <= 1:
            return score
    raise InputError(f"The metric {task.metric_name} gave {given!r}, not a bool or a score from 0 to 1.")
