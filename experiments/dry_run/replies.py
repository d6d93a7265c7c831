"""Made-up replies, of the form and length of real ones, so that the steps after a call run as they would."""

import json
import random
import re
import string
from collections.abc import Callable, Iterator, Mapping
from statistics import fmean
from typing import Any, NamedTuple
from zlib import crc32

import dspy
from pydantic import create_model

from ...models.calls import ModelCall
from ...policies.limits import MAX_SOURCE_CHARACTERS
from ...programs.stage import Stage
from ...signatures import PlainAdapter
from ...signatures.prompt import write_answer
from ...tasks import Problem, Task
from ...tasks.listing import PART_HEADINGS
from ...translator.writing import MOST_REPAIRS

Schema = Mapping[str, Any]

USUAL_BYTES_PER_TOKEN = 4
# The padding of the longest replies. It counts as one token when a later prompt quotes it.
FILLER_TOKEN = "zzzzz"

_USUAL_REASONING_SIZE = 480
_USUAL_LINE_SIZE, _USUAL_STATEMENT_SIZE, _USUAL_PHRASE_SIZE = 120, 36, 24
_SHORTEST_LINE_SIZE = 80
_SHARE_RIGHT, _SHARE_GIVEN = 0.7, 0.7
_DEEPEST_VALUE = 4
_HEADINGS = frozenset(PART_HEADINGS.values())
_NUMBERED_LINE = re.compile(r"^(\d+)\. (.*)", re.MULTILINE)
# A policy quotes its document's rules, but a long document is mostly other text. Sizes are in characters.
_SHORTEST_POLICY, _LONGEST_POLICY, _POLICY_PER_FACT = 600, 40_000, 300
_MOST_FACTS = 40
_DRAFT_NUMBER = re.compile(r"^DRAFT = unsound_(\d)$", re.MULTILINE)


class Scene(NamedTuple):
    """The problem that is being answered, if that is known, and the inputs of the predictor that calls."""

    problem: Problem | None = None
    task: Task = Task()
    inputs: Mapping[str, Any] = {}


def write_reply(call: ModelCall, scene: Scene, *, worst: bool) -> str:
    """A reply of the usual length, or at `worst` one that fills its cap. Equal calls get equal replies."""
    return _Writer(call, scene, worst).reply()


def made_up_answer(scene: Scene, luck: random.Random, *, worst: bool) -> str:
    """An answer that is right as often as a real model's, since only right ones become demonstrations."""
    gold = scene.problem and scene.problem.answer
    if gold is not None and (worst or luck.random() < _SHARE_RIGHT):
        return write_answer(gold)
    return next((label for label in scene.task.labels if label != gold and scene.problem), "0")


