"""The formats that hold only prompts. Each writes its files from the content of `messages.json`."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from ..support import InputError
from ..translator.reading import form_for
from ..translator.writing import parsed_policy
from .messages import SLOT, Json

# The text of each file, by its name.
Files = dict[str, str]

NOTES = {
    "messages": [f"Put a stage's input in place of {SLOT} in its last message. All other text is literal."],
    "langchain": ["Each prompt's `metadata` holds its `model` and `settings`. Pass them to your chat model."],
    "promptfoo": [
        'Give a stage\'s input as the variable `input`. As `{"text": ...}` it is sent exactly. In a plain '
        "string, promptfoo drops a final line break, expands its variables and follows `file://`.",
        "The files name no address: set OPENAI_BASE_URL and OPENAI_API_KEY, or edit `providers`.",
    ],
    "prompty": [
        "Give a stage's input as `turn`, a list of one user message, and it is sent exactly. Text given as "
        "`input` goes through Prompty's parser, which refuses a line such as `# User:` and tidies line ends.",
        "The files name no address: set OPENAI_BASE_URL and OPENAI_API_KEY, or add a `connection`.",
    ],
}
_LANGCHAIN_USAGE = """from langchain_core.load import loads

prompt = loads(open("answer.langchain.json", encoding="utf-8").read(), allowed_objects="core")
messages = prompt.format_messages(input="...")"""
_PROMPTFOO_USAGE = """echo '[{"vars": {"input": {"text": "..."}}}]' > tests.json
promptfoo eval --config answer.promptfooconfig.json --tests tests.json"""
_PROMPTY_USAGE = """import prompty

agent = prompty.load("answer.prompty")
messages = prompty.prepare(agent, {"turn": [{"role": "user", "content": "..."}]})"""

_LANGCHAIN_TYPES = {"system": "SystemMessage", "user": "HumanMessage", "assistant": "AIMessage"}
# Nunjucks acts on the first four, and promptfoo puts a file's content in place of a string that names one.
# A raw block would not do, because the text itself could end it.
_PROMPTFOO_SPECIAL = re.compile(r"\{(?=[{%#])|#(?=\})|\Af(?=ile://)")
_PROMPTY_OPTIONS = {"temperature": "temperature", "top_p": "topP", "seed": "seed", "stop": "stopSequences"}
_PROMPTY_OPTIONS |= {"max_completion_tokens": "maxOutputTokens"}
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
    default: ${file:%(stage)s.demonstrations.json}
  - name: turn
    kind: thread
    description: The stage's input as one message from the user, which is sent exactly.
  - name: input
    kind: string
    description: In place of turn, the stage's input as text, if no line of it looks like a role.
template: {format: {kind: jinja2}, parser: {kind: prompty}}
---
system:
{{demonstrations}}

user:
{%% if input is defined %%}{{input}}{%% else %%}{{turn}}{%% endif %%}
"""


def _markdown(whole: Json) -> Files:
    blocks = [f"# The {whole['program']} program", *_steps(whole)]
    for stage in whole["stages"]:
        blocks += [f"## Stage `{stage['name']}`", _json_block({"model": stage["model"], **stage["settings"]})]
        for message in stage["messages"][:-1]:
            blocks += [f"### {message['role'].capitalize()}", _fenced(message["content"], "text")]
        blocks += ["### User", "The stage's input."]
    return {"program.md": "\n\n".join(blocks) + "\n"}


def _langchain(whole: Json) -> Files:
    def made(path: str, **arguments: Any) -> Json:
        return {"lc": 1, "type": "constructor", "id": ["langchain", *path.split(".")], "kwargs": arguments}

    files = _guide(whole, "LangChain", _LANGCHAIN_USAGE, "python")
    takes_input = {"input_variables": ["input"]}
    slot = made("prompts.prompt.PromptTemplate", **takes_input, template=SLOT, template_format="f-string")
    for stage in whole["stages"]:
        # A message object is literal, whereas a template would take the braces in code for variables.
        fixed = ((_LANGCHAIN_TYPES[each["role"]], each["content"]) for each in stage["messages"][:-1])
        messages = [made(f"schema.messages.{kind}", content=text) for kind, text in fixed]
        messages.append(made("prompts.chat.HumanMessagePromptTemplate", prompt=slot))
        metadata = {"model": stage["model"], "settings": stage["settings"]}
        prompt = made("prompts.chat.ChatPromptTemplate", **takes_input, metadata=metadata, messages=messages)
        files[f"{stage['name']}.langchain.json"] = _json(prompt)
    return files


