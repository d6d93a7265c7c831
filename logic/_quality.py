"""Mechanical measures of how faithful and how complete translations are."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ..tasks.listing import PART_HEADINGS, split_blocks
from ._listing import QUESTION_NAME, CodeLine, is_code_name, outside_brackets, read_code_listing

_IMPLICATIONS = ("=>", "->")
_BUILT_IN = frozenset({"abs", "all", "any", "len", "max", "min", "print", "range", "round", "sum"})


def translation_quality(translations: Iterable[tuple[Sequence[str], str]]) -> dict[str, float]:
    """Measure pairs of source sentences and commented code. A figure with nothing to count is 0.

    - `sentences_kept`: % of source sentences that are comments, white space and a final period aside.
    - `sentences_without_code`: % of comments, headings aside, that have no code before the next comment.
    - `missing_question`, `if_without_body`: % of translations.
    - `unset_names`: mean number of names, or predicates in logic rules, that are used but never set.
    - `lines_of_code`: mean number of lines that are neither blank nor comments.
    - `condition_share`: % of those lines that are an `if`, an `elif` or a logic rule.

    >>> translation_quality([(["I am 34."], "# I am 34.\\nage = 34")])["sentences_kept"]
    100.0
    """
    total = Counter[str]()
    for sentences, code in translations:
        total.update(_counts(sentences, code))

    def mean(count: str, among: str = "translations") -> float:
        return total[count] / total[among] if total[among] else 0.0

    return {
        "translations": total["translations"],
        "sentences_kept": 100 * mean("kept", "sentences"),
        "sentences_without_code": 100 * mean("uncoded", "comments"),
        "missing_question": 100 * mean("missing_question"),
        "if_without_body": 100 * mean("if_without_body"),
        "unset_names": mean("unset_names"),
        "lines_of_code": mean("lines"),
        "condition_share": 100 * mean("conditions", "lines"),
    }


def _counts(sentences: Sequence[str], code: str) -> dict[str, int]:
    blocks, listing = split_blocks(code), read_code_listing(code)
    comments = [block for block in blocks if block.sentence not in ("", *PART_HEADINGS.values())]
    sources = Counter(filter(None, map(_comparable, sentences)))
    lines = listing.lines
    return {
        "translations": 1,
        "sentences": sources.total(),
        "kept": (sources & Counter(_comparable(block.sentence) for block in blocks)).total(),
        "comments": len(comments),
        "uncoded": sum(not block.code for block in comments),
        "missing_question": not any(ln.marks_answer or ln.tokens[:2] == (QUESTION_NAME, "=") for ln in lines),
        "if_without_body": any(
            listing.lacks_body(index) for index, line in enumerate(lines) if line.tokens[0] in ("if", "elif")
        ),
        "unset_names": len(_unset_names(lines)),
        "lines": sum(len(block.code.splitlines()) for block in blocks),
        "conditions": sum(ln.tokens[0] in ("if", "elif") or _implication(ln) is not None for ln in lines),
    }


def _comparable(sentence: str) -> str:
    # A Markdown title's own `#` signs merge with the comment's.
    return "".join(sentence.split()).lstrip("#").removesuffix(".")


def _implication(line: CodeLine) -> int | None:
    return next((index for index, token in enumerate(line.tokens) if token in _IMPLICATIONS), None)


def _unset_names(lines: list[CodeLine]) -> set[str]:
    is_logic = any(_implication(line) is not None for line in lines)

    def names(tokens: Sequence[str]) -> set[str]:
        # The arguments of a predicate are things, which nothing sets.
        pairs = zip(tokens, [*tokens[1:], ""], strict=False)
        return {name for name, after in pairs if is_code_name(name) and (after == "(" or not is_logic)}

    used, assigned = set[str](), set[str]()
    for line in lines:
        tokens, arrow = line.tokens, _implication(line)
        sign = next((index for index, token in outside_brackets(tokens[:arrow]) if token == "="), None)
        if line.opens_body:
            used |= names(tokens)
        elif arrow is None and sign is None:
            assigned |= names(tokens)
        else:
            start, end = sign or 0, len(tokens) if arrow is None else arrow
            assigned |= names(tokens[:start]) | names(tokens[end:])
            used |= names(tokens[start:end])
    return used - assigned - _BUILT_IN
