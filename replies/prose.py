"""What a sentence concludes when it does not say "the answer is"."""

import re
from dataclasses import dataclass
from enum import IntEnum

from .labels import LabelNames
from .text import fold_wording


class Firmness(IntEnum):
    """How plainly a sentence gives an answer. A later answer replaces one that is no firmer."""

    ASIDE = 1  # notes a gap in the facts, or concludes about something else
    IMPLIED = 2  # says something of the question without drawing a conclusion
    CONCLUDED = 3  # "Therefore she does not qualify."
    OPENING = 4  # the reply starts with a label
    STATED = 5  # "The answer is no."
    MARKED = 6  # "Answer: no"


@dataclass(frozen=True)
class SentenceVerdict:
    """The label that one sentence gives; None if it answers with something that is not a label."""

    label: str | None
    firmness: Firmness
    on_question: bool = False
    only_answer: bool = False  # the sentence holds no reasoning


_SUPPOSITION = re.compile(r"\W{0,8}(?:(?:but|and|so|however|now),? )?(?:if|unless|suppos\w+|otherwise|had)\b")
_INFERENCE_WORD = (
    r"(?:therefore|thus|hence|consequently|in conclusion|in summary|as a result|accordingly|overall"
    r"|(?:this|that|which) means(?: that)?|it follows that|conclusion\W{0,2}:)"
)
_INFERENCE = re.compile(
    rf"(?:\b{_INFERENCE_WORD}|(?:^\W{{0,4}}|[,;] |\band )so\b(?! far| long| that))\W{{0,4}}"
)
_ASSERTION = re.compile(
    r"\b(?:(?:we|i) (?:can |must )?(?:\w{1,12}ly |then |still |also |now )?(?:conclude|infer|deduce|say"
    r"|determine)"
    r"|(?:and|(?:safe|us) to) conclude that|can be (?:concluded|inferred|deduced)"
    r"|conclusion(?: [^,.]{0,60})? is that)"
    r"\b(?: that\b)?[ :,]{0,2}"
)
_GROUNDS_FIRST = re.compile(
    r"(?:(?:however|but|actually|wait|no),? )?"
    r"(?:(?P<grounds>based on|according to|since|because|given|as|considering|under|by|from|although|while)\b"
    r"[^,]{0,300}, (?:[\w ]{1,30}, and [\w ]{1,30}, )?)?"
)
_GROUNDS_AFTER = re.compile(
    r",? \(?\b(?:because|since|based on|according to|due to|given that|even|although|despite|unless|if|when"
    r"|which|who|but|as (?:the|it|he|she|they|you|there|per|no))\b|, (?:as|and)\b|;"
)
_CONCESSION = re.compile(r"\b(?:because|since|although|even|despite|regardless)\b")
_TENTATIVE = re.compile(r"\b(?:seems|appears|rule ?\d)")
_TO_SETTLE = (
    r"(?:determin|conclu|tell|say|said|know|answer|decid|establish|confirm|prove|infer|ascertain|assess)"
)
_CANNOT_SETTLE = re.compile(
    r"\b(?:cannot|can't|can not|could not|couldn't|unable to|(?:not |im)possible(?<! is possible) to"
    r"|no way to"
    rf"|hard to|difficult to) (?:\w{{1,12}}ly |be |yet ){{0,3}}(?:{_TO_SETTLE}|sure|certain"
    r"|(?:[\w ]{1,40} )?(?:make|draw|reach|give|provide) [\w ]{0,25}(?:conclusion|determination"
    r"|decision|answer))"
    r"|(?:\bnot|n't|\bno|\bwithout)(?: \w{1,12}){0,2} (?:enough|sufficient) "
    rf"(?:\w{{1,12}} )?(?:info|evidence|detail|data|facts|context|to {_TO_SETTLE})"
    r"|\b(?:insufficient(?: (?:info|evidence|detail|data|to)|\W*$)"
    r"|(?:more|additional|further) (?:information|details?) (?:is|are|would)"
    r"|needs? (?:more|additional|further) (?:info|detail)|(?:it|this|that|answer) (?:\w{1,9} )?depends"
    r"|^depends"
    r"|(?:i|we) (?:do not|don't) know|not sure|may or may not|neither prove[dn] nor"
    r"|no (?:evidence|basis) to"
    r"|(?:is|are|remains?|it's|be) (?:still )?(?:unknown|unclear|uncertain|undetermined|inconclusive"
    r"|indeterminate"
    r"|not (?:clear|known|certain|prove[dn])))"
)
_NOTES_GAP = re.compile(
    r"\b(?:no|any) (?:\w{1,12} ){0,2}(?:information|mention|indication)\b|\bdepend(?:s|ing) on\b"
    r"|(?:\bnot|n't) (?:\w{1,12}ly )?(?:provide|contain|mention|specif|stated?\b|say\b|given\b|defined"
    r"|initiali"
    r"|related|relevant|address)|\bis missing\b|\bneeds to be (?:initiali|provided)|\bplease provide\b"
)
_MERELY_POSSIBLE = re.compile(r"\b(?:might|may be|could be|possibly|perhaps)\b")
_ABOUT_RULES = re.compile(
    r"\W{0,3}(?:(?:the|this|that|these|both|neither|none of the|no) )?(?:\w{1,12} )?"
    r"(?:rule ?\d*|rules|conditions?|antecedents?|preferences?|requirements?)\b(?!.{0,30} that )"
    r"|(?:we|i|let's|let us)\b"
)
_CLAIM_NEGATION = re.compile(
    r"\b(?:not|no|never|cannot|neither|ineligible|unable|disqualified|fails? to)\b(?! only)|n't\b"
)
_CLAIM_JUDGED = re.compile(
    r"(?:\"(?P<quoted>[^\"]{1,300})\"|\b(?:statement|claim|question)\b(?P<plain>[^\"]{0,200}?)) is "
    r"(?:\w{1,12}ly )?(?:(?P<upheld>true|prove[dn]|correct)|false|disprove[dn]|incorrect|not true)\b"
)
_PERSONAL_SUBJECT = re.compile(r"\W{0,3}(?:you|he|she|they|it|the (?:person|applicant|user|claimant))\b")
_ENTITLEMENT = re.compile(
    r"\b(?:(?:in)?eligible|entitled|qualif(?:y|ies)|allowed|permitted)\b|^\w{2,4} can(?:not|'t)\b"
)
_QUESTION_STARTS = re.compile(
    r"(?:^|[,.:?] )(?=(?:do|does|did|is|are|am|was|were|can|could|may|must|will|would|should|has|have)\b)"
)
_FUNCTION_WORDS = re.compile(
    r"\b(?:the|an?|of|to|for|from|in|on|at|by|with|as|and|or|that|this|these|is|are|am|be|was|do|does|did|can"
    r"|cannot|could|may|will|would|has|have|not|i|my|me|you|your|he|his|she|her|they|their|it|its|\w)\b"
)
# The share of a question's words that a paraphrase keeps. A step that only shares its subject has fewer.
_SAME_STATEMENT_SHARE = 0.6