def _promptfoo(whole: Json) -> Files:
    files = _guide(whole, "promptfoo", _PROMPTFOO_USAGE, "sh")
    for stage in whole["stages"]:
        name, model, (*fixed, last) = stage["name"], _untemplated(stage["model"]), stage["messages"]
        fixed = [m | {"content": _PROMPTFOO_SPECIAL.sub(r'{{ "\g<0>" }}', m["content"])} for m in fixed]
        files[f"{name}.prompt.json"] = _json([*fixed, last | {"content": "{{ input.text or input }}"}])
        # promptfoo would otherwise add settings of its own, and drop some of ours by the model's name.
        config = {"omitDefaults": True, "passthrough": stage["settings"]}
        provider = {"id": f"openai:chat:{model}", "config": config} if model else "echo"
        uses = {"prompts": [{"id": f"file://{name}.prompt.json", "label": name}], "providers": [provider]}
        files[f"{name}.promptfooconfig.json"] = _json({"description": f"The {name} stage", **uses})
    return files


def _prompty(whole: Json) -> Files:
    files = _guide(whole, "Prompty", _PROMPTY_USAGE, "python")
    for stage in whole["stages"]:
        name, settings = stage["name"], dict(stage["settings"])
        # Prompty guesses from a model's name whether it reasons, and then drops either the effort or the
        # sampling settings. It passes `extra_body` to the `openai` client untouched.
        if "reasoning_effort" in settings:
            guessed = [key for key in ("reasoning_effort", "temperature", "top_p") if key in settings]
            settings["extra_body"] = {key: settings.pop(key) for key in guessed}
        options = {
            theirs: settings.pop(ours) for ours, theirs in _PROMPTY_OPTIONS.items() if ours in settings
        }
        options |= {"additionalProperties": settings} if settings else {}
        model = _untemplated(stage["model"]) or "${env:OPENAI_MODEL:choose-a-model}"
        values = {"stage": name, "model": _in_front_matter(model), "options": _in_front_matter(options)}
        files[f"{name}.prompty"] = _PROMPTY_FILE % values
        files[f"{name}.demonstrations.json"] = _json(stage["messages"][:-1])
    return files


WRITERS: dict[str, Callable[[Json], Files]] = {
    "messages": lambda whole: {"messages.json": _json(whole)},
    "promptfoo": _promptfoo,
    "prompty": _prompty,
    "langchain": _langchain,
    "markdown": _markdown,
}


def policy_files(whole: Json) -> Files:
    """Each pinned policy, and the form with which its facts are extracted."""
    files: Files = {}
    for name, source in whole["options"].get("pinned", {}).items():
        # The name comes from a saved file, and must not lead out of the export's folder.
        stem = re.sub(r"[^\w-]", "_", name.removesuffix(".policy"))
        while f"{stem}.policy" in files:
            stem += "_"
        files[f"{stem}.policy"] = source
        files[f"{stem}.form.json"] = _json({"form": form_for(parsed_policy(source))})
    return files


def _guide(whole: Json, tool: str, usage: str, language: str) -> Files:
    """The page that goes with the files of a prompt tool."""
    blocks = [f"# The {whole['program']} program for {tool}", _fenced(usage, language), *_steps(whole)]
    return {f"README.{tool.lower()}.md": "\n\n".join(blocks) + "\n"}


def _steps(whole: Json) -> Iterator[str]:
    steps = enumerate([*whole["chain"], *whole["reading"]], 1)
    yield from ("## Left to you", "\n".join(f"- {note}" for note in whole["notes"]))
    yield from ("## Steps", "\n".join(f"{number}. {step}" for number, step in steps))
    yield from ("## Task", _json_block(whole["task"]))


def _json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def _json_block(value: Any) -> str:
    return _fenced(_json(value).rstrip(), "json")


def _fenced(text: str, language: str) -> str:
    """A Markdown block that nothing in `text` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _in_front_matter(value: Any) -> str:
    """Prompty ends its YAML at the first `---` or `+++`, even inside a string."""
    written = json.dumps(value, ensure_ascii=False)
    return re.sub(r"([-+])(?=\1\1)", lambda sign: f"\\x{ord(sign[0]):x}", written)


def _untemplated(model: str | None) -> str | None:
    """The model's name, for tools that would expand braces in it from the environment."""
    if model and "{" in model:
        raise InputError(f"This format would read the model's name {model!r} as a template. Choose another.")
    return model
