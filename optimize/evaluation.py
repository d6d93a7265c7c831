"""Call a module on problems, and score what it answers."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import dspy
from dspy import lm15
from dspy.utils.callback import BaseCallback
from dspy.utils.exceptions import AdapterParseError, is_retryable_lm_error

from ..models import CallFailed, Model
from ..models.model import numbering_samples
from ..programs.loading import PROGRAMS
from ..programs.modules import name_of, translates
from ..support import InputError
from ..tasks import Problem, Task
from .examples import as_problems, inputs_for, task_for
from .parallel import map_calls, map_in_batches, workers_for

# A module, and the problems that it is to answer.
Job = tuple[dspy.Module, Sequence[Problem]]


class Charge(NamedTuple):
    """What one call costs without the cache. Equal charges are one request, which is paid for once.

    `usd` is None for a model with no known price.
    """

    request: Hashable
    is_translation: bool
    prompt_tokens: int
    completion_tokens: int
    usd: float | None


class _Meter(BaseCallback):
    """Collects the `charges` of the calls that it is told of, by a `Model` or as a DSPy callback."""

    def __init__(self) -> None:
        self.charges: list[Charge] = []
        self._open: dict[str, tuple[Any, Any]] = {}

    def listening_to(self, module: dspy.Module) -> dict[str, Any]:
        """The DSPy settings for that. A callback hears any model, but takes a sixth more processor time."""
        models = (predictor.lm or dspy.settings.lm for predictor in module.predictors())
        if type(module) in PROGRAMS.values() and all(isinstance(model, Model) for model in models):
            return {"on_model_call": self.note}
        return {"callbacks": [*dspy.settings.callbacks, self]}

    def note(self, model: Any, request: Any, response: Any) -> None:
        if not isinstance(response, lm15.Response):
            return
        identity: Hashable = response.id
        if not isinstance(model, Model):  # Each of its samples is paid for.
            sample = len(self.charges) if request.config.temperature else None
            identity = hash(str((request.system, request.messages, sample)))
        caller: Any = (dspy.settings.caller_modules or [None])[-1]
        tokens = response.usage.input_tokens or 0, response.usage.output_tokens or 0
        price = getattr(model, "price", None)
        self.charges.append(Charge(identity, translates(caller), *tokens, price and price.of(*tokens)))

    def on_lm_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
        self._open[call_id] = instance, inputs.get("prompt")

    def on_lm_end(self, call_id: str, outputs: Any, exception: BaseException | None = None) -> None:
        self.note(*self._open.pop(call_id), outputs)


def cost_per_question(predictions: Sequence[dspy.Prediction]) -> dict[str, Any]:
    """What these answers cost without the cache. A translation that questions share is counted once."""
    charges = {charge for made in predictions for charge in made.charges}
    count = len(predictions) or 1
    prices = sorted(charge.usd for charge in charges if charge.usd is not None)
    totals = {
        "calls": len(charges),
        "prompt_tokens": sum(charge.prompt_tokens for charge in charges),
        "completion_tokens": sum(charge.completion_tokens for charge in charges),
        "translation_completion_tokens": sum(c.completion_tokens for c in charges if c.is_translation),
        "usd": sum(prices) if prices and len(prices) == len(charges) else None,
    }
    return {name: None if total is None else total / count for name, total in totals.items()}


@dataclass(frozen=True)
class Evaluation:
    """A prediction for each problem, in order.

    One with the status "failed" or "missing" has no reply. It says nothing of the program, and is not scored.
    """

    task: Task
    problems: Sequence[Problem]
    predictions: Sequence[dspy.Prediction]

    @property
    def metrics(self) -> dict[str, float]:
        """Every metric that suits the task, as a percentage."""
        answered = [pair for pair in zip(self.problems, self.predictions, strict=True) if is_scored(pair[1])]
        if not answered:
            reason = self.predictions[0].reason if self.predictions else "there are no problems"
            raise CallFailed(
                f"Nothing could be scored: {reason}. Check the server and --base-url, and run again."
            )
        tallies = self.task.tallies(*zip(*answered, strict=True))
        return {name: tally.score() for name, tally in tallies.items()}

    @property
    def score(self) -> float:
        """The task's own metric."""
        return self.metrics[self.task.metric_name]

    @property
    def status(self) -> dict[str, int]:
        """How many predictions have each status."""
        return dict(Counter(prediction.status for prediction in self.predictions))


def is_scored(prediction: dspy.Prediction) -> bool:
    return prediction.status not in ("failed", "missing")


