"""Prompts in the formats of other tools: LangChain, promptfoo and Prompty."""

import json
import re
from typing import Any

from ..support import InputError
from .description import Description, Exported, StagePrompt
from .prompts import caller_notes, fenced, guide, json_text

_MESSAGE_TYPES = {"system": "SystemMessage", "user": "HumanMessage", "assistant": "AIMessage"}
_LANGCHAIN_USAGE = """from pathlib import Path
from langchain_core.load import loads

prompt = loads(Path("answer.langchain.json").read_text(encoding="utf-8"), allowed_objects="core")
messages = prompt.format_messages(input="...")"""
_LANGCHAIN_NOTE = "Each prompt's `metadata` holds its `model` and `settings`. Pass them to your chat model."

# Nunjucks acts on the first four, and promptfoo puts a file's content in place of a string that names one.
# A raw block would not do, because the text itself could end it.
_PROMPTFOO_SPECIAL = re.compile(r"\{(?=[{%#])|#(?=\})|\Af(?=ile://)")
_PROMPTFOO_SLOT = "{{ input.text or input }}"
_PROMPTFOO_USAGE = """echo '[{"vars": {"input": {"text": "..."}}}]' > tests.json
promptfoo eval --config answer.promptfooconfig.json --tests tests.json"""
_PROMPTFOO_NOTES = (
    'Give a stage\'s input as the variable `input`. Written as `{"text": ...}`, it is sent exactly. In a '
    "plain string, promptfoo drops a final line break, expands the names of its variables and follows "
    "`file://`.",
    "The files name no address: set OPENAI_BASE_URL and OPENAI_API_KEY, or edit `providers`.",
)

_PROMPTY_OPTION_NAMES = {
    "temperature": "temperature",
    "top_p": "topP",
    "seed": "seed",
    "stop": "stopSequences",
    "max_completion_tokens": "maxOutputTokens",
}
# Prompty cannot escape a line such as `# User:`, which starts a new message even in a raw block. Only inputs
# of the kind `thread` pass its parser untouched, so the fixed messages are the default of one.
_PROMPTY_FILE = """---
name: %(stage)s
model:
  id: %(model)s
  provider: openai
  apiType: chat
  options: %(options)s
inputs:
  - name: demonstrations
    kind: thread
    description: The instruction and the demonstrations.
    default: ${file:%(stage)s.demonstrations.json}
  - name: turn
    kind: thread
    description: The stage's input as one message from the user, which is sent exactly.
  - name: input
    kind: string
    description: In place of turn, the stage's input as text, if no line of it looks like a role.
template:
  format:
    kind: jinja2
  parser:
    kind: prompty
---
system:
{{demonstrations}}

user:
{%% if input is defined %%}{{input}}{%% else %%}{{turn}}{%% endif %%}
"""
_PROMPTY_USAGE = """import prompty

agent = prompty.load("answer.prompty")
messages = prompty.prepare(agent, {"turn": [{"role": "user", "content": "..."}]})"""
_PROMPTY_NOTES = (
    "Give a stage's input as `turn`, a list of one user message, and it is sent exactly. Text given as "
    "`input` goes through Prompty's parser, which refuses a line such as `# User:` and tidies line ends.",
    "The files name no address: set OPENAI_BASE_URL and OPENAI_API_KEY, or add a `connection`.",
)


def for_langchain(program: Description) -> Exported:
    files = {f"{stage.name}.langchain.json": json_text(_template(stage)) for stage in program.stages}
    notes = [*caller_notes(program), _LANGCHAIN_NOTE]
    readme = guide(program, "LangChain", fenced(_LANGCHAIN_USAGE, "python"), notes)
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


def for_promptfoo(program: Description) -> Exported:
    files: dict[str, str] = {}
    for stage in program.stages:
        fixed = [message | {"content": _literal(message["content"])} for message in stage.fixed_messages()]
        files[f"{stage.name}.prompt.json"] = json_text([*fixed, {"role": "user", "content": _PROMPTFOO_SLOT}])
        files[f"{stage.name}.promptfooconfig.json"] = json_text(_configuration(stage))
    notes = [*caller_notes(program), *_PROMPTFOO_NOTES]
    readme = guide(program, "promptfoo", fenced(_PROMPTFOO_USAGE, "sh"), notes)
    return Exported(files | {"README.promptfoo.md": readme}, notes)


def _literal(text: str) -> str:
    return _PROMPTFOO_SPECIAL.sub(r'{{ "\g<0>" }}', text)


def _configuration(stage: StagePrompt) -> dict[str, Any]:
    model = _untemplated_name(stage)
    # promptfoo would otherwise add settings of its own, and drop some of ours by the model's name.
    config = {"omitDefaults": True, "passthrough": stage.settings()}
    return {
        "description": f"The {stage.name} stage",
        "prompts": [{"id": f"file://{stage.name}.prompt.json", "label": stage.name}],
        "providers": [{"id": f"openai:chat:{model}", "config": config} if model else "echo"],
    }


def for_prompty(program: Description) -> Exported:
    files: dict[str, str] = {}
    for stage in program.stages:
        files[f"{stage.name}.prompty"] = _prompty_file(stage)
        files[f"{stage.name}.demonstrations.json"] = json_text(stage.fixed_messages())
    notes = [*caller_notes(program), *_PROMPTY_NOTES]
    readme = guide(program, "Prompty", fenced(_PROMPTY_USAGE, "python"), notes)
    return Exported(files | {"README.prompty.md": readme}, notes)


def _prompty_file(stage: StagePrompt) -> str:
    settings = stage.settings()
    # Prompty guesses from a model's name whether it reasons, and then drops either the effort or the sampling
    # settings. It passes `extra_body` to the `openai` client untouched.
    if "reasoning_effort" in settings:
        guessed = [name for name in ("reasoning_effort", "temperature", "top_p") if name in settings]
        settings["extra_body"] = {name: settings.pop(name) for name in guessed}
    options = {
        theirs: settings.pop(ours) for ours, theirs in _PROMPTY_OPTION_NAMES.items() if ours in settings
    }
    if settings:
        options["additionalProperties"] = settings
    model = _untemplated_name(stage) or "${env:OPENAI_MODEL:choose-a-model}"
    return _PROMPTY_FILE % {"stage": stage.name, "model": _yaml_value(model), "options": _yaml_value(options)}


def _yaml_value(value: Any) -> str:
    """Prompty ends the front matter at the first `---` or `+++`, even inside a string."""
    return re.sub(
        r"([-+])(?=\1\1)", lambda sign: f"\\x{ord(sign[0]):x}", json.dumps(value, ensure_ascii=False)
    )


def _untemplated_name(stage: StagePrompt) -> str | None:
    """The model's name, for tools that would expand braces in it from the environment."""
    name = stage.served_name()
    if name and "{" in name:
        raise InputError(
            f"This format would read the model's name {name!r} as a template. Export as messages or python."
        )
    return name
