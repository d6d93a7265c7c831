"""The facts of a policy as a form for a model to fill in: a list in words, and a JSON schema."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...policies import Field, Outcome, Type

Schema = dict[str, object]

# No fact has this name, since a name holds no space.
OUTCOME_KEY, NO_OUTCOME = "question asked", "another"
_LIST_FORMAT = (
    'A list is an array with {"quote": ..., "value": ...} for each item, in the order stated. If the '
    "scenario says that there are none, give one item whose value is null."
)
_LONGEST_REPEATED = 80
_KINDS = {"bool": "true or false", "int": "number", "float": "number", "str": "text", "date": "date"}


class Blank(NamedTuple):
    """One fact to find. The fields of a record are blanks of their own, with dotted paths."""

    path: str
    type: Type
    question: str


def blanks_of(fields: Sequence[Field], within: str = "") -> Iterator[Blank]:
    for field in fields:
        path = within + field.name
        if field.type.kind != "record" or field.type.optional:
            yield Blank(path, field.type, field.question)
        if field.type.kind == "record":
            yield from blanks_of(field.type.fields, f"{path}.")


def form_text(blanks: Sequence[Blank], outcomes: Sequence[Outcome]) -> str:
    """`outcomes` are those to choose from, where it is not known which of them the question asks for."""
    lines, first_with = ["Facts:"], {}
    for blank in blanks:
        words = _blank_words(blank.type)
        earlier = first_with.setdefault(words, blank.path)
        if earlier != blank.path and len(words) > _LONGEST_REPEATED:
            words = f"the same choices as {earlier}"
        lines.append(f"{blank.path} ({words}): {blank.question}")
    if any(blank.type.kind == "list" for blank in blanks):
        lines.append(_LIST_FORMAT)
    if outcomes:
        lines += [
            f'Under "{OUTCOME_KEY}", name the one of these that asks the same as the question, so that the '
            f'two have the same answer, or else "{NO_OUTCOME}":',
            *(f"{outcome.name}: {outcome.question}" for outcome in outcomes),
        ]
    return "\n".join(lines)


def form_request(blanks: Sequence[Blank], outcomes: Sequence[Outcome], scenario: str) -> str:
    """The form comes first, so that the requests about one policy share their opening."""
    return f"{form_text(blanks, outcomes)}\n\nScenario:\n{scenario}"


def form_schema(blanks: Sequence[Blank], outcomes: Sequence[Outcome]) -> Schema:
    """A `response_format` in the strict form that OpenAI and Azure take."""
    properties = {blank.path: _or_null(_blank_schema(blank.type)) for blank in blanks}
    # A schema is paid for as part of every prompt, so what repeats is defined once.
    forms = list(properties.values())
    shared = {path: form for path, form in properties.items() if forms.count(form) > 1}
    names = {str(form): f"f{forms.index(form)}" for form in shared.values()}
    properties |= {path: {"$ref": f"#/$defs/{names[str(form)]}"} for path, form in shared.items()}
    if outcomes:
        properties[OUTCOME_KEY] = {"type": "string", "enum": [*(o.name for o in outcomes), NO_OUTCOME]}
    schema = _object(properties)
    if shared:
        schema["$defs"] = {names[str(form)]: form for form in shared.values()}
    return {"type": "json_schema", "json_schema": {"name": "facts", "strict": True, "schema": schema}}


def _blank_words(kind: Type) -> str:
    if kind.kind == "record":
        return "true if there is one, false if there is none"
    return _type_words(kind) + ("; the value is null if it says that there is none" if kind.optional else "")


def _type_words(kind: Type) -> str:
    if kind.kind == "literal":
        return "one of " + " | ".join(map(str, kind.options))
    if kind.kind == "list" and kind.item:
        return f"list of {_type_words(kind.item)}"
    if kind.kind == "record":
        fields = (f"{field.name} ({_type_words(field.type)}): {field.question}" for field in kind.fields)
        return "{" + " ".join(fields) + "}"
    return _KINDS[kind.kind]


def _blank_schema(kind: Type) -> Schema:
    if kind.kind == "list" and kind.item:
        return {"type": "array", "items": _quoted(_or_null(_value_schema(kind.item)))}
    if kind.kind == "record":
        return _quoted({"type": "boolean"})
    return _quoted(_or_null(_value_schema(kind)) if kind.optional else _value_schema(kind))


def _value_schema(kind: Type) -> Schema:
    if kind.kind == "literal":
        return {"type": "string", "enum": list(map(str, kind.options))}
    if kind.kind == "list" and kind.item:
        return {"type": "array", "items": _value_schema(kind.item)}
    if kind.kind == "record":
        return _object({field.name: _or_null(_value_schema(field.type)) for field in kind.fields})
    return {"type": {"bool": "boolean", "int": "number", "float": "number"}.get(kind.kind, "string")}


def _quoted(value: Schema) -> Schema:
    return _object({"quote": {"type": "string"}, "value": value})


def _or_null(schema: Schema) -> Schema:
    is_plain = len(schema) == 1
    return {"type": [schema["type"], "null"]} if is_plain else {"anyOf": [schema, {"type": "null"}]}


def _object(properties: dict[str, Schema]) -> Schema:
    required = list(properties)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
