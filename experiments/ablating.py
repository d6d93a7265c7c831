"""Change what the code program is shown, and measure what that costs (sections 5.2 and 5.3 of the paper)."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import dspy

from ..models import CallFailed, Model
from ..optimize.evaluation import Evaluation, workers_for
from ..optimize.parallel import map_calls
from ..optimize.pool import require_replies
from ..programs import CodeProgram, Program
from ..programs.modules import intercept_answers, translates
from ..results import Quantity, Results, Run
from ..results.figures import chart
from ..results.scores import findings
from ..signatures.prompt import read_answer
from ..support import InputError
from ..tasks import Problem, TaskData, answer_class
from ..tasks.task import case_key
from .ablations import ABLATIONS, Ablation, Translated
from .folder import RunFolder
from .paper import TEXT_AND_CODE, neighbours, plan_on_dev, show_all, teach
from .planning import ProgramChoice, Settings
from .summary import no_verdict, summarize


def ablate(
    data: TaskData,
    model: Model,
    settings: Settings | None = None,
    *,
    translator: Model | None = None,
    ablations: Sequence[str | Ablation] | None = None,
    program: ProgramChoice = "code",
) -> Run:
    """Score the text program and each ablation against the code program, on the dev problems.

    The programs have one demonstration per class, and those get the same change as the problem.

    Args:
        data, model, settings, translator: As for `compare`.
        ablations: Names in `ABLATIONS`, or your own. By default they are all of ours.
        program: What stands as the code program: any subclass of `CodeProgram`, as `compare` takes it.
    """
    chosen = {each.name: each for each in map(_ablation, ABLATIONS if ablations is None else ablations)}
    if not chosen:
        raise InputError(f"Name at least one ablation: {', '.join(ABLATIONS)}.")
    plan = plan_on_dev(data, model, settings, translator, {"text": "text", "code": program})
    if not isinstance(plan.students["code"], CodeProgram):
        raise InputError("Ablations change the code of a code program. Give a subclass of CodeProgram.")
    dev, own = plan.splits.dev, [] if program == "code" else [type(plan.students["code"]).__name__]
    with RunFolder("ablate", plan, ablations=[*chosen, *own]) as folder:
        (text, _), (code, examples) = teach(folder, "text"), teach(folder, "code")
        folder.evaluate("code", code, dev)
        folder.evaluate("text", text, dev)
        problems = [*examples, *dev]
        codes = {problems[row]: written for row, written in show_all(code, problems).items()}
        for name, ablation in chosen.items():
            if asked := _askable(ablation, dev):
                ablated = AblatedProgram(ablation, code, codes, plan.settings.seed)
                ablated.demonstrate(_askable(ablation, examples))
                folder.evaluate(name, ablated, asked, code.task)
            else:
                folder.notes.append(f"{name} was left out: it needs questions that yes or no answers.")
        return folder.finish(_summarize(folder.evaluations, plan.settings.seed))


def _ablation(choice: str | Ablation) -> Ablation:
    if isinstance(choice, str) and choice not in ABLATIONS:
        raise InputError(f"There is no ablation called {choice!r}. Choose from {', '.join(ABLATIONS)}.")
    if isinstance(choice, Ablation) and choice.name in TEXT_AND_CODE:
        raise InputError(f"{choice.name} is a program's name. Give the ablation another.")
    return ABLATIONS[choice] if isinstance(choice, str) else choice


def _summarize(evaluations: Mapping[str, Evaluation], seed: int) -> Results:
    """An ablation that answered only some problems is set against the code program on those alone."""
    code = evaluations["code"]
    whole = {name: made for name, made in evaluations.items() if len(made.problems) == len(code.problems)}
    results = summarize(whole, seed=seed)
    answered = dict(zip(code.problems, code.predictions, strict=True))
    for name in (name for name in evaluations if name not in whole):
        some = evaluations[name].problems
        baseline = replace(code, problems=some, predictions=[answered[problem] for problem in some])
        part = summarize({"code": baseline, name: evaluations[name]}, seed=seed)
        note = (
            f"{name} is scored on the {part.rows:,} questions that yes or no answers, where code scores "
            f"{part.programs['code'].score:.1f}."
        )
        results = results.replace(
            programs=results.programs | {name: part.programs[name].replace(rows=part.rows)},
            differences=[*results.differences, part.differences[0].replace(rows=part.rows)],
            warnings=[*results.warnings, *(warning for warning in part.warnings if name in warning)],
            notes=[*results.notes, note],
        )
    rows = [{"what is shown": d.program, "points": Quantity.of(d)} for d in results.differences]
    charts = [chart("ablations", "Difference from the code program", "bar", rows, "what is shown", "points")]
    verdict = f"{results.scope}, {findings(results)}."
    return results.replace(tables=[], charts=charts).concluding(verdict, no_verdict(results.programs))


def _askable(ablation: Ablation, problems: Sequence[Problem]) -> list[Problem]:
    """Without a problem's own words, no span can be copied from it."""
    if ablation.keeps_wording:
        return list(problems)
    return [p for p in problems if not isinstance(p.answer, tuple) or answer_class(p.answer) in ("yes", "no")]


