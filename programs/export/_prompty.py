"""A Prompty file for each stage.

Prompty has no way to escape a line such as `# User:`, which starts a new message even in a raw block. Only
inputs of the kind `thread` pass its parser untouched, so the fixed messages are the default of one.
"""

import json
import re
from typing import Any

from ._description import Description, Exported, StagePrompt
from ._steps import caller_notes
from ._text import fenced, guide, json_text, untemplated_name

_OPTION_NAMES = {
    "temperature": "temperature",
    "top_p": "topP",
    "seed": "seed",
    "stop": "stopSequences",
    "max_completion_tokens": "maxOutputTokens",
}
_FILE = """---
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
_USAGE = """import prompty

agent = prompty.load("answer.prompty")
messages = prompty.prepare(agent, {"turn": [{"role": "user", "content": "..."}]})"""
_NOTES = (
    "Give a stage's input as `turn`, a list of one user message, and it is sent exactly. Text given as "
    "`input` goes through Prompty's parser, which refuses a line such as `# User:` and tidies line ends.",
    "The files name no address: set OPENAI_BASE_URL and OPENAI_API_KEY, or add a `connection`.",
)


def export(program: Description) -> Exported:
    files: dict[str, str] = {}
    for stage in program.stages:
        files[f"{stage.name}.prompty"] = _prompty_file(stage)
        files[f"{stage.name}.demonstrations.json"] = json_text(stage.fixed_messages())
    notes = [*caller_notes(program), *_NOTES]
    readme = guide(program, "Prompty", fenced(_USAGE, "python"), notes)
    return Exported(files | {"README.prompty.md": readme}, notes)


def _prompty_file(stage: StagePrompt) -> str:
    settings = stage.settings()
    # Prompty guesses from a model's name whether it reasons, and then drops either the effort or the sampling
    # settings. It passes `extra_body` to the `openai` client untouched.
    if "reasoning_effort" in settings:
        guessed = [name for name in ("reasoning_effort", "temperature", "top_p") if name in settings]
        settings["extra_body"] = {name: settings.pop(name) for name in guessed}
    options = {theirs: settings.pop(ours) for ours, theirs in _OPTION_NAMES.items() if ours in settings}
    if settings:
        options["additionalProperties"] = settings
    model = untemplated_name(stage) or "${env:OPENAI_MODEL:choose-a-model}"
    return _FILE % {"stage": stage.name, "model": _yaml_value(model), "options": _yaml_value(options)}


def _yaml_value(value: Any) -> str:
    """Prompty ends the front matter at the first `---` or `+++`, even inside a string."""
    return re.sub(
        r"([-+])(?=\1\1)", lambda sign: f"\\x{ord(sign[0]):x}", json.dumps(value, ensure_ascii=False)
    )