class _Writer:
    def __init__(self, call: ModelCall, scene: Scene, worst: bool) -> None:
        self._call, self._scene, self._worst = call, scene, worst
        texts = [message["content"] for message in call.messages]
        self._shown = texts[-1]
        self._demos = [
            (texts[place - 1], texts[place])
            for place, message in enumerate(call.messages)
            if message["role"] == "assistant"
        ]
        self._random = random.Random("".join([*texts, str(call.options)]))

    def reply(self) -> str:
        if self._call.choices:
            return self._call.choices[0]
        caller = (dspy.settings.caller_modules or [None])[-1]
        adapter: Any = dspy.settings.adapter or dspy.XMLAdapter()
        signature: Any = getattr(caller, "signature", None)
        if schema := self._call.schema:
            return json.dumps(self._filled(schema))
        if isinstance(caller, Stage) and isinstance(adapter, PlainAdapter):
            writers = {"answer": self._answer_after_reasoning, "policy": self._policy, "facts": self._facts}
            return writers.get(caller.places.main_outputs[-1], self._rewritten)()
        if isinstance(caller, dspy.Predict):
            outputs: Any = {name: (field.annotation, ...) for name, field in signature.output_fields.items()}
            schema = create_model("Outputs", **outputs).model_json_schema()
            values: Any = self._filled(schema)
            # DSPy asks for a chain of thought under another name than the signature gives it.
            asked = "plan" if "<plan>" in self._call.messages[0]["content"] else "reasoning"
            return adapter.format_assistant_message_content(signature, values).replace(
                "reasoning>", f"{asked}>"
            )
        return self._prose(self._reasoning_size())

    def _size(self, usual: float) -> int:
        cap = self._call.max_tokens
        return cap * len(FILLER_TOKEN) if self._worst else int(min(cap * USUAL_BYTES_PER_TOKEN, usual))

    def _reasoning_size(self) -> int:
        return self._size(fmean([len(reply) for _, reply in self._demos] or [_USUAL_REASONING_SIZE]))

    def _grown(self, text: str, source_of: Callable[[str], str] = str) -> float:
        """The length of `text`, grown by as much as the demonstrations' replies outgrow their sources."""
        sources = sum(len(source_of(shown)) for shown, _ in self._demos)
        return len(source_of(text)) * (
            sum(len(reply) for _, reply in self._demos) / sources if sources else 1
        )

    def _answer_after_reasoning(self) -> str:
        last_line = f"\nAnswer: {self._answer()}"
        reasons = dspy.settings.adapter.reasoning or self._worst
        return (self._prose(self._reasoning_size() - len(last_line)) if reasons else "") + last_line

    def _answer(self) -> str:
        return made_up_answer(self._scene, self._random, worst=self._worst)

    def _policy(self) -> str:
        """A policy that decides every case. At worst it needs every repair, and has twice the facts."""
        inputs, task = self._scene.inputs, self._scene.task
        usual = min(_SHORTEST_POLICY + len(inputs["document"]), _LONGEST_POLICY)
        facts = min((usual + len(inputs.get("cases", ""))) // _POLICY_PER_FACT, _MOST_FACTS) * (
            1 + self._worst
        )
        kind, value = {"number": ("int", "0"), "date": ("date", "date(2000, 1, 1)")}.get(
            task.answers, ("str", repr(task.labels[0])) if task.labels else ("bool", "True")
        )
        lines, size = [], self._size(usual)
        # The files of a book are told apart by their notes, and together must stay within one policy's limit.
        file, is_in_book = crc32(str(inputs.get("notes")).encode()), "#===" in inputs.get("written", "")
        if self._worst:
            repairs = max(map(int, _DRAFT_NUMBER.findall(self._shown)), default=-1) + 1
            lines.append(f"DRAFT = unsound_{repairs}" if repairs < MOST_REPAIRS else "DRAFT = 0")
            # The last draft must be sound, so that the cases are read too.
            size = size if repairs < MOST_REPAIRS else min(size, MAX_SOURCE_CHARACTERS * 9 // 10)
            value += ' if c.fact_of_the_case_0 else undecided("")'
        lines.append("class Case:")
        for n in range(facts):
            lines += [f"    fact_of_the_case_{n}: bool", '    """Does this fact hold in your own case?"""']
        for n, question in enumerate(inputs.get("questions") or ["What is the outcome?"]):
            lines += [
                f"def outcome_{n}_{file}(c: Case) -> {kind}:",
                f"    {question!r}",
                f"    return {value}",
            ]
        padding = self._word(size - sum(map(len, lines)))
        if is_in_book:
            return "\n".join(["```", *lines, "```", padding])
        return "\n".join([*lines[:-1], f"    # {padding}", lines[-1]])

    def _facts(self) -> str:
        """Code that sets no fact. At worst it has a mistake, so that it is asked for again."""
        padding = self._word(self._size(len(self._scene.inputs["scenario"]) * 3 // 2))
        return f"{padding} = 1" if self._worst else f"pass  # {padding}"

    def _rewritten(self) -> str:
        """A reply in the form of the demonstrations: numbered code, code under comments, or prose."""
        example = self._demos[0][1] if self._demos else ""
        if _NUMBERED_LINE.match(example) and _NUMBERED_LINE.search(self._shown):
            return self._numbered_code()
        if example.startswith("# "):
            return self._commented_code()
        lines = fmean([len(reply.splitlines()) for _, reply in self._demos] or [1])
        return self._prose(self._size(self._grown(self._shown)), lines)

    def _numbered_code(self) -> str:
        size = self._size(self._grown(self._shown, _numbered_sentences))
        growth = size / max(1, len(_numbered_sentences(self._shown)))
        return "\n".join(
            f"{found[1]}. {self._code(int(len(found[2]) * growth) - len('1. '), is_rule)}"
            for line, is_rule in _lines_and_rules(self._shown)
            if (found := _NUMBERED_LINE.match(line))
        )

    def _commented_code(self) -> str:
        lines = list(_lines_and_rules(self._shown))
        sentences = sum(line not in _HEADINGS for line, _ in lines)
        comments = len(self._shown) + len("# \n") * len(lines)
        each = (self._size(self._grown(self._shown)) - comments) // max(1, sentences)
        return "\n".join(
            f"# {line}" if line in _HEADINGS else f"# {line}\n{self._code(each, is_rule)}"
            for line, is_rule in lines
        )

    def _filled(self, schema: Schema) -> object:
        """A value that fits a JSON schema. The strings at its top share the length of a reply."""
        texts = [name for name, part in schema.get("properties", {}).items() if part.get("type") == "string"]
        share = self._reasoning_size() // max(1, len(set(texts) - {"answer"}))

        def value(part: Schema, name: str, depth: int) -> object:
            if "$ref" in part:
                return value(schema["$defs"][part["$ref"].rpartition("/")[2]], name, depth)
            if options := part.get("anyOf"):
                is_given = depth < _DEEPEST_VALUE and (self._worst or self._random.random() < _SHARE_GIVEN)
                return value(options[0], name, depth) if is_given or {"type": "null"} not in options else None
            if allowed := part.get("enum", [part["const"]] if "const" in part else []):
                return answer if name == "answer" and (answer := self._answer()) in allowed else allowed[0]
            kind = part.get("type", "string")
            match kind if isinstance(kind, str) else kind[0]:
                case "object":
                    inner = part.get("properties", {})
                    return {key: value(inner[key], key, depth + 1) for key in inner}
                case "array":
                    return [value(part.get("items", {}), name, depth + 1)] if depth < _DEEPEST_VALUE else []
                case "string" if part.get("format") == "date":
                    return "2000-01-01"
                case "string" if name == "answer":
                    return self._answer()
                case "string":
                    return self._word(share if depth == 1 else _USUAL_PHRASE_SIZE)
                case other:
                    return {"boolean": True, "null": None}.get(other, part.get("minimum", 1))

        return value(schema, "", 0)

    def _prose(self, size: int, lines: float | None = None) -> str:
        count = size // _SHORTEST_LINE_SIZE if self._worst else lines or size / self._usual_line_size()
        count = max(1, round(count))
        return "\n".join(f"{self._word(size // count - 2)}." for _ in range(count))

    def _usual_line_size(self) -> float:
        return fmean(
            [len(line) + 1 for _, reply in self._demos for line in reply.splitlines()] or [_USUAL_LINE_SIZE]
        )

    def _code(self, size: int, is_rule: bool) -> str:
        """A rule is a condition, and anything else sets facts. At worst it is both, with many new names."""
        if self._worst:
            count = max(2, size // _SHORTEST_LINE_SIZE)
            *facts, last = (self._word(size // count - len("=1;")) for _ in range(count))
            return "".join(f"{name}=1;" for name in facts) + f"{last}=x"
        if is_rule:
            name = self._word((size - len("if : _x = True")) // 2)
            return f"if {name}: {name}_x = True"
        count = max(1, round(size / _USUAL_STATEMENT_SIZE))
        return "; ".join(f"{self._word((size + 2) // count - len(' = True; '))} = True" for _ in range(count))

    def _word(self, size: int) -> str:
        """A made-up word. Its random start keeps two replies from matching, and so sharing a later call."""
        start = "".join(self._random.choices(string.ascii_lowercase[:-1], k=4))
        return start + FILLER_TOKEN * round((size - len(start)) / len(FILLER_TOKEN))


def _numbered_sentences(text: str) -> str:
    return "".join(sentence for _, sentence in _NUMBERED_LINE.findall(text))


def _lines_and_rules(text: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it stands under the document's heading."""
    heading = ""
    for line in text.splitlines():
        heading = line if line in _HEADINGS else heading
        yield line, heading == PART_HEADINGS["document"]
