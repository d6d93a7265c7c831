"""ConditionalQA (Sun et al., 2022): questions on long government pages, with the oracle retriever."""

import re
from collections.abc import Iterator

from .._problem import Problem
from .._task import Task
from ._benchmark import Benchmark, Rows

_HEADING = re.compile(r"<h[1-4]>")
_OFFICIAL = "https://raw.githubusercontent.com/haitian-sun/ConditionalQA/HEAD/v1_0"


def _convert(rows: Rows, documents: Rows) -> Iterator[Problem | str]:
    pages = {page["url"]: page["contents"] for page in documents}
    for row in rows:
        evidence = row.get("evidences", [])
        if row["url"] not in pages:
            yield "page missing"
        elif not set(evidence) <= set(pages[row["url"]]):
            yield "evidence missing from the page"
        else:
            yield Problem(
                id=row["id"],
                document=_oracle_passage(pages[row["url"]], set(evidence)),
                origin=row["url"],
                scenario=row["scenario"],
                question=row["question"],
                answer=tuple(text for text, _conditions in row["answers"]) if "answers" in row else None,
                rationale="\n".join(" ".join(element.split()) for element in evidence),
            )


def _oracle_passage(elements: list[str], evidence: set[str]) -> str:
    """The page's first section, and every section that holds some of the gold evidence."""
    sections: list[list[str]] = []
    for element in elements:
        if not sections or _HEADING.search(element):
            sections.append([])
        sections[-1].append(element)
    kept = sections[:1] + [section for section in sections[1:] if evidence.intersection(section)]
    return "\n".join(element for section in kept for element in section)


CONDITIONALQA = Benchmark(
    task=Task(name="conditionalqa", labels=(), metric="f1", truth={"true": "yes", "false": "no"}),
    urls=tuple(f"{_OFFICIAL}/{name}.json" for name in ("train", "dev", "documents")),
    folders=(
        "conditionalqa/v1_0",
        *(f"conditionalqa/ConditionalQA{suffix}/v1_0" for suffix in ("", "-master", "-main")),
    ),
    files={"train": "train.json", "dev": "dev.json", "test": "test.json"},
    shared_files=("documents.json",),
    convert=_convert,
)
