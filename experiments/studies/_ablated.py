"""The code program with one ablation applied to its demonstrations and its problems alike."""

import random
from collections.abc import Mapping, Sequence

import dspy

from ...models import CallFailed
from ...optimize import Evaluation, evaluate, map_calls, require_replies, workers_for
from ...programs import Program, Shown, translates
from ...signatures import read_answer
from ...tasks import Problem, answer_class, case_key
from ..ablations import Ablation, Case
from ._shared import neighbours


def applies_to(ablation: Ablation, problem: Problem) -> bool:
    is_span = isinstance(problem.answer, tuple) and answer_class(problem.answer) not in ("yes", "no")
    return ablation.keeps_wording or not is_span


class AblatedProgram(dspy.Module):
    """Answers the problems whose translations are in `codes`. A prediction's `code` is what the model saw."""

    def __init__(self, ablation: Ablation, code: Program, codes: Mapping[Problem, str], seed: int) -> None:
        super().__init__()
        self.name, self.program = ablation.name, code.deepcopy()
        translator = next(stage.lm for stage in code.predictors() if translates(stage))
        self.rewriter = ablation.rewriter(translator) if ablation.rewriter else None
        self._ablation, self._seed, self._codes = ablation, seed, list(codes.values())
        self._known = {case_key(problem): (place, problem) for place, problem in enumerate(codes)}

    def teach(self, examples: Sequence[Problem]) -> None:
        activity = f"{self.name} demonstrations"
        changed = map_calls(self._change, examples, concurrency=workers_for(self), activity=activity)
        self.program.answer.demos = [
            {**self.program.answer_input(shown.text), "cot": problem.rationale, "answer": problem.answer}
            for problem, shown in zip(examples, require_replies(changed), strict=True)
            if shown.text
        ]

    def score(self, problems: Sequence[Problem]) -> Evaluation:
        return evaluate(self, problems, task=self.program.task)

    def forward(self, *, document: str, scenario: str, history: str, question: str) -> dspy.Prediction:
        problem = Problem(document=document, scenario=scenario, history=history, question=question)
        made = self.program.respond(self._change(problem))
        # The reader uses the question, and must not do worse because an ablation hid that from the prompt.
        status = "ok" if made.status == "unreadable" else made.status
        return made.copy(**read_answer(" ".join(question.split()), made.reply, status, self.program.task))

    def _change(self, asked: Problem) -> Shown:
        if case_key(asked) not in self._known:
            raise CallFailed("the call that translates this problem failed")
        place, problem = self._known[case_key(asked)]
        if self._ablation.uses_code:
            # The translation is cached. Asking for it again counts it in this ablation's cost.
            translated = self.program.show(**problem.inputs())
            if not translated.text:
                return Shown("", translated.status)
        case = Case(
            problem=problem,
            code=self._codes[place],
            others=neighbours(self._codes, place),
            rng=random.Random(f"{self._seed} {case_key(problem)}"),
            rewrite=self._rewrite,
        )
        text = self._ablation.change(case)
        return Shown(text, "ok" if text else "empty", {"code": text})

    def _rewrite(self, text: str) -> list[str]:
        if self.rewriter is None:
            raise TypeError(f"The ablation {self.name} calls rewrite, and so needs a rewriter.")
        return self.rewriter(text).lines
