"""The benchmarks, and how their files are found and read. To add one, describe it in `BENCHMARKS`."""

import json
import logging
import os
import re
import shutil
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..support import CodePromptingError, InputError, cache_directory, replacing
from ..tables.text import library_errors
from .sentences import split_sentences
from .task import Problem, Task, TaskData, history_line

_Records = list[dict[str, Any]]
_LABELS = {"proved": "yes", "disproved": "no", "unknown": "unknown"}
_DECISIONS = {"Yes": "yes", "No": "no"}
_ANSWER_PHRASE = re.compile(r',? and the answer is "\w+"(?=\.?$)')
_CONDITIONALQA_FILES = "https://raw.githubusercontent.com/haitian-sun/ConditionalQA/HEAD/v1_0"


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """A task, where its files are, and how their rows become problems.

    `urls` is one zip archive, or the JSON files themselves. `folders` are the places that may hold the
    files, in the archive or under a data directory. `files` names each split's file, and must have "dev".
    `convert` takes one split's rows, then the rows of each `shared_files` entry, and yields for each row a
    problem or the reason for skipping it.
    """

    task: Task
    urls: tuple[str, ...]
    folders: tuple[str, ...]
    files: dict[str, str]
    convert: Callable[..., Iterable[Problem | str]]
    shared_files: tuple[str, ...] = ()
    aliases: dict[str, str] = field(default_factory=dict)

    def load(self, data_dir: str | Path | None, cache_dir: str | Path | None) -> TaskData:
        if data_dir is not None:
            return self._read(Path(data_dir).expanduser())
        downloads = cache_directory(cache_dir) / "benchmarks"
        if self.urls[0].endswith(".zip"):
            with zipfile.ZipFile(_download_once(self.urls[0], downloads)) as archive:
                return self._read(zipfile.Path(archive))
        for url in self.urls:
            _download_once(url, downloads / self.folders[0])
        return self._read(downloads)

    def _read(self, root: Path | zipfile.Path) -> TaskData:
        """`root` may be at any level of a known layout."""
        name, layouts = self.task.name, [folder.split("/") for folder in self.folders]
        places = [root.joinpath(*steps[start:]) for start in range(3) for steps in layouts if steps[start:]]
        # The files' own folder is known by its name, since all BoardgameQA depths use the same file names.
        places += [root for steps in layouts if steps[-1] == root.name]
        if not (folder := next((place for place in places if (place / self.files["dev"]).is_file()), None)):
            advice = "Point --data-dir at the official files, unpacked, or omit it to download them."
            raise InputError(f"{root} holds no {name} data in {self.folders[0]}. {advice}")
        parts, skipped = dict[str, list[Problem]](), Counter[str]()
        for split in (split for split, file in self.files.items() if (folder / file).exists()):
            files = [folder / file for file in (self.files[split], *self.shared_files)]
            with library_errors(" or ".join(map(str, files)), f"{name} data", f"Get it from {self.urls[0]}."):
                results = list(self.convert(*(json.loads(file.read_bytes()) for file in files)))
            problems = [result for result in results if isinstance(result, Problem)]
            if any(problem.answer is not None for problem in problems):
                parts[split] = problems
            skipped.update(f"{split}: {result}" for result in results if isinstance(result, str))
        return TaskData(task=self.task, parts=parts, skipped=dict(skipped), aliases=dict(self.aliases))


def _download_once(url: str, folder: Path) -> Path:
    """The local copy of a zip or JSON file. CODE_PROMPTING_MIRROR replaces all of `url` but the name."""
    name = url.rpartition("/")[2]
    if (target := folder / name).exists():
        return target
    # Together these take longer to import than the rest of the package.
    from http.client import HTTPException
    from urllib.request import urlopen

    if mirror := os.environ.get("CODE_PROMPTING_MIRROR"):
        url = f"{mirror.rstrip('/')}/{name}"
    logging.getLogger(__name__).info("Downloading %s", url)
    try:
        with replacing(target) as scratch:
            with urlopen(url, timeout=60) as response, scratch.open("wb") as file:
                shutil.copyfileobj(response, file)
            # A cut connection or a proxy's sign-in page must not be cached as the data.
            if name.endswith(".zip"):
                zipfile.ZipFile(scratch).close()
            else:
                json.loads(scratch.read_bytes())
    except (OSError, ValueError, HTTPException, zipfile.BadZipFile) as error:
        raise CodePromptingError(
            f"Could not download {url}: {error}. Try again, or fetch and unpack it yourself and pass "
            "--data-dir, or set CODE_PROMPTING_MIRROR to an address that serves it."
        ) from error
    return target


