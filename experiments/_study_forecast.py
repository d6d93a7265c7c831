"""What the calls that only the paper's experiments make will cost."""

import math
from collections.abc import Sequence
from statistics import fmean

from ..models import TOKENS_AROUND_MESSAGE
from ..programs import (
    PROBE,
    PROBE_TOKENS,
    CodeProgram,
    KeyFacts,
    Program,
    Rewriter,
    case_sentences,
    problem_parts,
    translation_cap,
)
from ..tasks import Problem
from ._forecast import Cost, Forecast, Request
from .ablations import Ablation
from .studies.memory import RIGHT_REPLIES, Sampling

# A name of one token can become `function_123`, and an assignment a line of words.
_MOST_GROWTH = 4
_MOST_BYTES_PER_TOKEN = 8
# A line, or a fact, is a token and a separator at the least. A comment over its code is twice that.
_FEWEST_TOKENS_PER_LINE = 2
_USUAL_FACTS_PER_SENTENCE, _USUAL_STEPS, _USUAL_FACT_TOKENS = 1.5, 3, 12


class StudyForecast(Forecast):
    """A forecast for a program whose demonstrations come from a pool of `size` for each class of `train`."""

    def __init__(self, program: Program, train: Sequence[Problem], size: int, *, worst: bool) -> None:
        super().__init__(program, worst=worst)
        self._members, self._tried = self.pool(train, size)
        if worst:
            for rows in self._members:
                rows.sort(key=self.demonstration_tokens, reverse=True)

    def drawn(self, per_class: int) -> list[Problem]:
        """The shortest demonstrations, or at worst the dearest."""
        return [row for rows in self._members for row in rows[:per_class]]

    def preparing(self, per_class: int, problems: Sequence[Problem] = ()) -> Cost:
        """Filling the pool, and translating what is drawn from it along with `problems`."""
        drawn = [row for rows in self._members for row in rows] if self._worst else self.drawn(per_class)
        return self.answering(self._tried) + self.translating([*self._tried, *drawn, *problems])

    def ablating(self, ablation: Ablation, problems: Sequence[Problem]) -> Cost:
        demos = self.drawn(1)
        # The demonstration that is really drawn may have more sentences than the dearest one.
        changed = [*problems, *([row for rows in self._members for row in rows] if self._worst else demos)]
        rewrites = {row: self._rewrites(ablation, row) for row in changed}
        piece = max(request.reply for row in changed for request in self._sketch(row).translations.values())

        def shown(row: Problem) -> float:
            size = self._sketch(row).shown
            if self._worst and ablation.borrows_code:
                aligned = self._program.options["style"] == "aligned"
                size += piece * (len(_sentences(row)) if aligned else size / (2 * _FEWEST_TOKENS_PER_LINE))
            elif self._worst and ablation.uses_code:
                size *= _MOST_GROWTH
            elif not self._worst and ablation.rewriter:
                size = self._tokens("\n".join(row.inputs().values()))
            return size + sum(request.reply for request in rewrites[row])

        def as_demonstration(row: Problem) -> float:
            return self.demonstration_tokens(row) - self._sketch(row).shown + shown(row)

        columns = self._members if self._worst else [[row] for row in demos]
        prompt = self._prompts["answer"] + sum(max(map(as_demonstration, rows)) for rows in columns)
        reply = self._reply_after(demos)
        total = self._calls(self._program.answer, prompt, [Request(shown(row), reply) for row in problems])
        if ablation.rewriter:
            rewriter = ablation.rewriter(self._program.stages()["translate"].lm)
            total += self._rewriting(rewriter, [request for made in rewrites.values() for request in made])
        return total

    def probing(self, problems: Sequence[Problem], sampling: Sampling) -> Cost:
        demos, key_facts = self.drawn(1), KeyFacts(self._program)
        sentences = {row: case_sentences(row.scenario, row.history) for row in problems}
        is_code = isinstance(self._program, CodeProgram)
        is_split = key_facts.is_free_form and not is_code
        split = {s: self._rewrite_of(s) for found in sentences.values() for s in found if is_split}
        total = self._rewriting(key_facts.atomize, list(split.values()))
        # The tokens that hold a problem's facts. One fact may fill them, and be another's control.
        room = {
            row: sum(split[s].reply for s in sentences[row]) if is_split else self._sketch(row).shown
            for row in problems
        }
        statement = max(room.values()) if self._worst else _USUAL_FACT_TOKENS
        reasoning = self._reply_after(demos)
        if self._worst:
            steps = math.ceil(reasoning / _FEWEST_TOKENS_PER_LINE)
        else:
            written = [row.rationale for row in demos] + [reply for _, reply in self._program.answer.turns()]
            steps = fmean([len(text.splitlines()) for text in written if text] or [_USUAL_STEPS])
        prompt = self._prompts["answer"] + sum(map(self.demonstration_tokens, demos))
        prompt += reasoning + self._tokens(PROBE) + statement + 4 * TOKENS_AROUND_MESSAGE
        for row in problems:
            facts = len(sentences[row])
            if is_code or is_split:
                facts = (
                    room[row] / _FEWEST_TOKENS_PER_LINE if self._worst else facts * _USUAL_FACTS_PER_SENTENCE
                )
            probes = min(facts, sampling.facts or facts) * min(steps, sampling.steps or steps)
            request = Request(self._sketch(row).shown, PROBE_TOKENS if self._worst else 2)
            kinds = len(RIGHT_REPLIES) if sampling.controls else 1
            total += self._calls(self._program.answer, prompt, [request]) * (probes * kinds)
        return total

    def _reply_after(self, demos: Sequence[Problem]) -> float:
        return self._answer_reply([self._tokens(row.rationale) for row in demos if row.rationale])

    def _rewrites(self, ablation: Ablation, problem: Problem) -> list[Request]:
        """A call for each sentence, which is shown that sentence or its code."""
        sentences = _sentences(problem) if ablation.rewriter else []
        if not (self._worst and ablation.uses_code and sentences):
            return [self._rewrite_of(sentence) for sentence in sentences]
        # Caps grow with the code until they level off, so their sum is largest when it is shared evenly.
        share = sum(request.reply for request in self._sketch(problem).translations.values()) / len(sentences)
        cap = translation_cap(" " * math.ceil(share * _MOST_BYTES_PER_TOKEN), "rewrite")
        return [Request(share, cap)] * len(sentences)

    def _rewrite_of(self, text: str) -> Request:
        size = self._tokens(text)
        return Request(size, translation_cap(text, "rewrite") if self._worst else size * 1.3)

    def _rewriting(self, rewriter: Rewriter, requests: Sequence[Request]) -> Cost:
        return self._calls(rewriter.rewrite, self._prompt(rewriter.rewrite), requests)


def _sentences(problem: Problem) -> list[str]:
    return [sentence for part in problem_parts(**problem.inputs()).values() for sentence in part]