def _content_stems(text: str) -> set[str]:
    words = re.findall(r"\w+", _FUNCTION_WORDS.sub(" ", text.replace("_", " ")))
    return {word.removeprefix("in").rstrip("sed")[:5] for word in words}


def _main_clause(clause: str) -> str:
    return _GROUNDS_AFTER.split(clause, 1)[0]


def _is_negated(clause: str) -> bool:
    return bool(_CLAIM_NEGATION.search(_main_clause(clause.replace("not_", "not "))))


def _after_last(pattern: re.Pattern[str], text: str) -> tuple[str, bool]:
    *before, after = pattern.split(text)
    return after, bool(before)


def is_supposition(sentence: str) -> bool:
    """Whether a folded sentence only says what would follow if something held."""
    return bool(_SUPPOSITION.match(sentence)) and not re.search(r"\b(?:since|so|therefore)\b.", sentence[8:])


def draws_inference(sentence: str) -> bool:
    """Whether a folded sentence opens with a word such as "therefore"."""
    return bool(_INFERENCE.match(sentence.lstrip("#* ")))


def declines_to_answer(sentence: str) -> bool:
    """Whether a folded sentence says that the question cannot be settled, or that facts are missing."""
    return bool(_CANNOT_SETTLE.search(sentence) or _NOTES_GAP.search(sentence))


