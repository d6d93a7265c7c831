"""Choose a reply's label: find the answers that its sentences give outright, and weigh all that they say."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from .labels import FIELD_VALUE, LabelNames
from .prose import Firmness, ProseJudge, SentenceVerdict, draws_inference, is_supposition
from .text import SECOND_THOUGHTS, breaks_off, fold_wording, heads_problem, is_punctuated, sentence_bounds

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
_OBJECTIONS = ("but ", "however")


@dataclass(frozen=True)
class _ReplySentence:
    start: int
    end: int
    words: str
    verdict: SentenceVerdict | None


@lru_cache(32)
def _label_names(labels: tuple[str, ...], truth: tuple[tuple[str, str], ...]) -> LabelNames:
    return LabelNames(labels, dict(truth))


class LabelReader:
    """Weighs the sentences of a reply against each other."""

    def __init__(self, labels: Sequence[str], truth: Mapping[str, str] | None, question: str) -> None:
        self._labels = labels
        self._names = _label_names(tuple(labels), tuple((truth or {}).items()))
        self._prose = ProseJudge(self._names, question)
        self._marks = MarkJudge(self._names, self._prose)

    def read(self, text: str, *, truncated: bool) -> tuple[str | None, str]:
        """The label, or None, and the reasoning."""
        unjudged = [
            _ReplySentence(start, end, fold_wording(text[start:end]), None)
            for start, end in sentence_bounds(text, self._labels)
        ]
        closing = None if truncated else self._closing_answer(unjudged)
        sentences = [closing] if closing else self._own_sentences(text, unjudged)
        if not sentences:
            return None, ""
        ran_on = sentences[-1].end < len(text)
        text = text[: sentences[-1].end]
        cut = not ran_on and (truncated or self._looks_cut(sentences[-1]))
        chosen = self._decisive(sentences, cut=cut)
        if chosen is None or chosen.verdict is None:
            return None, text.strip()
        if chosen.verdict.only_answer:
            text = text[: chosen.start] + text[chosen.end :]
        return chosen.verdict.label, re.sub(r"```\w*+\s*+```", "", text).strip()

    def _closing_answer(self, unjudged: list[_ReplySentence]) -> _ReplySentence | None:
        """A last line such as `Answer: no`. Nothing can outweigh it, so the rest need not be judged."""
        if not unjudged or any(s.words.endswith("?") or heads_problem(s.words) for s in unjudged):
            return None
        *earlier, last = unjudged
        if is_code_statement(last.words) or (earlier and ANSWER_HEADING.search(earlier[-1].words[-30:])):
            return None
        verdict = self._judge(last.words, opening=not earlier)
        return replace(last, verdict=verdict) if verdict and verdict.firmness == Firmness.MARKED else None

    def _own_sentences(self, text: str, unjudged: list[_ReplySentence]) -> list[_ReplySentence]:
        """The judged sentences up to where an invented next problem starts."""
        sentences: list[_ReplySentence] = []
        answered = False
        for sentence in unjudged:
            start, end, words = sentence.start, sentence.end, sentence.words
            previous = sentences[-1] if sentences else None
            answered = answered and not SECOND_THOUGHTS.search(words)
            if previous and self._starts_next_problem(words, previous, answered, text[previous.end : start]):
                break
            verdict = self._judge(words.removeprefix("ai: "), opening=previous is None)
            if previous and not previous.verdict and ANSWER_HEADING.search(previous.words[-30:]):
                # The answer stands under its heading, so the two are read as one.
                start = sentences.pop().start
                verdict = replace(self._marks.offered(words), only_answer=not verdict or verdict.only_answer)
            elif verdict and is_code_statement(words) and text[start] in " \t" and text[start - 1] == "\n":
                verdict = None  # An indented assignment is only one branch of a condition.
            elif previous and re.fullmatch(r"\w++[?:]", previous.words):
                verdict = self._marks.field(f"{previous.words} {words}") or verdict  # "Approved? No."
            elif verdict and verdict.firmness == Firmness.STATED and self._is_side_question(previous):
                verdict = replace(verdict, firmness=Firmness.IMPLIED)
            answered = answered or bool(verdict and verdict.firmness >= Firmness.OPENING)
            sentences.append(_ReplySentence(start, end, words, verdict))
        return sentences

    def _is_side_question(self, sentence: _ReplySentence | None) -> bool:
        """Whether the model asks itself something other than the question, as in a checklist."""
        return bool(
            sentence and sentence.words.endswith("?") and not self._prose.restates_question(sentence.words)
        )

    def _starts_next_problem(self, words: str, previous: _ReplySentence, answered: bool, gap: str) -> bool:
        if answered:
            asks = words.endswith("?") and not self._prose.restates_question(words)
            doubts = words.startswith(_OBJECTIONS)
            return heads_problem(words) or (asks and not doubts)
        # Reasoning has headings too, so one starts a new problem only after a conclusion and a blank line.
        concluded = previous.verdict is not None and previous.verdict.firmness == Firmness.CONCLUDED
        return concluded and "\n" in gap and heads_problem(words) and not self._prose.restates_question(words)

    def _judge(self, words: str, *, opening: bool) -> SentenceVerdict | None:
        if words.endswith("?") or is_supposition(words):
            return None
        if marked := self._marks.verdict(words):
            return marked
        if not is_code_statement(words) and (field := self._marks.field(words)):
            return field
        if named := self._names.leading(words):
            label, rest = named
            alone = not re.search(r"\w", rest)
            numbers_a_list = re.match(r"\W{0,3}\d{1,2}[.)]", words) and (not alone or words.endswith("."))
            if not numbers_a_list and (alone or opening):
                return SentenceVerdict(
                    label, Firmness.OPENING if opening else Firmness.STATED, only_answer=alone
                )
            if rest.startswith(","):
                return SentenceVerdict(label, Firmness.CONCLUDED)
        if is_code_statement(words):
            return self._marks.assignment(words)
        return self._prose.verdict(words) or self._trailing_label(words)

    def _trailing_label(self, words: str) -> SentenceVerdict | None:
        """Read "Réponse : oui" or "Wait, no": a label that ends a sentence after a pause."""
        *lead_in, last = re.split(r"[:：,—→]|->", words)
        # After a longer lead-in it is an item of a checklist, such as "Rule 1 applies: yes".
        named = self._names.leading(last) if lead_in and len(lead_in[-1].split()) <= 2 else None
        if named and not re.search(r"\w", named[1]):
            return SentenceVerdict(named[0], Firmness.IMPLIED)
        return None

    def _looks_cut(self, last: _ReplySentence) -> bool:
        if last.verdict and last.verdict.firmness >= Firmness.OPENING:
            return False
        complete = is_punctuated(last.words) or last.verdict or is_code_statement(last.words)
        return breaks_off(last.words) or not (complete or last.words in ("```", "}"))

    def _decisive(self, sentences: list[_ReplySentence], *, cut: bool) -> _ReplySentence | None:
        """The last of the firmest answers, unless the reply thinks again or stops too soon."""
        chosen, standing, reconsidered = None, None, False
        for sentence in sentences:
            reconsidered = reconsidered or bool(standing and SECOND_THOUGHTS.search(sentence.words))
            verdict = sentence.verdict
            if verdict is None or (cut and sentence is sentences[-1] and not self._survives_cut(sentence)):
                continue
            if standing is None or self._replaces(sentence, verdict, standing, reconsidered):
                chosen, standing, reconsidered = sentence, verdict, False
        if not cut or chosen is None or standing is None:
            return chosen
        if reconsidered:
            return None
        return chosen if standing.firmness >= Firmness.OPENING or self._settled(chosen, sentences) else None

    def _replaces(
        self,
        sentence: _ReplySentence,
        verdict: SentenceVerdict,
        standing: SentenceVerdict,
        reconsidered: bool,
    ) -> bool:
        if reconsidered and verdict.firmness > Firmness.ASIDE:
            return True
        objects = sentence.words.startswith(_OBJECTIONS) and verdict.on_question
        if objects and (standing.firmness, verdict.firmness) == (Firmness.STATED, Firmness.CONCLUDED):
            return verdict.label != self._names.meaning(
                "unknown"
            )  # "But we cannot be sure" is only a caveat.
        if verdict.firmness != standing.firmness:
            return verdict.firmness > standing.firmness
        if not is_code_statement(sentence.words):
            return True
        # Code sets many variables, and the one named after the question holds the answer.
        # Where it only repeats the comment above it, the comment remains the conclusion.
        return verdict != standing and (verdict.on_question or not standing.on_question)

    def _survives_cut(self, last: _ReplySentence) -> bool:
        """Whether the sentence in which the cut fell had already given its answer in full."""
        verdict = last.verdict
        if verdict is None or verdict.label is None or self._names.could_continue(verdict.label, last.words):
            return False
        return verdict.firmness >= Firmness.OPENING or verdict.label == self._names.meaning("unknown")

    def _settled(self, chosen: _ReplySentence, sentences: list[_ReplySentence]) -> bool:
        """Whether a conclusion in a cut reply was more than a step on the way."""
        verdict = chosen.verdict
        if verdict is None or verdict.firmness < Firmness.CONCLUDED:
            return False
        if chosen is sentences[0] and verdict.label == self._names.meaning("unknown"):
            return True
        if is_code_statement(chosen.words):
            return verdict.on_question and all(is_code_statement(sentence.words) for sentence in sentences)
        # It must answer the question itself, and the sentences after it may only repeat it.
        later = [sentence.words for sentence in sentences if sentence.start > chosen.start]
        restating = all(
            is_code_statement(words) or " " not in words or draws_inference(words) for words in later
        )
        return verdict.on_question and bool(later) and restating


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
