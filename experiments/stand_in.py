"""Made-up replies, of the form and length of real ones, so that the steps after a call run as they would."""

import json
import random
import re
import string
from collections.abc import Mapping
from statistics import fmean
from typing import Any, NamedTuple
from zlib import crc32

import dspy
from pydantic import TypeAdapter

from ..models.calls import ModelCall
from ..policies.source import MAX_SOURCE_CHARACTERS
from ..signatures import PlainAdapter
from ..signatures.prompt import Fields, write_answer
from ..tasks import Problem, Task
from ..translator.writing import MOST_REPAIRS

USUAL_BYTES_PER_TOKEN = 4
# The padding of replies. The longest have one for each token of their cap.
FILLER_TOKEN = "zzzzz"

# Sizes are in characters.
_REASONING_SIZE, _LINE_SIZE, _STATEMENT_SIZE = 480, 80, 36
# A policy quotes its document's rules, but a long document is mostly other text.
_SHORTEST_POLICY, _LONGEST_POLICY, _POLICY_PER_FACT, _MOST_FACTS = 600, 40_000, 300, 40
_SHARE_RIGHT, _DEEPEST_VALUE = 0.7, 4
_NUMBERED_LINE = re.compile(r"^(\d+\. )(.*)", re.MULTILINE)
_OUTCOMES = {"number": ("int", "0"), "date": ("date", "date(2000, 1, 1)"), "span": ("bool", "True")}


class Scene(NamedTuple):
    """The problem that is being answered, if that is known, and the inputs of the predictor that calls."""

    problem: Problem | None = None
    task: Task = Task()
    inputs: Mapping[str, Any] = {}

    def made_up_answer(self, luck: random.Random, worst: bool) -> str:
        """It is right as often as a real model's, since only right answers become demonstrations."""
        gold = self.problem and self.problem.answer
        if gold is not None and (worst or luck.random() < _SHARE_RIGHT):
            return write_answer(gold)
        return next((label for label in self.task.labels if label != gold and self.problem), "0")


