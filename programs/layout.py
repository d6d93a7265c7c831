"""A problem's sentences, laid out as text, as a numbered list, or as comments over their code."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import count

from ..tasks import split_sentences
from ..tasks.listing import PART_HEADINGS, Block, join_blocks

# The sentences of each part of a problem that has any, by the part's name.
Parts = Mapping[str, Sequence[str]]

# Many problems share a document.
_document_sentences = lru_cache(32)(split_sentences)


def problem_parts(document: str, scenario: str, history: str, question: str) -> dict[str, list[str]]:
    parts = {
        "document": list(_document_sentences(document)),
        "scenario": split_sentences(scenario),
        "history": [line.strip() for line in history.splitlines() if line.strip()],
        "question": [" ".join(question.split())],
    }
    return {name: sentences for name, sentences in parts.items() if any(sentences)}


def sentences_in(parts: Parts) -> list[str]:
    return [sentence for part in parts.values() for sentence in part]


def lay_out_text(parts: Parts) -> str:
    return "\n".join(line for name, sentences in parts.items() for line in (PART_HEADINGS[name], *sentences))


def lay_out_numbered(parts: Parts) -> str:
    numbers = count(1)
    numbered = {name: [f"{next(numbers)}. {each}" for each in part] for name, part in parts.items()}
    return lay_out_text(numbered)


def lay_out_code(parts: Parts, codes: Sequence[str | None]) -> str:
    remaining, blocks = iter(codes), []
    for name, sentences in parts.items():
        blocks.append(Block(PART_HEADINGS[name]))
        blocks += [Block(sentence, next(remaining) or "") for sentence in sentences]
    return join_blocks(blocks)