def _boardgameqa(rows: _Records) -> Iterator[Problem]:
    """BoardgameQA (Kazemi et al., 2023): defeasible rules, at reasoning depths 1 to 3."""
    for index, row in enumerate(rows):
        yield Problem(
            id=str(index),
            document=f"{row['rules']} {row['preferences']}".strip(),
            scenario=row["facts"].strip(),
            question=row["example"].rpartition(". ")[2].strip(),
            answer=_LABELS[row["label"]] if row.get("label") else None,
            rationale="\n".join(split_sentences(_ANSWER_PHRASE.sub("", row.get("proof", "").strip()))),
        )


BOARDGAMEQA = [
    Benchmark(
        task=Task(name=f"bgqa{depth}", dialect="logic"),
        urls=("https://storage.googleapis.com/gresearch/BoardgameQA/BoardgameQA.zip",),
        folders=(f"boardgameqa/depth{depth}", f"boardgameqa/BoardgameQA/BoardgameQA-Main-depth{depth}"),
        files={"train": "train.json", "dev": "valid.json", "test": "test.json"},
        convert=_boardgameqa,
        aliases={"proved": "yes", "disproved": "no"},
    )
    for depth in (1, 2, 3)
]


def _sharc(rows: _Records) -> Iterator[Problem]:
    """ShARC (Saeidi et al., 2018): conversations about rule texts, as a three-way classification."""
    for row in rows:
        turns = [(turn["follow_up_question"], turn["follow_up_answer"]) for turn in row["history"]]
        yield Problem(
            id=row["utterance_id"],
            document=row["snippet"],
            scenario=row["scenario"],
            history="\n".join(history_line(*turn) for turn in turns),
            question=row["question"],
            # A follow-up question and "Irrelevant" both mean that the text does not decide the matter.
            answer=_DECISIONS.get(row["answer"], "unknown") if row.get("answer") else None,
            follow_up="" if row.get("answer") in _DECISIONS else row.get("answer") or "",
        )


SHARC = Benchmark(
    task=Task(name="sharc"),
    urls=("https://sharc-data.github.io/data/sharc1-official.zip",),
    folders=("sharc/json", "sharc/sharc1-official/json"),
    files={"train": "sharc_train.json", "dev": "sharc_dev.json", "test": "sharc_test.json"},
    convert=_sharc,
    aliases={"not enough information": "unknown"},
)


def _conditionalqa(rows: _Records, documents: _Records) -> Iterator[Problem | str]:
    """ConditionalQA (Sun et al., 2022): questions on long government pages, with the oracle retriever."""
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
        if not sections or re.search("<h[1-4]>", element):
            sections.append([])
        sections[-1].append(element)
    kept = sections[:1] + [section for section in sections[1:] if evidence.intersection(section)]
    return "\n".join(element for section in kept for element in section)


CONDITIONALQA = Benchmark(
    task=Task(name="conditionalqa", labels=()),
    urls=tuple(f"{_CONDITIONALQA_FILES}/{name}.json" for name in ("train", "dev", "documents")),
    folders=(
        "conditionalqa/v1_0",
        *(f"conditionalqa/ConditionalQA{suffix}/v1_0" for suffix in ("", "-master", "-main")),
    ),
    files={"train": "train.json", "dev": "dev.json", "test": "test.json"},
    shared_files=("documents.json",),
    convert=_conditionalqa,
)

BENCHMARKS = {benchmark.task.name: benchmark for benchmark in (*BOARDGAMEQA, SHARC, CONDITIONALQA)}