class StandIn:
    """Writes a reply of the usual length, or at `worst` one that fills its cap. Equal calls get the same."""

    def __init__(self, call: ModelCall, scene: Scene, worst: bool) -> None:
        self._call, self._scene, self._worst = call, scene, worst
        *earlier, self._shown = texts = [message["content"] for message in call.messages]
        self._demos = list(zip(earlier[1::2], earlier[2::2], strict=False))
        self._random = random.Random("".join([*texts, str(call.options)]))
        usual = fmean([len(reply) for _, reply in self._demos] or [_REASONING_SIZE])
        self._reasoning_size = self._size(usual)

    def reply(self, signature: Any) -> str:
        """`signature` is that of the predictor which calls, if one does."""
        adapter: Any = dspy.settings.adapter or dspy.XMLAdapter()
        if schema := self._call.schema:
            return json.dumps(self._value("", schema, schema.get("$defs"), self._reasoning_size))
        if self._call.choices or not signature:
            return next(iter(self._call.choices), self._prose(self._reasoning_size))
        if isinstance(adapter, PlainAdapter):
            writers = {"answer": self._answer, "policy": self._policy, "facts": self._facts}
            return writers.get(Fields.of(signature).main_outputs[-1], self._translation)()
        schemas = {
            name: TypeAdapter(f.annotation).json_schema() for name, f in signature.output_fields.items()
        }
        size = self._reasoning_size // max(1, len(schemas.keys() - {"answer"}))
        values = {
            name: self._value(name, schema, schema.get("$defs"), size) for name, schema in schemas.items()
        }
        written = adapter.format_assistant_message_content(signature, values)
        # DSPy asks for a chain of thought under another name than the signature gives it.
        return re.sub(r"\breasoning\b", "plan", written) if "`plan`" in self._call.texts[0] else written

    def _size(self, usual: float) -> int:
        cap = self._call.max_tokens
        return cap * len(FILLER_TOKEN) if self._worst else int(min(cap * USUAL_BYTES_PER_TOKEN, usual))

    def _answer(self) -> str:
        last_line = f"\nAnswer: {self._scene.made_up_answer(self._random, self._worst)}"
        reasons = dspy.settings.adapter.reasoning or self._worst
        return (self._prose(self._reasoning_size - len(last_line)) if reasons else "") + last_line

    def _policy(self) -> str:
        """A policy that decides every case. At worst it needs every repair, and has twice the facts."""
        inputs, task = self._scene.inputs, self._scene.task
        usual = min(_SHORTEST_POLICY + len(inputs["document"]), _LONGEST_POLICY)
        facts = min((usual + len(inputs.get("cases", ""))) // _POLICY_PER_FACT, _MOST_FACTS)
        kind, value = _OUTCOMES.get(task.answers) or ("str", repr(task.labels[0]))
        lines, size = ["class Case:"], self._size(usual)
        if self._worst:
            repairs = max(map(int, re.findall(r"unsound_(\d)", self._shown)), default=-1) + 1
            lines.insert(0, f"DRAFT = unsound_{repairs}" if repairs < MOST_REPAIRS else "DRAFT = 0")
            # The last draft must be sound, so that the cases are read too.
            size = size if repairs < MOST_REPAIRS else min(size, MAX_SOURCE_CHARACTERS * 9 // 10)
            facts, value = 2 * facts, f'{value} if c.fact_of_the_case_0 else undecided("")'
        for n in range(facts):
            lines += [f"    fact_of_the_case_{n}: bool", '    """Does this fact hold in your own case?"""']
        # The files of a book are told apart by their notes, and together must stay within one policy's limit.
        file, is_in_book = crc32(str(inputs.get("notes")).encode()), "#===" in inputs.get("written", "")
        for n, question in enumerate(inputs.get("questions") or ["What is the outcome?"]):
            lines.append(f"def outcome_{n}_{file}(c: Case) -> {kind}:\n    {question!r}\n    return {value}")
        code, padding = "\n".join(lines), self._word(size - sum(map(len, lines)))
        return f"```\n{code}\n```\n{padding}" if is_in_book else f"{code}\n# {padding}"

    def _facts(self) -> str:
        """Code that sets no fact. At worst it has a mistake, so that it is asked for again."""
        padding = self._word(self._size(len(self._scene.inputs["scenario"]) * 1.5))
        return f"{padding} = 1" if self._worst else f"pass  # {padding}"

    def _translation(self) -> str:
        """Numbered code, code under comments, or prose, that outgrows its source as the demonstrations do."""
        sources = sum(_source_size(shown) for shown, _ in self._demos)
        growth = sum(len(reply) for _, reply in self._demos) / sources if sources else 1
        size = self._size(growth * _source_size(self._shown))
        example = self._demos[0][1] if self._demos else ""
        if example.startswith("# "):
            openings = [f"# {line}\n" for line in self._shown.splitlines()]
        else:
            openings = [number for number, _ in _NUMBERED_LINE.findall(self._shown) if example[:1] == "1"]
        each = (size - sum(map(len, openings))) // max(1, len(openings))
        return "\n".join(opening + self._code(each) for opening in openings) or self._prose(size)

    def _value(self, name: str, schema: Any, known: Any, size: int, depth: int = 0) -> object:
        """A value of the output `name` that fits a JSON schema, which may refer to those that are `known`."""
        match schema:
            case {"$ref": reference}:
                return self._value(name, known[reference.rpartition("/")[2]], known, size, depth)
            case {"anyOf": options}:
                return self._value(name, options[0 if depth < _DEEPEST_VALUE else -1], known, size, depth)
            case {"type": "object"}:
                parts = schema.get("properties", {}).items()
                return {
                    key: self._value(key, part, known, size // len(parts), depth + 1) for key, part in parts
                }
            case {"items": item}:
                return [self._value(name, item, known, size, depth + 1)] if depth < _DEEPEST_VALUE else []
            case {"type": "boolean" | "null" | "integer" | "number" as kind} if "enum" not in schema:
                return {"boolean": True, "null": None}.get(kind, schema.get("minimum", 1))
        text = self._scene.made_up_answer(self._random, self._worst) if name == "answer" else self._word(size)
        allowed = schema.get("enum") or [schema.get("const", "2000-01-01" if "format" in schema else text)]
        return text if text in allowed else allowed[0]

    def _prose(self, size: int) -> str:
        count = max(1, size // _LINE_SIZE)
        return "\n".join(f"{self._word(size // count - 2)}." for _ in range(count))

    def _code(self, size: int) -> str:
        """Facts with new names. They end in a number, since a probe doubts any other that the case lacks."""
        count = max(1, size // (_LINE_SIZE if self._worst else _STATEMENT_SIZE))
        return ";".join(f"{self._word(size // count - len('_1=True;'))}_1=True" for _ in range(count))

    def _word(self, size: int) -> str:
        """A made-up word. Its random start keeps two replies from matching, and so sharing a later call."""
        start = "".join(self._random.choices(string.ascii_lowercase[:-1], k=4))
        return start + FILLER_TOKEN * round((size - len(start)) / len(FILLER_TOKEN))


def _source_size(shown: str) -> int:
    """The length of the numbered sentences, if there are any, since only those are translated."""
    return sum(len(sentence) for _, sentence in _NUMBERED_LINE.findall(shown)) or len(shown)
