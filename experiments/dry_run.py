"""Dry runs: rehearse the real job while a stand-in answers for its models, and add up what it would send."""

import inspect
import math
import string
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeVar

import dspy
from dspy.utils.callback import BaseCallback

from ..models import Model, Price, known_price
from ..models.calls import TOKENS_AROUND_MESSAGE, TOKENS_AROUND_PROMPT, ModelCall, Reply
from ..models.model import answering_with
from ..optimize import DemoSearch, evaluate
from ..optimize.evaluation import Answerer, Job, is_scored
from ..optimize.examples import size_of
from ..optimize.pool import ATTEMPTS_PER_TRACE
from ..programs import PolicyProgram
from ..programs.modules import copy_of, instances_in
from ..programs.policy import expect_problems
from ..programs.stage import messages_of
from ..results import Cost
from ..support import InputError
from ..support.work import prefixing_progress
from ..tasks import Problem, Task
from .ablations import ablate
from .comparing import compare, compile_program
from .curves import curve
from .planning import Settings
from .probing import probe
from .reproducing import reproduce
from .stand_in import FILLER_TOKEN, USUAL_BYTES_PER_TOKEN, Scene, StandIn

Item = TypeVar("Item")

_MOST_ITEMS_REHEARSED = 500
# Problems about a document of so many characters differ too little in cost to be worth rehearsing each.
_LONG_DOCUMENT = 4000
_USUAL_TOKENS_AROUND_MESSAGE, _FEWEST_LETTERS_PER_TOKEN = 4, 3
_COUNTS = ("calls", "prompt_tokens", "completion_tokens")


@dataclass(frozen=True)
class Estimate:
    """What a job will cost beyond the replies that are cached. Estimates can be added and multiplied.

    Attributes:
        expected: The cost if replies are of the usual length.
        at_most: The cost if every reply runs to its cap, and the search tries its longest prompts.
    """

    expected: Cost = field(default_factory=Cost)
    at_most: Cost = field(default_factory=Cost)

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.expected + other.expected, self.at_most + other.at_most)

    def __mul__(self, times: float) -> "Estimate":
        return Estimate(self.expected * times, self.at_most * times)

    def describe(self) -> dict[str, dict[str, float | None]]:
        """Both figures as plain values, with whole calls and tokens."""
        return {
            figure: {name: math.ceil(getattr(cost, name)) for name in _COUNTS} | {"usd": cost.usd}
            for figure, cost in vars(self).items()
        }


def estimate(job: Callable[..., Any], *given: Any, **named: Any) -> Estimate:
    """Find what `job(*given, **named)` would cost, without calling a model.

    The job really runs, twice, while a stand-in writes the replies that the cache lacks. Of many problems
    about one long document, two are put to each program. If it takes `settings`, its run folder is temporary.

    Args:
        job: `compare`, `evaluate_program` or any other function that calls models.
        given: The job's arguments.
        named: The job's keyword arguments.
    """

    def in_scratch_folder() -> None:
        call = inspect.signature(job).bind(*_with_our_models(given), **_with_our_models(named))
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            if "settings" in call.signature.parameters:
                settings = call.arguments.get("settings") or Settings()
                call.arguments["settings"] = replace(settings, out=scratch, keep_study=False)
            job(*call.args, **call.kwargs)

    expected = _Rehearsal(worst=False).cost_of(in_scratch_folder)
    at_most = _Rehearsal(worst=True).cost_of(in_scratch_folder) if expected.calls else expected
    return Estimate(expected, at_most)


estimate_compare = partial(estimate, compare)
estimate_compile = partial(estimate, compile_program)
estimate_ablate = partial(estimate, ablate)
estimate_curve = partial(estimate, curve)
estimate_probe = partial(estimate, probe)
estimate_reproduce = partial(estimate, reproduce)


def estimate_answers(program: dspy.Module, problems: Sequence[Problem]) -> Estimate:
    """Find what it would cost for a program, as it stands, to answer some problems.

    Args:
        program: Any DSPy module that `evaluate` takes.
        problems: They need no answers. Of more than 500, a sample is rehearsed and its cost scaled up.
    """
    program = _with_our_models(program)
    expect_problems(program, problems)
    return estimate_by_sample(partial(evaluate, program), problems, size_of)