def evaluate(
    program: dspy.Module,
    problems: Iterable[Problem | dspy.Example],
    *,
    task: Task | None = None,
    activity: str = "",
) -> Evaluation:
    """Call `program` on every problem, many at once.

    Args:
        program: Any DSPy module that gives an `answer`. It is passed those of `document`, `scenario`,
            `history` and `question` that it takes, and any other inputs that an example has.
        problems: `Problem`s or `dspy.Example`s.
        task: How answers are scored. By default it is the program's own, or has the problems' labels.
        activity: What the progress bar calls this work.

    Example:
        >>> problems = [Problem(document="Adults vote.", question="Do I vote?", answer="unknown")]
        >>> with dspy.context(lm=dspy.utils.DummyLM([{"answer": "unknown"}])):
        ...     evaluate(dspy.Predict("document, question -> answer"), problems).metrics["accuracy"]
        100.0
    """
    examples = list(problems)
    task = task_for(program, examples, task)
    rows = as_problems(examples, task)
    (predictions,) = answerer().together([(program, rows)], task, activity or name_of(program), batch=True)
    return Evaluation(task, rows, predictions)


class Answerer:
    """Puts problems to modules. A dry run has a subclass, which spares itself some of the work."""

    def together(
        self, jobs: Sequence[Job], task: Task, activity: str, *, batch: bool = False
    ) -> list[list[dspy.Prediction]]:
        """Each program's predictions for its problems, with no pause between programs.

        Requests that begin alike are made in a row, so that a server's prefix cache hits: a program's
        together, and within those a document's. With `batch`, a `Model` that is set to send batches does so.
        """
        asked = {
            (job, row): (module, problem)
            for job, (module, problems) in enumerate(jobs)
            for row, problem in sorted(enumerate(problems), key=lambda numbered: numbered[1].document)
        }
        run_all = partial(map_in_batches if batch else map_calls, concurrency=workers_for(jobs[0][0]))
        made = run_all(lambda pair: self.one(pair[0], pair[1], task), list(asked.values()), activity=activity)
        found = dict(zip(asked, map(as_prediction, made), strict=True))
        return [[found[job, row] for row in range(len(problems))] for job, (_, problems) in enumerate(jobs)]

    def one(self, module: dspy.Module, problem: Problem, task: Task) -> dspy.Prediction:
        """The outputs, with the `answer` in the task's form, and `status`, `cot`, `reply` and `charges`."""
        meter = _Meter()
        try:
            with dspy.context(**meter.listening_to(module)), numbering_samples():
                made: Any = module(**inputs_for(module, problem))
        except AdapterParseError as error:
            made = {"answer": None, "reply": error.lm_response}
        except dspy.ContextWindowExceededError as error:
            made = {"answer": None, "status": "overflow", "reason": error.message}
        except dspy.LMError as error:
            if is_retryable_lm_error(error):  # A `dspy.LM` has used up its retries.
                raise CallFailed(str(error)) from error
            raise
        return _in_usual_form(made, module, task).copy(charges=tuple(meter.charges))

    def attempt(self, copy: dspy.Module, problem: Problem, task: Task) -> dspy.Prediction:
        """One try at making a demonstration, by a copy of a module that serves for nothing else."""
        return self.one(copy, problem, task)


def answerer() -> Answerer:
    """A dry run sets its own, in DSPy's settings."""
    return dspy.settings.get("code_prompting_answerer") or Answerer()


def _in_usual_form(made: Any, module: dspy.Module, task: Task) -> dspy.Prediction:
    given = dict(made.items()) if isinstance(made, dspy.Example | Mapping) else {"answer": made}
    if "answer" not in given:
        raise InputError(
            f"{name_of(module)} gives {', '.join(given) or 'nothing'}, but no `answer`. "
            "Give one output that name."
        )
    answer, status = task.normalise(given["answer"]), given.get("status", "ok")
    usual = {
        "cot": str(given.get("reasoning") or given.get("plan") or ""),
        "reply": "" if given["answer"] is None else str(given["answer"]),
    }
    status = "unreadable" if answer is None and status == "ok" else status
    return dspy.Prediction(usual | given, answer=answer, status=status)


def as_prediction(outcome: dspy.Prediction | CallFailed) -> dspy.Prediction:
    if isinstance(outcome, CallFailed):
        return dspy.Prediction(
            answer=None, cot="", reply="", status="failed", reason=str(outcome), charges=()
        )
    return outcome