class ProseJudge:
    """Reads folded sentences as answers to one question, which may be empty."""

    def __init__(self, names: LabelNames, question: str) -> None:
        self._names = names
        asked, _ = _after_last(_QUESTION_STARTS, fold_wording(question))
        self._asked = _content_stems(_main_clause(asked))
        self._asked_negatively = _is_negated(asked)
        self._asks_possibility = asked.startswith(("may ", "could "))

    def overlap(self, text: str) -> float:
        """The share of the question's words that `text` uses."""
        return len(self._asked & _content_stems(text)) / len(self._asked) if self._asked else 0.0

    def restates_question(self, text: str) -> bool:
        """Whether `text` is about the very statement that was asked."""
        return self.overlap(text) >= _SAME_STATEMENT_SHARE

    def verdict(self, sentence: str, *, presented: bool = False) -> SentenceVerdict | None:
        """What the sentence concludes. `presented` says that it was offered as the answer."""
        clause, inferred = _after_last(_INFERENCE, sentence.lstrip("#*- "))
        clause, asserted = _after_last(_ASSERTION, clause)
        grounds = _GROUNDS_FIRST.match(clause)
        assert grounds  # every part of the pattern is optional
        claim = clause[grounds.end() :]
        sums_up = grounds["grounds"] == "based on" and not _TENTATIVE.search(clause)
        concludes = presented or inferred or asserted or sums_up
        # A doubt that trails a conclusion ("..., although the date is unclear") does not undo it.
        if _CANNOT_SETTLE.search(_CONCESSION.split(claim, 1)[0] if concludes else claim):
            return self._hedge(claim, concludes)
        if not concludes and declines_to_answer(clause):
            return SentenceVerdict(self._names.meaning("unknown"), Firmness.ASIDE)
        if concludes and (named := self._names.leading(claim)):
            return SentenceVerdict(named[0], Firmness.CONCLUDED, on_question=True)
        if judged := _CLAIM_JUDGED.search(claim):
            statement = judged["quoted"] or judged["plain"]
            holds = bool(judged["upheld"])
            if len(_content_stems(statement)) < 2:
                return SentenceVerdict(self._names.meaning(str(holds).lower()), Firmness.CONCLUDED)
            return self._polar(statement, holds != _is_negated(statement), Firmness.CONCLUDED)
        return self._claim(claim, concludes, grounded=bool(grounds["grounds"]))

    def field(self, name: str, holds: bool | None) -> SentenceVerdict | None:
        """What a field such as `eligible: false` says, if its name is about the question."""
        if not (self.restates_question(name) or _ENTITLEMENT.search(name)):
            return None
        # A name with further words, such as "age eligible", may be one item of a checklist.
        is_whole = len(_content_stems(name) - self._asked) <= (0 if self.overlap(name) else 1)
        firmness = Firmness.CONCLUDED if is_whole else Firmness.IMPLIED
        if holds is None:
            return SentenceVerdict(self._names.meaning("unknown"), firmness)
        return self._polar(name, holds != _is_negated(name), firmness)

    def _hedge(self, claim: str, concludes: bool) -> SentenceVerdict:
        # "We cannot tell whether <some fact> holds" is a step, unless the reply sums up with it.
        subject = re.split(r"\b(?:whether|if|antecedent)\b", claim, maxsplit=1)[1:]
        aside = not concludes and bool(subject) and self.is_elsewhere(subject[0])
        firmness = Firmness.ASIDE if aside else Firmness.CONCLUDED
        return SentenceVerdict(self._names.meaning("unknown"), firmness, self.restates_question(claim))

    def _claim(self, claim: str, concludes: bool, *, grounded: bool) -> SentenceVerdict | None:
        main = _main_clause(claim)
        firmness = Firmness.CONCLUDED if concludes else Firmness.IMPLIED
        mentioned = self._names.mentioned(main)
        if not mentioned and (_ABOUT_RULES.match(main) or not _content_stems(main)):
            return None
        personal = (
            grounded or _PERSONAL_SUBJECT.match(main) or len(main.split()) < 3
        ) and _ENTITLEMENT.search(main)
        if not (concludes or mentioned or personal or self.restates_question(main)):
            return None
        if not concludes and re.search(r"\b(?:if|whether|unless|when|whenever)\b", claim):
            return None
        if _NOTES_GAP.search(main) or (_MERELY_POSSIBLE.search(main) and not self._asks_possibility):
            return SentenceVerdict(self._names.meaning("unknown"), firmness)
        if mentioned:
            return SentenceVerdict(mentioned.pop() if len(mentioned) == 1 else None, firmness)
        return self._polar(main, not _is_negated(main), firmness)

    def _polar(self, statement: str, affirmed: bool, firmness: Firmness) -> SentenceVerdict:
        if self.is_elsewhere(statement):
            return SentenceVerdict(None, Firmness.ASIDE)
        label = self._names.meaning(str(affirmed != self._asked_negatively).lower())
        on_question = self.restates_question(statement) if self._asked else _ENTITLEMENT.search(statement)
        return SentenceVerdict(label, firmness, bool(on_question))

    def is_elsewhere(self, statement: str) -> bool:
        """Whether a statement is plainly about something other than the question."""
        if not self._asked or self.restates_question(statement):
            return False
        if _PERSONAL_SUBJECT.match(statement) or _ENTITLEMENT.search(statement):
            return False
        return len(_content_stems(statement) - self._asked) >= 2
