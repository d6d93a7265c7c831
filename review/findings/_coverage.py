"""Ties a policy to its document, and finds the quotations and rules that have come apart."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from ...policies import Comment
from .._rules import Outline
from ._document import Document, Quotation, Sentence, words_of
from ._finding import Finding

_MOST_APART = 2
_RULE_WORDS = re.compile(
    r"\b(?:must|shall|may|can|cannot|only|if|unless|except|never|not|no|non|\w+n[’']t|require[sd]?"
    r"|needs?|(?:in)?eligible|entitled|qualif(?:y|ies)|allowed|permitted|prohibited|forbidden|exempt|excluded"
    r"|refused|rejected|free|waived|charged|payable|pays?|paid|gets?|receives?|costs?|maximum|minimum"
    r"|at least|at most|up to|ha(?:ve|s) to|whichever|subject to|case by case|discretion|anyone|every|half"
    r"|double)\b",
    re.IGNORECASE,
)


class Coverage:
    """The sentences that each comment of a policy quotes."""

    def __init__(self, outline: Outline, document: Document) -> None:
        self.outline, self.document = outline, document
        self.quotations = {c: self._locate(c) for c in outline.policy.comments if c.kind == "quote"}
        self.quoted: dict[int, list[Quotation]] = {}
        for quotation in self.quotations.values():
            for sentence in quotation.sentences:
                self.quoted.setdefault(sentence.index, []).append(quotation)
        self.unquoted_rules = [s for s in _rules_in(document) if s.index not in self.quoted]

    def _locate(self, comment: Comment) -> Quotation:
        """Find a quotation whole, or else line by line, since a table's rows look like wrapped lines."""
        whole, text = self.document.locate(comment, comment.text), comment.text
        for line in self.outline.lines[comment.line : comment.code_line - 1]:
            words = line.strip().lstrip("# ")
            text = text.replace(f" {words}", f"…{words}", 1) if words and not words[0].islower() else text
        apart = whole if whole.exact else self.document.locate(comment, text)
        return apart if apart.exact or len(apart.sentences) > len(whole.sentences) else whole

    def sentences_at(self, line: int) -> list[Sentence]:
        """The document's own wording of what is quoted over a line of the policy."""
        quotes = self.outline.quotes_at(line)
        return list(dict.fromkeys(s for quote in quotes for s in self.quotations[quote].sentences))

    def in_stretches(self, sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
        """Group runs of sentences with nothing quoted between them, so that a gap gives one finding."""
        stretch, stretches = 0, []
        for sentence in self.document.sentences:
            stretch += sentence.index in self.quoted or sentence.index - 1 in self.quoted
            stretches.append(stretch)
        for _, found in groupby(sentences, lambda s: stretches[s.index]):
            together = list(found)
            yield from [together] if len(together) > _MOST_APART else ([s] for s in together)


def changed_quotations(coverage: Coverage) -> Iterator[Finding]:
    for comment, quotation in coverage.quotations.items():
        is_label = len(words_of(comment.text)) < 4 and not re.search(r"\d|\.$", comment.text)
        if quotation.exact or is_label:
            continue
        now = " ".join(sentence.bare for sentence in quotation.sentences)
        advice = (
            f"At line {quotation.sentences[0].line} it says “{now}” Check the code against that."
            if now
            else "If it is a rule that was withdrawn, remove its code."
        )
        yield Finding(
            "changed_quotation", comment.line, f"The document does not say “{comment.text}” {advice}"
        )


def unquoted_rules(coverage: Coverage) -> Iterator[Finding]:
    for stretch in coverage.in_stretches(coverage.unquoted_rules):
        message = f"No code quotes “{stretch[0].bare}”"
        if len(stretch) > 1:
            listed = "".join(f"\nLine {sentence.line}: {sentence.bare}" for sentence in stretch)
            message = f"No code quotes these {len(stretch)} sentences:{listed}"
        yield Finding("unquoted", stretch[0].line, message, "document")


def _rules_in(document: Document) -> Iterator[Sentence]:
    """The sentences that seem to state a rule. The rows of a table are checked by their figures instead."""
    under_a_rule = False
    for sentence in document.sentences:
        has_figure = any(figure.is_needed for figure in sentence.figures)
        is_rule = has_figure or bool(_RULE_WORDS.search(sentence.bare))
        if sentence.bare.endswith(":") and not has_figure:
            under_a_rule = is_rule or (under_a_rule and sentence.kind == "item")
        elif sentence.kind == "item" and (is_rule or under_a_rule):
            yield sentence
        elif sentence.kind != "item":
            under_a_rule = False
            if sentence.kind == "text" and is_rule and not sentence.bare.endswith("?"):
                yield sentence