class AblatedProgram(dspy.Module):
    """Answers the problems whose translations are in `codes`. A prediction's `code` is what the model saw."""

    def __init__(self, ablation: Ablation, code: Program, codes: Mapping[Problem, str], seed: int) -> None:
        super().__init__()
        self.name, self.program = ablation.name, code.deepcopy()
        translator = next(stage.lm for stage in code.predictors() if translates(stage))
        self.rewriter = ablation.rewriter(translator) if ablation.rewriter else None
        self._ablation, self._seed, self._codes = ablation, seed, list(codes.values())
        self._known = {case_key(problem): (place, problem) for place, problem in enumerate(codes)}

    def demonstrate(self, examples: Sequence[Problem]) -> None:
        activity = f"{self.name} demonstrations"
        changed = map_calls(self._change, examples, concurrency=workers_for(self), activity=activity)
        self.program.answer.demos = [
            {"code": shown, "cot": problem.rationale, "answer": problem.answer}
            for problem, shown in zip(examples, require_replies(changed), strict=True)
            if shown
        ]

    def forward(self, *, document: str, scenario: str, history: str, question: str) -> dspy.Prediction:
        problem = Problem(document=document, scenario=scenario, history=history, question=question)
        shown = self._change(problem)

        def answer(_: Any, inputs: dict[str, Any], ask: Callable[..., dspy.Prediction]) -> dspy.Prediction:
            if not shown:
                return dspy.Prediction(answer=None, cot="", reply="", status="empty")
            made = ask(**inputs | {"code": shown})
            # The reader uses the question, and must not do worse because an ablation hid that.
            status = "ok" if made.status == "unreadable" else made.status
            return made.copy(**read_answer(" ".join(question.split()), made.reply, status, self.program.task))

        if not self._ablation.uses_code:
            return answer(None, problem.inputs(), self.program.answer).copy(code=shown)
        # The translation is cached. Asking for it again counts it in this ablation's cost.
        made = intercept_answers(self.program, answer)(**problem.inputs())
        return made.copy(code=shown).without(*{"gaps", "translation_status"} & {*made})

    def _change(self, asked: Problem) -> str:
        if case_key(asked) not in self._known:
            raise CallFailed("the call that translates this problem failed")
        place, problem = self._known[case_key(asked)]
        if self._ablation.uses_code and not self._codes[place]:
            return ""
        case = Translated(
            problem=problem,
            code=self._codes[place],
            others=neighbours(self._codes, place),
            rng=random.Random(f"{self._seed} {case_key(problem)}"),
            rewrite=self._rewrite,
        )
        return self._ablation.change(case)

    def _rewrite(self, text: str) -> list[str]:
        if self.rewriter is None:
            raise TypeError(f"The ablation {self.name} calls rewrite, and so needs a rewriter.")
        return self.rewriter(text).lines
