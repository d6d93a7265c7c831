"""Answers that a sentence gives outright: `Answer: no`, `question = False`, "the answer is no"."""

import re
from dataclasses import replace

from .labels import FIELD_VALUE, LabelNames
from .prose import Firmness, ProseJudge, SentenceVerdict, draws_inference

ANSWER_HEADING = re.compile(
    r"\b(?:(?:final|correct|short) )?answers?(?: for [\w ]{1,60})?[*_\"' ]{0,3}(?:[:：]|[-–—] )[*_]{0,2}"
    r"|<answer>|\\boxed\{"
    r"|^[#* ]{0,6}(?:final )?answer\**$",
    re.I,
)
_VERDICT_HEADING = re.compile(r"^\W{0,6}(?:final )?(?:verdict|decision|label)[*_\"' ]{0,3}:")
_ANSWER_PHRASE = re.compile(
    r"\b(?:answer|verdict)\b(?: (?:to|for|here)\b.{0,250}?)?,? (?P<verb>is|remains"
    r"|(?:would|should|must|will) be"
    r"|(?:seems|appears) to be|becomes)\b"
    r"(?:,? (?:\w{1,12}ly|still|therefore|then|thus|also|indeed|a(?= \W?[yn]))\b,?){0,2}"
    r"|\b(?:i(?:'d| would| will|'ll)? (?:say|think|answer|go with)|change my answer to)\b"
)
_QUESTION_ASSIGNED = re.compile(r"^[#`* ]{0,4}(?:question|answer|final_answer|result) ?==? ?")
_VALUE_ASSIGNED = re.compile(r"(?:==?| is) ?(?=[^=]{1,40}$)")
_CODE_STATEMENT = re.compile(r"`?(?:not )?[\w.]{1,200}(?:\([^=]{0,300}\))?`? ?(?:==?|:=)")
_VARIABLE_DESCRIBED = re.compile(
    r"(?:`|\)|\w_\w{1,60}) (?:is|remains|(?:should|must|will) (?:be|remain))"
    r"(?: set to)? (?=\W?(?:true|false|none)\b)"
)
_FIELD_NAME = re.compile(r"(?:^[-#*•|<\s]{0,6}[`\"']?|[{,] ?[\"'])(\w[\w ]{0,60}\w)")
_ANSWER_LEAD_IN = re.compile(
    r"\W{0,8}(?:(?:so|therefore|thus|hence),? )?(?:(?:the|my) )?(?:final |correct )?\W{0,3}"
)


def is_code_statement(sentence: str) -> bool:
    """Whether a folded sentence is an assignment or a comparison."""
    return bool(_CODE_STATEMENT.match(sentence))


class MarkJudge:
    """Finds the label that a folded sentence gives outright."""

    def __init__(self, names: LabelNames, prose: ProseJudge) -> None:
        self._names = names
        self._prose = prose

    def verdict(self, sentence: str) -> SentenceVerdict | None:
        """The answer after the sentence's last mark, if it has one."""
        headings = [*_VERDICT_HEADING.finditer(sentence), *ANSWER_HEADING.finditer(sentence)]
        if headings and re.search(r"\w", value := sentence[headings[-1].end() :]):
            alone = bool(_ANSWER_LEAD_IN.fullmatch(sentence, 0, headings[0].start()))
            return replace(self.offered(value), only_answer=alone)
        if assigned := _QUESTION_ASSIGNED.match(sentence):
            value = sentence[assigned.end() :]
            if named := self._names.leading(value):
                return SentenceVerdict(named[0], Firmness.MARKED, only_answer=True)
            if verdict := self.assignment(value):
                return replace(verdict, firmness=Firmness.CONCLUDED)
            if value.startswith("not ") and self._prose.restates_question(value):
                return SentenceVerdict(self._names.meaning("false"), Firmness.CONCLUDED, on_question=True)
            return None
        return self._phrase(sentence)

    def offered(self, value: str) -> SentenceVerdict:
        """Read what follows `Answer:`. If it is not a label, a later conclusion may still replace it."""
        if named := self._names.leading(value):
            return SentenceVerdict(named[0], Firmness.MARKED)
        if stated := self._phrase(value) or self.field(value.strip()):
            return replace(stated, firmness=Firmness.MARKED)
        # Only a sentence can imply a label; a stray word or two is just not one of them.
        verdict = self._prose.verdict(
            value.strip("*_ "), presented=bool(re.match(r"\W*+(?:you|s?he|they)\b", value))
        )
        if verdict and verdict.label:
            return replace(verdict, firmness=Firmness.STATED)
        return SentenceVerdict(None, Firmness.CONCLUDED)

    def field(self, sentence: str) -> SentenceVerdict | None:
        """Read a form's or a JSON object's field, such as `Approved: no` or `"is_eligible": false`."""
        for found in _FIELD_NAME.finditer(sentence):
            value = FIELD_VALUE.match(sentence, found.end())
            if not value:
                continue
            name = found[1].replace("_", " ")
            labels = self._names.mentioned(name)
            if len(labels) == 1 and (label := labels.pop()):
                firmness = (
                    Firmness.STATED if len(name.split()) <= len(label.split()) + 1 else Firmness.IMPLIED
                )
                return SentenceVerdict(self._names.field_label(label, value), firmness)
            if verdict := self._prose.field(name, {"true": True, "false": False}.get(value.lastgroup or "")):
                return verdict
        return None

    def assignment(self, statement: str) -> SentenceVerdict | None:
        """Read `eligible = False` or `not owes(a, b) == True` as a conclusion."""
        code = statement.partition(" #")[0]
        target, *values = _VALUE_ASSIGNED.split(code)
        named = self._names.leading(values[-1]) if values else None
        if not named or re.search(r"\w", named[1]):
            return None
        label = named[0]
        if self._names.mentioned(target.replace("_", " ")) and (field := self.field(code)):
            return replace(field, firmness=Firmness.CONCLUDED, on_question=True)
        if target.startswith("not "):
            true, false = self._names.meaning("true"), self._names.meaning("false")
            label = {true: false, false: true}.get(label, label)
        if self._prose.restates_question(target):
            return SentenceVerdict(label, Firmness.CONCLUDED, on_question=True)
        # A variable's name may paraphrase the question freely; a call spells out its statement.
        if "(" in target and self._prose.is_elsewhere(target):
            return None
        return SentenceVerdict(label, Firmness.IMPLIED, on_question=self._prose.overlap(target) > 0)

    def _phrase(self, sentence: str) -> SentenceVerdict | None:
        for phrase in reversed([*_VARIABLE_DESCRIBED.finditer(sentence), *_ANSWER_PHRASE.finditer(sentence)]):
            named = self._names.leading(sentence[phrase.end() : phrase.end() + 300])
            if not named:
                continue
            label, rest = named
            if phrase.re is _VARIABLE_DESCRIBED:
                return SentenceVerdict(label, Firmness.CONCLUDED)
            if re.match(r"\W{0,4}(?:only )?(?:if|unless|when)\b", rest):
                return SentenceVerdict(label, Firmness.IMPLIED)
            sums_up = draws_inference(sentence) or "final answer" in sentence
            alone = bool(_ANSWER_LEAD_IN.fullmatch(sentence, 0, phrase.start())) and not re.search(
                r"\w", rest
            )
            return SentenceVerdict(label, Firmness.MARKED if sums_up else Firmness.STATED, only_answer=alone)
        return None
