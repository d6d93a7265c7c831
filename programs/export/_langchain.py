"""A serialized `ChatPromptTemplate` for each stage."""

from typing import Any

from ._description import Description, Exported, StagePrompt
from ._steps import caller_notes
from ._text import fenced, guide, json_text

_MESSAGE_TYPES = {"system": "SystemMessage", "user": "HumanMessage", "assistant": "AIMessage"}
_USAGE = """from pathlib import Path
from langchain_core.load import loads

prompt = loads(Path("answer.langchain.json").read_text(encoding="utf-8"), allowed_objects="core")
messages = prompt.format_messages(input="...")"""
_NOTE = "Each prompt's `metadata` holds its `model` and `settings`. Pass them to your chat model."


def export(program: Description) -> Exported:
    files = {f"{stage.name}.langchain.json": json_text(_template(stage)) for stage in program.stages}
    notes = [*caller_notes(program), _NOTE]
    readme = guide(program, "LangChain", fenced(_USAGE, "python"), notes)
    return Exported(files | {"README.langchain.md": readme}, notes)


def _template(stage: StagePrompt) -> dict[str, Any]:
    # A message object is literal, whereas a template would take the braces in code for variables.
    fixed = [
        _serialized(f"schema.messages.{_MESSAGE_TYPES[message['role']]}", content=message["content"])
        for message in stage.fixed_messages()
    ]
    slot = _serialized(
        "prompts.prompt.PromptTemplate",
        input_variables=["input"],
        template="{input}",
        template_format="f-string",
    )
    return _serialized(
        "prompts.chat.ChatPromptTemplate",
        input_variables=["input"],
        metadata={"model": stage.served_name(), "settings": stage.settings()},
        messages=[*fixed, _serialized("prompts.chat.HumanMessagePromptTemplate", prompt=slot)],
    )


def _serialized(path: str, **arguments: Any) -> dict[str, Any]:
    return {"lc": 1, "type": "constructor", "id": ["langchain", *path.split(".")], "kwargs": arguments}
