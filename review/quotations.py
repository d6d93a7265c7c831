"""Ties a policy to its document, and finds the quotations, rules and figures that have come apart."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date, timedelta
from fractions import Fraction
from functools import cached_property
from typing import Any

from ..policies import Comment, Field
from ..policies.cells import write_value
from ..policies.evaluation.operators import ARITHMETIC
from ..policies.nodes import Attribute, Call, Constant, Name, Node, Operation, Return
from ..support.work import grouped
from .document import Document, Figure, Sentence, needed_values, stems_of, values_in, words_of
from .findings import Finding, facts_in, id_of, in_policy, is_undecided
from .outline import Outline, capitalised, figure_of, indent_of, where, with_what_they_use
from .phrases import boundary_slip, joining_slips

_MOST_APART = 2  # Sentences left out together, and still listed one by one.
_MOST_UNQUOTED = 4  # Findings. More would bury the others.
_LEADS = {"unquoted": "No code quotes", "figure_not_in_code": "The code lacks figures from"}
_LARGEST_HOUSEHOLD, _FEWEST_ROWS = 16, 3
_UNIT_FACTORS = (7, 12, 24, 52, 60, 100, 365, 1000)
_RULE_WORDS = re.compile(
    r"\b(?:must|shall|may|can|cannot|only|if|unless|except|never|not|no|non|\w+n[’']t|require[sd]?"
    r"|needs?|(?:in)?eligible|entitled|qualif(?:y|ies)|allowed|permitted|prohibited|forbidden|exempt|excluded"
    r"|refused|rejected|free|waived|charged|payable|pays?|paid|gets?|receives?|costs?|maximum|minimum"
    r"|at least|at most|up to|ha(?:ve|s) to|whichever|subject to|case by case|discretion|anyone|every|half"
    r"|double)\b",
    re.IGNORECASE,
)
_FIRM_WORDS = re.compile(r"\b(?:must|shall|cannot|only|unless|except|never|at least|at most)\b", re.I)


class Coverage:
    """The sentences that each comment of a policy quotes, and the comments that carry out each sentence."""

    def __init__(self, outline: Outline, document: Document) -> None:
        self.outline, self.document = outline, document
        self.facts = list(facts_in(outline.policy.case))
        self.quotations = {c: self._locate(c) for c in outline.policy.comments if c.kind == "quote"}
        located = {comment: sentences for comment, (sentences, _) in self.quotations.items()}
        self.carried_out = {c: sentences for c, sentences in located.items() if not self._has_no_code(c)}
        self.abandoned = {s: c for c in located if c not in self.carried_out for s in located[c]}
        self.quoted: dict[Sentence, list[Comment]] = {}
        for comment, sentences in self.carried_out.items():
            for sentence in sentences:
                self.quoted.setdefault(sentence, []).append(comment)

    def _locate(self, comment: Comment) -> tuple[list[Sentence], bool]:
        """Find a quotation whole, or else line by line, since a table's rows look like wrapped lines."""
        path, text = self.outline.policy.place(comment.line)[0], comment.text
        whole, is_exact = self.document.locate(text, path)
        if is_exact:
            return whole, True
        for line in self.outline.lines[comment.line : comment.code_line - 1]:
            words = line.strip().lstrip("# ")
            if words and not words[0].islower():
                text = text.replace(f" {words}", f"…{words}", 1)
        apart, is_exact = self.document.locate(text, path)
        return apart if is_exact or len(apart) > len(whole) else whole, is_exact

    def _has_no_code(self, comment: Comment) -> bool:
        """Whether a quotation was left behind when its code went, so that it stands over another rule's.

        Quotations often share code. So one is doubted only if it speaks of facts that the code does not
        read, and the code has none of its figures or, where it has no figures, none of its words.
        """
        outline = self.outline
        text, below = outline.lines[comment.line - 1], outline.lines[comment.code_line - 1]
        if not text.lstrip().startswith("#"):
            return False
        if comment.code_line == comment.line or len(indent_of(text)) > len(indent_of(below)):
            return True
        if comment in outline.quotes_at(comment.code_line)[-1:] or comment.text.endswith(":"):
            return False
        code = with_what_they_use(outline.nodes_under.get(comment.code_line, ()))
        read = {node.name for node in code if isinstance(node, Attribute)}
        others = [fact for fact in self.facts if fact.name not in read]
        said = stems_of(comment.text)
        if figures := needed_values(comment.text):
            is_about_others = any(said & stems_of(_wording_of(fact)) for fact in others)
            return is_about_others and figures.isdisjoint(self.in_words | _figures_in(code))
        names = (str(name) for fact in others for name in (fact.name, *fact.type.options))
        vocabulary = [outline.policy.code(node) for node in code if isinstance(node, Constant | Name)]
        vocabulary += [_wording_of(fact) for fact in self.facts if fact.name in read]
        is_about_others = any(stems and stems <= said for stems in map(stems_of, names))
        return is_about_others and not said & stems_of(" ".join(vocabulary))

    def sentences_at(self, line: int) -> list[Sentence]:
        """The document's own wording of what a line of the policy carries out."""
        quotes = self.outline.quotes_at(line)
        return list(dict.fromkeys(s for quote in quotes for s in self.carried_out.get(quote, ())))

    @cached_property
    def in_words(self) -> set[Figure]:
        """Figures that the policy leaves to a person, as in "Are you over 18?", and dates it assumes."""
        policy = self.outline.policy
        texts = [_wording_of(fact) for fact in self.facts if fact.type.kind != "float"]
        texts += [policy.code(node) for node in self.outline.in_use if is_undecided(node)]
        assumed = " ".join(comment.text for comment in policy.comments if comment.kind == "assumed")
        days = {value for value in values_in(assumed) if isinstance(value, date)}
        return days.union(*(values_in(text.replace("_", " ")) for text in texts))

    @cached_property
    def formulas(self) -> dict[Node, set[Figure]]:
        """The arithmetic that gives a table of the document by the size of a household, with its amounts."""
        stated = _values_in(self.document.sentences)
        found: dict[Node, set[Figure]] = {}
        sizes = [Fraction(size) for size in range(1, _LARGEST_HOUSEHOLD + 1)]
        for node in (node for node in self.outline.in_use if isinstance(node, Operation)):
            rows = [Fraction(round(_worked_out(node, size) or 0)) for size in sizes]
            if len({row for row in rows if row in stated and row > 100}) >= _FEWEST_ROWS:
                found[node] = {*rows, *sizes, rows[1] - rows[0]}
        return found

    def findings(self) -> Iterator[Finding]:
        for check in (_changed_quotations, _unquoted_rules, _compare_figures):
            yield from check(self)
        for node in self.outline.nodes:
            yield from boundary_slip(self.outline, node, self.sentences_at)
            yield from joining_slips(self.outline, node, self.sentences_at)

    def gathered(self, findings: list[Finding]) -> Iterator[Finding]:
        """Join the findings about sentences with nothing quoted between them, so that a gap gives one."""
        quoted = sorted(sentence.index for sentence in self.quoted)
        abandoned = {sentence.index for sentence in self.abandoned}
        for kind, alike in grouped(findings, lambda finding: finding.kind).items():
            yield from (f for f in alike if kind not in _LEADS or f.at in abandoned)
            rest = [f for f in alike if kind in _LEADS and f.at not in abandoned]
            gaps = grouped(rest, lambda f: (f.path, bisect_left(quoted, f.at), bisect_right(quoted, f.at)))
            runs = self._firm_apart(list(gaps.values())) if kind == "unquoted" else gaps.values()
            yield from (finding for run in runs for finding in _joined(run))

    def _firm_apart(self, runs: list[list[Finding]]) -> list[list[Finding]]:
        """The runs that surely state a rule, if they are few. All the rest become one, to bury nothing."""
        firm = [run for run in runs if any(_is_firm(self.document.sentences[f.at]) for f in run)]
        if sum(len(_joined(run)) for run in firm) > _MOST_UNQUOTED:
            firm = []
        return [*firm, [finding for run in runs if run not in firm for finding in run]]


