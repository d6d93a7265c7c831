"""Change what the code program is shown, and measure what that costs (sections 5.2 and 5.3 of the paper).

To add an ablation, list it in `ABLATIONS`.
"""

import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from textwrap import dedent
from typing import Any

import dspy

from ..logic import anonymize, randomize_code, remove_comments, split_blocks
from ..models import CallFailed, Model
from ..optimize.evaluation import Evaluation
from ..optimize.parallel import map_calls, workers_for
from ..optimize.pool import require_replies
from ..programs import CodeProgram, Program
from ..programs.layout import lay_out_text, problem_parts
from ..programs.modules import intercept_answers, translates
from ..programs.studies import Rewriter, atomizer
from ..results import Quantity, Results, Run
from ..results.figures import chart
from ..results.scores import findings
from ..signatures import DescribeCode
from ..signatures.prompt import read_answer
from ..support import InputError
from ..tasks import Problem, TaskData, answer_class
from ..tasks.task import case_key
from .folder import RunFolder
from .paper import TEXT_AND_CODE, neighbours, plan_on_dev, show_all, teach
from .planning import ProgramChoice, Settings
from .summary import no_verdict, summarize

__all__ = ["ABLATIONS", "Ablation", "Case", "Translated"]

_VARIABLE = re.compile(
    r"""\s*(\w+) *= *(True|False|None|-?[\d.]+|"[^"\n]*"|'[^'\n]*') *(?:;|$)""", re.MULTILINE
)
_VALUES = {"True": "true", "False": "false", "None": "unknown"}
_EXAMPLES = {
    "if is_member and age >= 18:\n    can_borrow = True\nelse:\n    can_borrow = False": (
        "If you are a member and your age is at least 18, you can borrow. Otherwise you cannot borrow."
    ),
    "rule1(x) = lend(x, heron) & not feed(x, tern) => not visit(x, badger)": (
        "Rule1: If something lends to the heron and does not feed the tern, then it does not "
        "visit the badger."
    ),
    "marbles(stoat) = 6; follow(stoat, yak) = False": (
        "The stoat has 6 marbles. The stoat does not follow the yak."
    ),
    "rule2 > rule1": "Rule2 is preferred over Rule1.",
    "question = greet(newt, wren)": "The question is whether the newt greets the wren.",
}


@dataclass(frozen=True, kw_only=True)
class Translated:
    """A problem or a demonstration, with its `code` and the code of some `others`.

    `rng` is seeded for this problem. `rewrite` gives the lines that the ablation's rewriter makes of a text.
    """

    problem: Problem
    code: str
    others: Sequence[str]
    rng: random.Random
    rewrite: Callable[[str], list[str]]


Case = Translated


@dataclass(frozen=True, kw_only=True)
class Ablation:
    """A change to what the code program's answering stage is shown.

    Attributes:
        name: What `--ablations` calls it.
        change: Gives the text that is shown in place of a case's code.
        rewriter: Builds, for a model, the prompt that `change` may call once for each sentence.
        uses_code: Whether the change needs the translation, and so is charged for it.
        keeps_wording: Whether the problem's own words remain. Without them no span can be copied, so only
            questions answered by a label, or by yes or no, are asked.
    """

    name: str
    change: Callable[[Translated], str]
    rewriter: Callable[[Any], Rewriter] | None = None
    uses_code: bool = True
    keeps_wording: bool = True


def _with_statements(case: Translated) -> str:
    """Each sentence followed by its atomic statements: simpler, like code, but with no code."""
    parts = problem_parts(**case.problem.inputs())
    for name, sentences in parts.items():
        if name != "question":
            # A sentence that is atomic already is not said twice.
            parts[name] = [line for s in sentences for line in dict.fromkeys([s, *case.rewrite(s)])]
    return lay_out_text(parts)


def _in_words(case: Translated) -> str:
    """Each sentence followed by its code, put back into words: meaning with no syntax."""
    # A translation that ran on has more pieces than the problem has sentences. The excess is not paid for.
    calls_left = sum(map(len, problem_parts(**case.problem.inputs()).values()))
    lines = []
    for block in split_blocks(case.code):
        lines.append(block.sentence)
        code = dedent(remove_comments(block.code))
        if not _VARIABLE.sub("", code).strip():
            lines += [_key_entity(name, value) for name, value in _VARIABLE.findall(code)]
        elif calls_left:
            calls_left -= 1
            lines += case.rewrite(code)
    return "\n".join(filter(None, lines))


def _key_entity(name: str, value: str) -> str:
    words = _VALUES.get(value) or value.strip("\"'")
    return f"Key entity: {name.replace('_', ' ')} ({words})"


ABLATIONS = {
    ablation.name: ablation
    for ablation in (
        Ablation(name="atomic", change=_with_statements, rewriter=atomizer, uses_code=False),
        Ablation(
            name="backtranslated", change=_in_words, rewriter=partial(Rewriter, DescribeCode, _EXAMPLES)
        ),
        Ablation(name="anonymous", change=lambda case: anonymize(case.code)),
        Ablation(name="random", change=lambda case: randomize_code(case.code, case.others, case.rng)),
        Ablation(name="nocomments", change=lambda case: remove_comments(case.code), keeps_wording=False),
    )
}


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
    chosen = _chosen(list(ABLATIONS) if ablations is None else ablations)
    plan = plan_on_dev(data, model, settings, translator, {"text": "text", "code": program})
    if not isinstance(plan.students["code"], CodeProgram):
        raise InputError("Ablations change the code of a code program. Give a subclass of CodeProgram.")
    dev, own = plan.splits.dev, [] if program == "code" else [type(plan.students["code"]).__name__]
    with RunFolder("ablate", plan, ablations=[*chosen, *own]).locked() as folder:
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


def _chosen(choices: Sequence[str | Ablation]) -> dict[str, Ablation]:
    own = {each.name: each for each in choices if isinstance(each, Ablation)}
    names, known = [each if isinstance(each, str) else each.name for each in choices], ABLATIONS | own
    if not names or any(name not in known or name in TEXT_AND_CODE for name in names):
        raise InputError(
            f"Cannot run the ablations {names}. Choose from {', '.join(ABLATIONS)}, or give your own, under "
            "another name than text or code."
        )
    return {name: known[name] for name in names}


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
    rows = [{"shown": d.program, "points": Quantity.of(d)} for d in results.differences]
    charts = [chart("ablations", "Difference from the code program", "bar", rows, "shown", "points")]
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
