"""The steps of the text, code and checked programs."""

from ..._checking import check_label
from ..._layout import lay_out_text, problem_parts
from ..._translation import translate_problem
from ._pipeline import Pipeline, Values


class TextPipeline(Pipeline):
    """Answers from the problem's own words."""

    def solve(self, problem: dict[str, str], further: Values) -> Values:
        return self._answer(lay_out_text(problem_parts(**problem)), problem | further)


class CodePipeline(Pipeline):
    """Translates the problem, and answers from the code. Adds `code`, `gaps` and `translation_status`."""

    def solve(self, problem: dict[str, str], further: Values) -> Values:
        options, parts = self.saved["options"], problem_parts(**problem)
        style, by_document = options["style"], options["by_document"]
        made = translate_problem(parts, problem["document"], style, by_document, self._caller(further))
        details = {"code": made.code, "gaps": made.gaps, "translation_status": made.status}
        return details | self._answer(made.code, problem | further, made.status)


class CheckedPipeline(CodePipeline):
    """Holds the answer against the code. Adds `model_answer`, `check`, `reason`, `sources` and `missing`."""

    def solve(self, problem: dict[str, str], further: Values) -> Values:
        made = super().solve(problem, further)
        checked = check_label(made["code"], made["answer"], self.task.truth, self.task.dialect)
        return made | checked | {"model_answer": made["answer"]}
