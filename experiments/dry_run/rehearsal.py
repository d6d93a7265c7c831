"""Run a job while a stand-in answers for every model, and add up the calls."""

import string
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextvars import ContextVar, copy_context
from functools import lru_cache, partial
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

import dspy
from dspy.utils.callback import BaseCallback

from ...models import Model, Price, known_price
from ...models.batches import current_item
from ...models.calls import TOKENS_AROUND_MESSAGE, TOKENS_AROUND_PROMPT, ModelCall, Reply
from ...models.model import answering_with
from ...optimize import DemoSearch
from ...optimize.evaluation import Answerer, Job, answering_through, is_scored
from ...optimize.pool import ATTEMPTS_PER_TRACE
from ...programs import PolicyProgram
from ...programs.modules import copy_of, translates
from ...programs.stage import messages_of
from ...results import Cost
from ...support import InputError, report_progress, watching_progress
from ...tasks import Problem, Task
from .replies import FILLER_TOKEN, USUAL_BYTES_PER_TOKEN, Scene, made_up_answer, write_reply

# Problems about a document of so many characters differ too little in cost to be worth rehearsing each.
_LONG_DOCUMENT = 4000
_USUAL_TOKENS_AROUND_MESSAGE = 4
_FEWEST_LETTERS_PER_TOKEN = 3
_LETTERS_AND_SPACE = f"{string.ascii_letters} ".encode()


class _Charge(NamedTuple):
    """One call's tokens. Its `opening` is every message but the last: the instructions and demonstrations."""

    stage: Hashable
    opening: Hashable
    opening_tokens: float
    input_tokens: float
    reply_tokens: float
    price: Price | None
    times: int = 1


# The charge for each request. One that the cache answered has None.
_Book = dict[Hashable, _Charge | None]

_book: ContextVar[_Book] = ContextVar("book")
_scene = ContextVar("scene", default=Scene())  # noqa: B039


def rehearse(job: Callable[[], object], *, worst: bool = False, uses_cache: bool = True) -> Cost:
    """The cost of the calls that `job` makes, in the usual case or the `worst`."""
    rehearsal, outside = _Rehearsal(worst, uses_cache), copy_context()
    own_settings = {
        "lm": with_our_models(dspy.settings.lm),
        "disable_history": True,
        "callbacks": [*dspy.settings.callbacks, rehearsal],
    }

    def report(activity: str, done: int, total: int) -> None:
        figure = "at most" if worst else "expected"
        outside.copy().run(report_progress, f"Dry run, {figure}: {activity}", done, total)

    try:
        with (
            dspy.context(**own_settings),
            answering_with(rehearsal.reply),
            answering_through(rehearsal),
            watching_progress(report),
        ):
            job()
    except _WouldBeSent as stop:
        raise InputError(
            f"A dry run cannot stand in for {stop}, which the program calls by itself. Make it a "
            "code_prompting.Model, or set it as a predictor's `lm`."
        ) from None
    charges = filter(None, rehearsal.book.values())
    return _total(list(_with_openings(charges, max if worst else fmean)))


def with_our_models(value: Any) -> Any:
    """A copy of a job's argument in which each `dspy.LM` is a `Model`, since only those take a stand-in."""
    if isinstance(value, dspy.BaseLM) and not isinstance(value, Model):
        sampling = {
            name: value.kwargs[name] for name in ("temperature", "max_tokens") if value.kwargs.get(name)
        }
        return Model("vllm/stand-in", price=known_price(value.model)).copy(**sampling)
    if isinstance(value, dspy.Module):
        value = value.deepcopy()
        predictors: Any = value.named_sub_modules(dspy.Predict)
        for _, predictor in predictors:
            predictor.lm = with_our_models(predictor.lm)
    elif type(value) is dict:
        value = {name: with_our_models(item) for name, item in value.items()}
    elif type(value) is list:
        value = list(map(with_our_models, value))
    elif type(value) is tuple:
        value = tuple(map(with_our_models, value))
    return value