def _is_firm(sentence: Sentence) -> bool:
    return any(figure.is_needed for figure in sentence.figures) or bool(_FIRM_WORDS.search(sentence.bare))


def _in_document(kind: str, sentence: Sentence, message: str, about: object = "") -> Finding:
    name = id_of(kind, about, sentence.path, sentence.words)
    return Finding(kind, sentence.line, message, "document", sentence.path, name, at=sentence.index)


def _joined(run: list[Finding]) -> list[Finding]:
    if len(run) <= _MOST_APART:
        return run
    listed = "".join(f"\n{capitalised(where(part.line, part.path))}: {part.message}" for part in run)
    message = f"{_LEADS[run[0].kind]} these {len(run)} sentences:{listed}"
    return [replace(run[0], message=message, id=id_of(*(part.id for part in run)), parts=tuple(run))]


def _changed_quotations(coverage: Coverage) -> Iterator[Finding]:
    for comment, (sentences, is_exact) in coverage.quotations.items():
        is_label = len(words_of(comment.text)) < 4 and not re.search(r"\d|\.$", comment.text)
        if is_exact or is_label:
            continue
        now = " ".join(sentence.bare for sentence in sentences)
        advice = (
            f"At {where(sentences[0].line, sentences[0].path)} it says “{now}” Check the code against that."
            if now
            else "If it is a rule that was withdrawn, remove its code."
        )
        message = f"The document does not say “{comment.text}” {advice}"
        yield in_policy(coverage.outline, "changed_quotation", comment.line, message, (comment.text, now))


