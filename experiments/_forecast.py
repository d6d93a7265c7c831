"""What a program's calls will cost, worked out from its prompts without sending any."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from ..models import TOKENS_AROUND_MESSAGE, TOKENS_AROUND_PROMPT, Model
from ..optimize import ATTEMPTS_PER_TRACE, group_by_class
from ..programs import CodeProgram, Program, Stage, problem_parts, translate_problem, translation_cap
from ..tasks import Problem

_USUAL_BYTES_PER_TOKEN = 4
_USUAL_REASONING_TOKENS = 120
_LETTERS_AND_SPACES = re.compile("[A-Za-z ]+")


@dataclass(frozen=True)
class Cost:
    """`usd` is None if a price is unknown."""

    calls: float = 0
    prompt_tokens: float = 0
    completion_tokens: float = 0
    usd: float | None = 0.0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.calls + other.calls,
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            None if self.usd is None or other.usd is None else self.usd + other.usd,
        )

    def __mul__(self, times: float) -> "Cost":
        usd = None if self.usd is None else self.usd * times
        return Cost(self.calls * times, self.prompt_tokens * times, self.completion_tokens * times, usd)


class Request(NamedTuple):
    """The tokens of what one call shows, after the demonstrations, and of its reply."""

    shown: float
    reply: float


class _Sketch(NamedTuple):
    """A problem's translations, by stage and text, and the tokens that the answering stage is shown."""

    translations: dict[tuple[str, str], Request]
    shown: float


class Forecast:
    """The usual case, or the `worst`: every reply runs to its cap, and text splits into many tokens."""

    def __init__(self, program: Program, *, worst: bool) -> None:
        self._program, self._worst = program, worst
        self._sketches: dict[Problem, _Sketch] = {}
        self._prompts = {name: self._prompt(stage) for name, stage in program.stages().items()}
        turns = {name: stage.turns() for name, stage in program.stages().items()}
        # Replies are taken to be like those of the demonstrations.
        self._replies = [self._tokens(reply) for _, reply in turns.pop("answer")]
        self._growth = {
            name: fmean([len(reply) / len(shown) for shown, reply in pairs if shown] or [1])
            for name, pairs in turns.items()
        }

    def translating(self, problems: Iterable[Problem], translator: Program | None = None) -> Cost:
        """`translator` is the same program with other translation demonstrations."""
        stages = (translator or self._program).stages()
        distinct = {key: made for row in problems for key, made in self._sketch(row).translations.items()}
        total = Cost()
        for name in self._growth:
            requests = [request for (stage, _), request in distinct.items() if stage == name]
            total += self._calls(stages[name], self._prompt(stages[name]), requests)
        return total

    def answering(self, problems: Iterable[Problem], demonstrations: Sequence[Problem] = ()) -> Cost:
        """`demonstrations` are shown beside any that the program has."""
        prompt = self._prompts["answer"] + sum(map(self.demonstration_tokens, demonstrations))
        reply = self._answer_reply([self._tokens(row.rationale) for row in demonstrations if row.rationale])
        requests = [Request(self._sketch(row).shown, reply) for row in problems]
        return self._calls(self._program.answer, prompt, requests)

    def pool(self, train: Sequence[Problem], size: int) -> tuple[list[list[Problem]], list[Problem]]:
        """Each class's possible demonstrations, and the problems that bootstrapping runs to find them."""
        members, tried = [], []
        for rows in group_by_class(train).values():
            if not self._program.options["reasoning"]:
                possible = rows[:size]
            elif not (possible := [row for row in rows if row.rationale][:size]):
                possible = rows[: size * ATTEMPTS_PER_TRACE]
                # A class that yields no trace takes one more call, which is told the answer.
                tried += [*possible, possible[-1]] if self._worst else possible[: math.ceil(size * 1.5)]
            members.append(possible)
        return members, tried

    def demonstration_tokens(self, problem: Problem) -> float:
        reasoning = self._tokens(problem.rationale) if problem.rationale else self._answer_reply([])
        answer = self._tokens(f"\nAnswer: {problem.answer}")
        return self._sketch(problem).shown + reasoning + answer + 2 * TOKENS_AROUND_MESSAGE

    def _answer_reply(self, examples: list[float]) -> float:
        cap = self._program.answer.config["max_tokens"]
        if self._worst:
            return cap
        usual = _USUAL_REASONING_TOKENS if self._program.options["reasoning"] else TOKENS_AROUND_MESSAGE
        return min(cap, fmean(examples or self._replies or [usual]))

    def _sketch(self, problem: Problem) -> _Sketch:
        if problem not in self._sketches:
            self._sketches[problem] = (
                self._sketch_translation(problem)
                if isinstance(self._program, CodeProgram)
                else _Sketch({}, self._tokens(self._program.show(**problem.inputs()).text))
            )
        return self._sketches[problem]

    def _sketch_translation(self, problem: Problem) -> _Sketch:
        """Take the program's own steps with empty replies, and add what the real ones will hold."""
        options = self._program.options
        requests: list[tuple[tuple[str, str], Request]] = []

        def note(stage: str, text: str, cap: int) -> tuple[str, str]:
            # A case is shown the names in its document's code, which take less room than that code.
            names = sum(request.reply for _, request in requests) if stage == "translate" else 0
            if self._worst:
                longest = text + " " * int(names * _USUAL_BYTES_PER_TOKEN)
                cap = max(translation_cap(longest, options["style"]), options["max_tokens"] or 0)
                request = Request(self._tokens(text) + names, cap)
            else:
                shown = self._tokens(text) + names / 2
                request = Request(shown, min(cap, shown * self._growth[stage]))
            requests.append(((stage, text + problem.document if names else text), request))
            return "", "ok"

        parts = problem_parts(**problem.inputs())
        comments = translate_problem(parts, problem.document, options["style"], options["by_document"], note)
        return _Sketch(dict(requests), self._tokens(comments.code) + sum(r.reply for _, r in requests))

    def _calls(self, stage: Stage, prompt: float, requests: Sequence[Request]) -> Cost:
        if not requests:
            return Cost()
        model = stage.model()
        hidden = model.most_reasoning_tokens if self._worst and isinstance(model, Model) else 0
        sent = sum(prompt + request.shown for request in requests)
        received = sum(hidden + request.reply for request in requests)
        price = getattr(model, "price", None)
        return Cost(len(requests), sent, received, price.of(sent, received) if price else None)

    def _prompt(self, stage: Stage) -> float:
        texts = [stage.signature.instructions, *(text for turn in stage.turns() for text in turn)]
        template = TOKENS_AROUND_PROMPT if self._worst else 0
        return sum(map(self._tokens, texts)) + (len(texts) + 1) * TOKENS_AROUND_MESSAGE + template

    def _tokens(self, text: str) -> float:
        size = len(text.encode())
        if not self._worst:
            return size / _USUAL_BYTES_PER_TOKEN
        # Digits, signs and other scripts can take a token a byte. Words do not.
        others = len(_LETTERS_AND_SPACES.sub("", text).encode())
        return others + (size - others) / 3