def estimate_by_sample(
    work: Callable[[Sequence[Item]], object], items: Sequence[Item], size: Callable[[Item], int]
) -> Estimate:
    """What `work(items)` would cost. Of many items, a sample that spans their `size` is rehearsed."""
    if (step := math.ceil(len(items) / _MOST_ITEMS_REHEARSED)) <= 1:
        return estimate(lambda: work(items))
    by_size = sorted(items, key=size, reverse=True)
    typical, largest = by_size[step // 2 :: step], by_size[::step]
    expected = _Rehearsal(worst=False).cost_of(partial(work, typical))
    # For the bound, the largest of each `step` items stands for them all, and none is taken to be cached.
    at_most = _Rehearsal(worst=True, uses_cache=False).cost_of(partial(work, largest))
    return Estimate(expected * (len(items) / len(typical)), at_most * (len(items) / len(largest)))


class _RehearsedCall(NamedTuple):
    """One call's tokens. Its `opening` is every message but the last: the instructions and demonstrations."""

    stage: Hashable
    opening_tokens: float
    input_tokens: float
    reply_tokens: float
    price: Price | None
    times: int = 1


# The charge for each request. One that the cache answered has None.
_Book = dict[Hashable, _RehearsedCall | None]

_book: ContextVar[_Book] = ContextVar("book")
_scene = ContextVar("scene", default=Scene())  # noqa: B039


class _WouldBeSent(BaseException):
    """Not an `Exception`, because DSPy ignores those that a callback raises."""


class _Rehearsal(Answerer, BaseCallback):
    """Answers for the models, charges for each call, and allows for what other replies would have led to.

    The programs and the search run as they always do. At `worst` every answer is right, so that they have the
    most demonstrations, and the calls that wrong answers would have caused are added here.
    """

    def __init__(self, worst: bool, uses_cache: bool = True) -> None:
        self._worst, self._uses_cache, self._book = worst, uses_cache, _Book()
        self._drafts: dict[Hashable, tuple[Any, _Book]] = {}
        self._drafting = threading.Lock()
        self._searches: dict[str, tuple[DemoSearch, Any]] = {}
        self._policy_calls: dict[str, tuple[PolicyProgram, str]] = {}

    def __deepcopy__(self, _: Any) -> "_Rehearsal":
        """Copies of a program that is being rehearsed are charged to the same book."""
        return self

    def cost_of(self, job: Callable[[], object]) -> Cost:
        progress = prefixing_progress("Dry run, at most: " if self._worst else "Dry run, expected: ")
        settings = {"lm": _with_our_models(dspy.settings.lm), "callbacks": [*dspy.settings.callbacks, self]}
        settings |= {"code_prompting_answerer": self, "disable_history": True}
        try:
            with dspy.context(**settings), progress, answering_with(self._reply):
                job()
        except _WouldBeSent as stop:
            raise InputError(
                f"A dry run cannot stand in for {stop}, which the program calls by itself. Make it a "
                "code_prompting.Model, or set it as a predictor's `lm`."
            ) from None
        return _total(filter(None, self._book.values()), max if self._worst else fmean)

    def _reply(self, model: Model, call: ModelCall, cached: Reply | None) -> Reply:
        """Answers from the cache where it can. Otherwise it makes a reply up, and charges for the call."""
        # Other servers hold a reply to its schema without showing that to the model.
        pays_for_schema = self._worst or model.model.startswith(("openai/", "azure/"))
        *opening, shown = call.texts if pays_for_schema else [m["content"] for m in call.messages]
        # The cache would answer a repeated request, unless it asks for a fresh sample.
        is_sample = call.options.get("temperature") and "seed" not in call.options
        request = (str(model.describe()), *opening, shown, call.max_tokens, str(call.options))
        book, key = _book.get(self._book), object() if is_sample else hash(request)
        if cached and self._uses_cache:
            book[key] = None
            return cached
        signature = getattr((dspy.settings.caller_modules or [None])[-1], "signature", None)
        text = StandIn(call, _scene.get(), self._worst).reply(signature)
        if self._worst:
            count, reply_tokens = _most_tokens, model.most_reply_tokens(call.max_tokens)
        else:
            count, reply_tokens = _usual_tokens, min(call.max_tokens, len(text) / USUAL_BYTES_PER_TOKEN + 1)
        instruction, fields = call.messages[0]["content"], signature and signature.signature
        book[key] = charge = _RehearsedCall(
            stage=(model.model, instruction, fields, len(opening) > 1),
            opening_tokens=sum(map(count, opening)),
            input_tokens=count(shown) + (TOKENS_AROUND_PROMPT if self._worst else 0),
            reply_tokens=reply_tokens,
            price=model.batch_price if model.is_batching() else model.price,
        )
        return Reply(text, "stop", int(charge.opening_tokens + charge.input_tokens), int(charge.reply_tokens))

    def one(self, module: dspy.Module, problem: Problem, task: Task) -> dspy.Prediction:
        made = _with(_scene, Scene(problem, task), super().one, module, problem, task)
        # With `gaps`, a run would take long to measure the quality of this made-up code.
        return made.without("gaps") if "gaps" in made else made

    def attempt(self, copy: dspy.Module, problem: Problem, task: Task) -> dspy.Prediction:
        """At worst, a demonstration takes every attempt and then a hint. What problems share is paid once."""
        made, book = _recorded(super().attempt, self._remembering(copy), problem, task)
        for key, charge in book.items():
            may_recur = self._worst and key not in self._book
            self._book[key] = charge and charge._replace(times=ATTEMPTS_PER_TRACE + 1 if may_recur else 1)
        return made

    def together(
        self, jobs: Sequence[Job], task: Task, activity: str, *, batch: bool = False
    ) -> list[list[dspy.Prediction]]:
        # At worst, a search is charged when it ends, for the most that it could have asked.
        book = {} if self._worst and self._searches else _book.get(self._book)
        return [_with(_book, book, self._answers, *job, task, activity, batch) for job in jobs]

    def _answers(
        self, module: dspy.Module, problems: Sequence[Problem], task: Task, activity: str, batch: bool
    ) -> list[dspy.Prediction]:
        """Each problem about a long document is charged as a typical one, but for calls that they share."""
        module = self._remembering(copy_of(module))

        def rehearsed(*some: Problem) -> list[dspy.Prediction]:
            return Answerer.together(self, [(module, some)], task, activity, batch=batch)[0]

        made, luck, by_document = {}, Random(len(_book.get())), defaultdict(list)
        for problem in sorted(problems, key=size_of):
            by_document[problem.document].append(problem)
        for document, group in by_document.items():
            typical = group[-1 if self._worst else len(group) // 2]
            others = [problem for problem in group if problem.scenario != typical.scenario]
            if len(document) < _LONG_DOCUMENT or len(others) < 2:
                continue
            ((like,), book), (_, shared) = _recorded(rehearsed, typical), _recorded(rehearsed, others[0])
            # If the cache has some of these problems, each must be looked up.
            if is_scored(like) and all(book[key] for key in book.keys() - shared.keys()):
                for problem in group:
                    own = tuple(problem.inputs().values())
                    _book.get().update({key if key in shared else (key, own): book[key] for key in book})
                    answer = Scene(problem, task).made_up_answer(luck, self._worst)
                    made[id(problem)] = like.copy(answer=task.normalise(answer))
        rest = [problem for problem in problems if id(problem) not in made]
        made |= dict(zip(map(id, rest), rehearsed(*rest), strict=True))
        return [made[id(problem)] for problem in problems]

    def _remembering(self, copy: Any) -> Any:
        """Every problem asks for its document's policy again, and that is much of a rehearsal's work."""
        for program in instances_in(copy, PolicyProgram):
            if not program.options["pinned"]:
                stage = program.translate
                prompt = repr((getattr(stage.model(), "model", None), stage.config, messages_of(stage)))
                program.draft_for = partial(self._draft_once, program, prompt)
        return copy

    def _draft_once(self, program: PolicyProgram, prompt: str, document: str, question: str = "") -> Any:
        """A policy is not written again, but its calls go into the book that is open now."""
        key = (prompt, repr(program.options), document)
        with self._drafting:
            if key not in self._drafts:
                self._drafts[key] = _recorded(type(program).draft_for, program, document, question)
        draft, book = self._drafts[key]
        _book.get().update(book)
        return draft

    def on_compile_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
        """A search keeps its made-up trials in memory, and leaves the user's study as it is."""
        if isinstance(instance, DemoSearch):
            self._searches[call_id], instance.storage = (instance, instance.storage), None

    def on_compile_end(self, call_id: str, outputs: Any, exception: BaseException | None = None) -> None:
        """At worst, every candidate has the longest prompts, and shares no call with another."""
        if call_id not in self._searches:
            return
        search, search.storage = self._searches.pop(call_id)
        if self._worst and not exception:
            longest, task, rounds = search.most_work()
            for problems, candidates in rounds:
                _, book = _recorded(self._answers, longest, problems, task, "the longest candidate", False)
                for key, charge in book.items():
                    self._book.setdefault((call_id, key), charge and charge._replace(times=candidates))

    def on_module_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
        if isinstance(instance, dspy.Predict):
            _scene.set(_scene.get()._replace(inputs=inputs["kwargs"]))
        elif isinstance(instance, PolicyProgram):
            self._policy_calls[call_id] = instance, inputs["kwargs"].get("scenario", "")

    def on_module_end(self, call_id: str, outputs: Any, exception: BaseException | None = None) -> None:
        """A made-up reading is right as often as a real one. At worst, a policy leaves it to the model."""
        program, scenario = self._policy_calls.pop(call_id, (None, ""))
        if not (program and outputs) or outputs.get("decided_by") == "model":
            return
        if self._worst:
            for name, value in program.answer(code=f"{outputs.code}\n{scenario}\n{scenario}").items():
                outputs[name] = value
        elif FILLER_TOKEN in outputs.reply:
            outputs["answer"] = _scene.get().made_up_answer(Random(outputs.reply), worst=False)
            outputs["status"] = "ok"

    def on_lm_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
        """Stops the rehearsal before a model that takes no stand-in is really called."""
        if not isinstance(instance, Model):
            raise _WouldBeSent(instance.model)


def _with_our_models(value: Any) -> Any:
    """A copy of a job's argument in which each `dspy.LM` is a `Model`, since only those take a stand-in."""
    if isinstance(value, dspy.BaseLM) and not isinstance(value, Model):
        sampling = {key: value.kwargs[key] for key in ("temperature", "max_tokens") if value.kwargs.get(key)}
        return Model("vllm/stand-in", price=known_price(value.model)).copy(**sampling)
    if isinstance(value, dspy.Module):
        for predictor in instances_in(value := value.deepcopy()):
            predictor.lm = _with_our_models(predictor.lm)
        return value
    if type(value) is dict:
        return {name: _with_our_models(item) for name, item in value.items()}
    if type(value) is list or type(value) is tuple:
        return type(value)(map(_with_our_models, value))
    return value


def _with(variable: ContextVar[Any], value: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` while `variable` has `value`."""
    context = copy_context()
    context.run(variable.set, value)
    return context.run(function, *arguments)


def _recorded(function: Callable[..., Any], *arguments: Any) -> tuple[Any, _Book]:
    """What `function` gives, and its calls, which go in a book of their own."""
    return _with(_book, book := {}, function, *arguments), book


def _total(charges: Iterable[_RehearsedCall], typical: Callable[[Any], float]) -> Cost:
    """Each call is charged for its stage's `typical` opening, since luck picks a rehearsal's winner."""
    by_stage, total = defaultdict(list), Cost()
    for charge in charges:
        by_stage[charge.stage, charge.price].append(charge)
    for (_, price), calls in by_stage.items():
        opening = typical({call.opening_tokens for call in calls})
        sent = sum(call.times * (opening + call.input_tokens) for call in calls)
        replied = sum(call.times * call.reply_tokens for call in calls)
        usd, count = price and price.of(sent, replied), sum(call.times for call in calls)
        total += Cost(calls=count, prompt_tokens=sent, completion_tokens=replied, usd=usd)
    return total


def _usual_tokens(message: str) -> float:
    return len(message.encode()) / USUAL_BYTES_PER_TOKEN + _USUAL_TOKENS_AROUND_MESSAGE


@lru_cache(1024)
def _most_tokens(message: str) -> float:
    """Digits, signs and other scripts can take a token for each byte. Words do not."""
    rest = message.replace(FILLER_TOKEN, "").encode()
    others = len(rest.translate(None, f"{string.ascii_letters} ".encode()))
    words = (len(rest) - others) / _FEWEST_LETTERS_PER_TOKEN
    return message.count(FILLER_TOKEN) + words + others + TOKENS_AROUND_MESSAGE
