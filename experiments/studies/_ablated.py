"""Run the code program with one ablation applied to its demonstrations and its problems alike."""

import random
from collections.abc import Sequence

import dspy

from ...models import CallFailed
from ...optimize import Evaluation, concurrency_of, is_scored, map_calls, require_replies, respond_all
from ...programs import Program, Shown
from ...signatures import read_answer
from ...tasks import Problem, answer_class, case_key
from ..ablations import Ablation, Case
from ._shared import neighbours

Translated = tuple[Problem, Shown | CallFailed]


def applies_to(ablation: Ablation, problem: Problem) -> bool:
    return (
        ablation.keeps_wording
        or isinstance(problem.answer, str)
        or answer_class(problem.answer) in ("yes", "no")
    )


def evaluate_ablation(
    ablation: Ablation, code: Program, demos: Sequence[Translated], cases: Sequence[Translated], seed: int
) -> Evaluation:
    """A prediction's `code` is what the model was shown."""
    codes = {problem: made.text for problem, made in [*demos, *cases] if isinstance(made, Shown)}
    places, texts = {problem: place for place, problem in enumerate(codes)}, list(codes.values())
    rewriter = ablation.rewriter(code.stages()["translate"].lm) if ablation.rewriter else None

    def change(item: Translated) -> Shown:
        problem, made = item
        if isinstance(made, CallFailed):
            raise made
        if ablation.uses_code and not made.text:
            return Shown("", made.status)
        charges = list(made.charges) if ablation.uses_code else []

        def rewrite(text: str) -> list[str]:
            if rewriter is None:
                raise TypeError(f"The ablation {ablation.name} calls rewrite, and so needs a rewriter.")
            result = rewriter(text)
            charges.append(result.charge)
            return result.lines

        others = neighbours(texts, places[problem])
        rng = random.Random(f"{seed} {case_key(problem)}")
        text = ablation.change(Case(problem=problem, code=made.text, others=others, rng=rng, rewrite=rewrite))
        return Shown(text, "ok" if text else "empty", tuple(charges), {"code": text})

    def change_all(items: Sequence[Translated]) -> list[Shown | CallFailed]:
        concurrency = concurrency_of(code, "translate") if rewriter else 1
        return map_calls(change, items, concurrency=concurrency, activity=f"{ablation.name}: changing")

    demos, cases = ([item for item in side if applies_to(ablation, item[0])] for side in (demos, cases))
    changed_demos = require_replies(change_all(demos))
    program = code.deepcopy()
    program.answer.demos = [
        {**program.answer_input(changed.text), "cot": problem.rationale, "answer": problem.answer}
        for (problem, _), changed in zip(demos, changed_demos, strict=True)
        if changed.text
    ]
    predictions = respond_all(program, change_all(cases), ablation.name)
    problems = [problem for problem, _ in cases]
    return Evaluation(
        code.task, problems, [_reread(*pair, code) for pair in zip(problems, predictions, strict=True)]
    )


def _reread(problem: Problem, prediction: dspy.Prediction, program: Program) -> dspy.Prediction:
    """The reader uses the question, and must not do worse because an ablation hid that from the prompt."""
    if not is_scored(prediction):
        return prediction
    status = "ok" if prediction.status == "unreadable" else prediction.status
    question = " ".join(problem.question.split())
    read = read_answer(question, prediction.reply, status, program.task)
    return dspy.Prediction(**{**prediction, **read})