class _Rehearsal(Answerer, BaseCallback):
    """Answers for the models, charges for each call, and allows for what other replies would have led to.

    The programs and the search run as they always do. At worst every answer is right, so that they have the
    most demonstrations, and the calls that wrong answers would have caused are added here.
    """

    def __init__(self, worst: bool, uses_cache: bool) -> None:
        self.book: _Book = {}
        self._worst, self._uses_cache = worst, uses_cache
        self._count = _most_tokens if worst else _usual_tokens
        self._samples: dict[str, tuple[Problem, Problem]] = {}
        self._translations: dict[Hashable, tuple[Any, _Book]] = {}
        self._translating: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._searches: dict[str, tuple[DemoSearch, Any]] = {}
        self._policy_calls: dict[str, tuple[PolicyProgram, str]] = {}

    def __deepcopy__(self, _: Any) -> "_Rehearsal":
        """Copies of a program that is being rehearsed are charged to the same book."""
        return self

    def reply(self, model: Model, call: ModelCall, cached: Reply | None) -> Reply:
        """Answers from the cache where it can. Otherwise it makes a reply up, and charges for the call."""
        book, scene = _book.get(self.book), _scene.get()
        # Other servers hold a reply to its schema without showing that to the model.
        pays_for_schema = self._worst or model.model.startswith(("openai/", "azure/"))
        *opening, shown = call.texts if pays_for_schema else [m["content"] for m in call.messages]
        # The cache would answer a repeated request, unless it asks for a fresh sample.
        is_sample = call.options.get("temperature") and "seed" not in call.options
        request = (str(model.describe()), *opening, shown, call.max_tokens, str(call.options))
        key = object() if is_sample else hash(request)
        if cached and self._uses_cache:
            book[key] = None
            return cached
        text = write_reply(call, scene, worst=self._worst)
        caller: Any = (dspy.settings.caller_modules or [None])[-1]
        fields = tuple(caller.signature.fields) if hasattr(caller, "signature") else ()
        charge = _Charge(
            stage=(model.model, call.messages[0]["content"], fields, len(call.messages) > 2),
            opening=hash(tuple(opening)),
            opening_tokens=sum(map(self._count, opening)),
            input_tokens=self._count(shown),
            reply_tokens=min(call.max_tokens, len(text.encode()) / USUAL_BYTES_PER_TOKEN + 1),
            price=model.batch_price if model.batch and current_item() else model.price,
        )
        if self._worst:
            charge = charge._replace(
                input_tokens=charge.input_tokens + TOKENS_AROUND_PROMPT,
                reply_tokens=model.most_reply_tokens(call.max_tokens),
            )
        book[key] = charge
        return Reply(text, "stop", int(charge.opening_tokens + charge.input_tokens), int(charge.reply_tokens))

    def one(
        self, module: dspy.Module, problem: Problem, task: Task, calls_only_ours: bool
    ) -> dspy.Prediction:
        return _with(_scene, Scene(problem, task), super().one, module, problem, task, calls_only_ours)

    def attempt(self, copy: dspy.Module, problem: Problem, task: Task) -> dspy.Prediction:
        """At worst, a demonstration takes every attempt and then a hint. What problems share is paid once."""
        book: _Book = {}
        made = _with(_book, book, super().attempt, self._remembering(copy), problem, task)
        for key, charge in book.items():
            may_recur = self._worst and key not in self.book
            self.book[key] = charge._replace(times=ATTEMPTS_PER_TRACE + 1) if charge and may_recur else charge
        return made

    def together(
        self, jobs: Sequence[Job], task: Task, activity: str, *, batch: bool = False
    ) -> list[list[dspy.Prediction]]:
        # At worst, a search is charged when it ends, for the most that it could have asked.
        book = {} if self._worst and self._searches else _book.get(self.book)
        return [_with(_book, book, self._answers, *job, task, activity, batch) for job in jobs]

    def _answers(
        self, module: dspy.Module, problems: Sequence[Problem], task: Task, activity: str, batch: bool
    ) -> list[dspy.Prediction]:
        module = self._remembering(copy_of(module))

        def rehearsed(some: Sequence[Problem]) -> list[dspy.Prediction]:
            (made,) = Answerer.together(self, [(module, some)], task, activity, batch=batch)
            # With `gaps`, a run would take long to measure the quality of this made-up code.
            return [each.without(*{"gaps"} & {*each}) for each in made]

        by_document: dict[str, list[Problem]] = defaultdict(list)
        for problem in problems:
            by_document[problem.document].append(problem)
        made: dict[int, dspy.Prediction] = {}
        for document, group in by_document.items():
            if len(document) >= _LONG_DOCUMENT and (typical := self._charge_by_sample(group, rehearsed)):
                luck = Random(len(_book.get()))
                for problem in group:
                    answer = made_up_answer(Scene(problem, task), luck, worst=self._worst)
                    made[id(problem)] = typical.copy(answer=task.normalise(answer))
        rest = [problem for problem in problems if id(problem) not in made]
        made |= dict(zip(map(id, rest), rehearsed(rest), strict=True))
        return [made[id(problem)] for problem in problems]

    def _remembering(self, copy: Any) -> Any:
        """Every problem asks for its document's translation again, and that is most of a rehearsal's work."""
        for stage in filter(translates, copy.predictors()):
            if not stage.config.get("temperature"):
                stage.forward = partial(self._translate_once, stage, _prompt_of(stage))
        for _, program in copy.named_sub_modules(PolicyProgram):
            if not program.options["pinned"]:
                program.draft_for = partial(self._draft_once, program, _prompt_of(program.translate))
        return copy

    def _translate_once(self, stage: Any, prompt: str, /, **inputs: Any) -> dspy.Prediction:
        own = [inputs.get(name) for name in (*stage.places.inputs, "config")]
        return self._once((prompt, repr(own)), partial(type(stage).forward, stage, **inputs))

    def _draft_once(self, program: Any, prompt: str, document: str, question: str = "") -> Any:
        key = (prompt, repr(program.options), document)
        return self._once(key, partial(type(program).draft_for, program, document, question))

    def _once(self, key: Hashable, work: Callable[[], Any]) -> Any:
        """Work that comes again is not done again, but its calls go into the book that is open now."""
        with self._translating[key]:
            if key not in self._translations:
                book: _Book = {}
                self._translations[key] = _with(_book, book, work), book
        made, book = self._translations[key]
        _book.get().update(book)
        return made

    def _charge_by_sample(
        self, group: list[Problem], rehearsed: Callable[[Sequence[Problem]], list[dspy.Prediction]]
    ) -> dspy.Prediction | None:
        """Charge each problem about one document as a typical one, and give that one's prediction.

        Calls that a second problem makes too are charged once. The same two serve every program, so that
        what programs share is seen to be shared. Gives None if they cannot stand for the rest.
        """
        by_size, document = sorted(group, key=_case_size), group[0].document
        typical, known = by_size[-1 if self._worst else len(group) // 2], self._samples.get(document)
        if not known or (self._worst and _case_size(typical) > _case_size(known[0])):
            others = [problem for problem in by_size if problem.scenario != typical.scenario]
            if len(others) < 2:
                return None
            self._samples[document] = typical, others[0]
        books: tuple[_Book, _Book] = ({}, {})
        pairs = zip(books, self._samples[document], strict=True)
        (made,), _ = (_with(_book, book, rehearsed, [problem]) for book, problem in pairs)
        own = {key: charge for key, charge in books[0].items() if key not in books[1]}
        if not (all(own.values()) and is_scored(made)):
            return None  # The cache has some of these problems, so each must be looked up.
        _book.get().update({key: charge for key, charge in books[0].items() if key not in own})
        _book.get().update({(key, *p.inputs().values()): own[key] for key in own for p in group})
        return made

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
                book: _Book = {}
                _with(_book, book, self._answers, longest, problems, task, "the longest candidate", False)
                for key, charge in book.items():
                    self.book.setdefault((call_id, key), charge and charge._replace(times=candidates))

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
            answer = made_up_answer(_scene.get(), Random(outputs.reply), worst=False)
            outputs["answer"], outputs["status"] = answer, "ok"

    def on_lm_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
        """Stops the rehearsal before a model that takes no stand-in is really called."""
        if not isinstance(instance, Model):
            raise _WouldBeSent(instance.model)


class _WouldBeSent(BaseException):
    """Not an `Exception`, because DSPy ignores those that a callback raises."""


def _with(variable: ContextVar[Any], value: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` while `variable` has `value`."""
    context = copy_context()
    context.run(variable.set, value)
    return context.run(function, *arguments)


def _prompt_of(stage: Any) -> str:
    return repr((stage.model().model, stage.config, messages_of(stage)))


def _case_size(problem: Problem) -> int:
    return len(problem.scenario) + len(problem.history) + len(problem.question)


def _with_openings(charges: Iterable[_Charge], typical: Callable[[Any], float]) -> Iterator[_Charge]:
    """Charge each call for its stage's `typical` opening, since luck decides a rehearsed search's winner."""
    by_stage: dict[Hashable, list[_Charge]] = defaultdict(list)
    for charge in charges:
        by_stage[charge.stage].append(charge)
    for calls in by_stage.values():
        tokens = typical({charge.opening: charge.opening_tokens for charge in calls}.values())
        yield from (charge._replace(opening_tokens=tokens) for charge in calls)


def _total(charges: Sequence[_Charge]) -> Cost:
    sent = [each.times * (each.opening_tokens + each.input_tokens) for each in charges]
    replied = [each.times * each.reply_tokens for each in charges]
    usd = [each.price.of(*pair) for each, *pair in zip(charges, sent, replied, strict=True) if each.price]
    return Cost(
        calls=sum(each.times for each in charges),
        prompt_tokens=sum(sent),
        completion_tokens=sum(replied),
        usd=sum(usd) if len(usd) == len(charges) else None,
    )


def _usual_tokens(message: str) -> float:
    return len(message.encode()) / USUAL_BYTES_PER_TOKEN + _USUAL_TOKENS_AROUND_MESSAGE


@lru_cache(1024)
def _most_tokens(message: str) -> float:
    """Digits, signs and other scripts can take a token for each byte. Words do not."""
    rest = message.replace(FILLER_TOKEN, "").encode()
    others = len(rest.translate(None, _LETTERS_AND_SPACE))
    words = (len(rest) - others) / _FEWEST_LETTERS_PER_TOKEN
    return message.count(FILLER_TOKEN) + words + others + TOKENS_AROUND_MESSAGE