def _unquoted_rules(coverage: Coverage) -> Iterator[Finding]:
    """The sentences that seem to state a rule. The rows of a table are checked by their figures instead."""
    choices = [str(option) for fact in coverage.facts for option in fact.type.options]
    choices += [fact.name for fact in coverage.facts if fact.type.kind == "bool"]
    phrases = [f" {' '.join(words_of(choice))} " for choice in choices]
    under_a_rule = False  # Whether a rule leads up to the present list, as in "You must have:".
    for sentence in coverage.document.sentences:
        has_figure = any(figure.is_needed for figure in sentence.figures)
        is_rule = has_figure or bool(_RULE_WORDS.search(sentence.bare))
        under_a_rule = under_a_rule and sentence.kind == "item"
        if sentence.bare.endswith(":") and not has_figure:
            under_a_rule, is_rule = under_a_rule or is_rule, False
        elif under_a_rule:
            # An item that names one of a fact's options is carried out where the fact is tested.
            is_rule = is_rule or not any(phrase in f" {' '.join(sentence.words)} " for phrase in phrases)
        elif sentence.kind in ("heading", "row") or sentence.bare.endswith("?"):
            is_rule = False
        if sentence in coverage.quoted:
            continue
        if comment := coverage.abandoned.get(sentence):
            path, line = coverage.outline.policy.place(comment.line)
            message = f"“{sentence.bare}” is quoted at {where(line, path)}, but has no code there."
            yield _in_document("unquoted", sentence, message, "quoted")
        elif is_rule:
            yield _in_document("unquoted", sentence, f"No code quotes “{sentence.bare}”")


