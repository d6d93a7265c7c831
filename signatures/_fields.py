"""Where a signature's fields go in a plain prompt.

The main input is shown as it is, and the main output is the reply itself. Any further field is a line of its
own, such as `Confidence: 0.9`.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast

import dspy
from dspy.adapters.utils import parse_value

_MAIN_NAMES = ("code", "nl")


class Fields(NamedTuple):
    """The names of a signature's fields, by their place in the prompt."""

    main_input: str
    further_inputs: list[str]
    main_outputs: list[str]
    further_outputs: list[str]

    @classmethod
    def of(cls, signature: type[dspy.Signature]) -> "Fields":
        inputs, outputs = list(signature.input_fields), list(signature.output_fields)
        shown = _main(inputs)
        replied = [name for name in ("cot", "answer") if name in outputs]
        if "answer" not in replied:
            replied = [_main(outputs)]
        return cls(
            shown, [n for n in inputs if n != shown], replied, [n for n in outputs if n not in replied]
        )

    @property
    def has_answer(self) -> bool:
        return "answer" in self.main_outputs


def signature_of(predictor: dspy.Predict) -> type[dspy.Signature]:
    """DSPy's annotations allow an instance or None here, but a predictor always holds a class."""
    return cast(type[dspy.Signature], predictor.signature)


def write_lines(names: Iterable[str], values: Mapping[str, Any]) -> list[str]:
    return [f"{_label(name)}: {values[name]}" for name in names if values.get(name) not in (None, "")]


def ask_for_lines(signature: type[dspy.Signature], names: Iterable[str]) -> list[str]:
    """A sentence of the reply's format for each further output."""
    sentences = []
    for name in names:
        field: Any = signature.output_fields[name]
        described = field.json_schema_extra["desc"]
        # DSPy describes a field that has no description as "${name}".
        meaning = f"the {_label(name).lower()}" if described.startswith("${") else described.rstrip(".")
        kind = "" if field.annotation is str else f" ({_type_name(field.annotation)})"
        sentences.append(f'Also write one line with "{_label(name)}:" and {meaning}{kind}.')
    return sentences


def find_lines(names: Iterable[str], reply: str) -> tuple[dict[str, str], str]:
    """What the reply's last line for each of the further outputs says, and the rest of the reply."""
    found: dict[str, str] = {}
    for name in names:
        line = re.compile(rf"^[ \t*#-]*{re.escape(_label(name))}\**:\**(.*)\n?", re.IGNORECASE | re.MULTILINE)
        if written := line.findall(reply):
            found[name] = written[-1].strip()
        reply = line.sub("", reply)
    return found, reply


def take_lines(
    signature: type[dspy.Signature], names: Sequence[str], reply: str
) -> tuple[dict[str, Any], str]:
    """The further outputs, None where missing or of the wrong type, and the rest of the reply."""
    found, rest = find_lines(names, reply)
    values: dict[str, Any] = dict.fromkeys(names)
    for name, text in found.items():
        with suppress(ValueError):
            values[name] = parse_value(text, signature.output_fields[name].annotation)
    return values, rest


def _main(names: list[str]) -> str:
    return next((name for name in _MAIN_NAMES if name in names), names[0])


def _label(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _type_name(annotation: Any) -> str:
    return annotation.__name__ if isinstance(annotation, type) else str(annotation).replace("typing.", "")