def _compare_figures(coverage: Coverage) -> Iterator[Finding]:
    """A figure that takes the place of its sentence's is reported once, at the code."""
    outline, stated = coverage.outline, _values_in(coverage.document.sentences)
    implicit = coverage.in_words.union(*coverage.formulas.values())
    reported = set()
    for line, figures in sorted(_claimed_figures(coverage).items()):
        quoted = coverage.sentences_at(line)
        # A sentence may be quoted in several places, each carrying out a part.
        heads = {comment.code_line for sentence in quoted for comment in coverage.quoted[sentence]}
        code = with_what_they_use(node for head in heads for node in outline.nodes_under.get(head, ()))
        used = implicit | _figures_in(code)
        lacking = [(sentence, rival) for sentence in quoted for rival in sentence.lacking_from(used)]
        tables = [row for sentence in quoted for row in coverage.document.table_under(sentence)]
        for figure in dict.fromkeys(figures):
            rivals: list[Any] = [(s, f, v) for s, f in lacking for v in f.values if type(v) is type(figure)]
            if rivals and not _is_among(figure, _values_in([*quoted, *tables])):
                sentence, rival, _ = min(rivals, key=lambda each: abs(each[2] - figure))
                reported.add((sentence, rival))
                problem = f" where the document has {rival.written}: “{sentence.bare}”"
            elif figure not in (0, 1) and not _is_among(figure, stated):
                problem = ", which is nowhere in the document."
            else:
                continue
            message = f"The code has {write_value(figure)}{problem}"
            yield in_policy(outline, "figure_not_in_document", line, message, message)
    in_code = implicit | _figures_in(outline.nodes)
    for sentence in coverage.document.sentences:
        if absent := [f.written for f in sentence.lacking_from(in_code) if (sentence, f) not in reported]:
            message = f"The code has no {' or '.join(dict.fromkeys(absent))}: “{sentence.bare}”"
            yield _in_document("figure_not_in_code", sentence, message, absent)


def _claimed_figures(coverage: Coverage) -> dict[int, list[Figure]]:
    """The figures that should come from the document, unlike a place in a list or a change of unit."""
    outline, mechanical = coverage.outline, with_what_they_use(coverage.formulas)
    for node in (node for node in outline.nodes if isinstance(node, Operation)):
        if node.name in ("index", "slice", "round", "round_half_even", "enumerate"):
            mechanical.update(part for operand in node.operands[1:] for part in operand.walk())
        elif node.name in ("*", "/", "//", "%") and figure_of(node.operands[1]) in _UNIT_FACTORS:
            mechanical.add(node.operands[1])
    claimed: dict[int, list[Figure]] = {}
    for node in outline.nodes:
        if isinstance(node, Constant) and node not in mechanical and (figure := figure_of(node)):
            claimed.setdefault(node.span.line, []).append(_unsigned(figure))
    return claimed


def _worked_out(node: Node, size: Fraction) -> Fraction | None:
    """The value of arithmetic on constants, if each count among the facts is `size`."""
    match node:
        case Operation(name="len") | Attribute() if node.type.kind == "int":
            return size
        case Call(function=function) if len(function.body) == 1 and isinstance(function.body[0], Return):
            return _worked_out(function.body[0].value, size)
        case Operation(name="+" | "-" | "*", operands=[left, right]):
            first = _worked_out(left, size)
            second = None if first is None else _worked_out(right, size)
            return None if second is None else ARITHMETIC[node.name](first, second)
    figure = figure_of(node)
    return None if isinstance(figure, date) else figure


def _unsigned(figure: Figure) -> Figure:
    return figure if isinstance(figure, date) else abs(figure)


def _figures_in(code: Iterable[Node]) -> set[Figure]:
    """A date carries out its year too, as in "from April 2024"."""
    figures = {_unsigned(figure) for figure in map(figure_of, code) if figure is not None}
    return figures | {Fraction(day.year) for day in figures if isinstance(day, date)}


def _values_in(sentences: Iterable[Sentence]) -> set[Figure]:
    return {value for sentence in sentences for figure in sentence.figures for value in figure.values}


def _is_among(figure: Figure, stated: set[Figure]) -> bool:
    """Whether a figure is stated. "From April 2024" states the date on which that month starts or ends."""
    if isinstance(figure, date) and figure not in stated and figure < date.max:
        return Fraction(figure.year) in stated and 1 in (figure.day, (figure + timedelta(1)).day)
    return figure in stated


def _wording_of(fact: Field) -> str:
    return f"{fact.name} {fact.question} {fact.type.options}"
