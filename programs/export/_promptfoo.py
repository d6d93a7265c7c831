"""A promptfoo chat prompt and configuration for each stage."""

import re
from typing import Any

from ._description import Description, Exported, StagePrompt
from ._steps import caller_notes
from ._text import fenced, guide, json_text, untemplated_name

# Nunjucks acts on the first four, and promptfoo puts a file's content in place of a string that names one.
# A raw block would not do, because the text itself could end it.
_SPECIAL = re.compile(r"\{(?=[{%#])|#(?=\})|\Af(?=ile://)")
_SLOT = "{{ input.text or input }}"
_USAGE = """echo '[{"vars": {"input": {"text": "..."}}}]' > tests.json
promptfoo eval --config answer.promptfooconfig.json --tests tests.json"""
_NOTES = (
    'Give a stage\'s input as the variable `input`. Written as `{"text": ...}`, it is sent exactly. In a '
    "plain string, promptfoo drops a final line break, expands the names of its variables and follows "
    "`file://`.",
    "The files name no address: set OPENAI_BASE_URL and OPENAI_API_KEY, or edit `providers`.",
)


def export(program: Description) -> Exported:
    files: dict[str, str] = {}
    for stage in program.stages:
        fixed = [message | {"content": _literal(message["content"])} for message in stage.fixed_messages()]
        files[f"{stage.name}.prompt.json"] = json_text([*fixed, {"role": "user", "content": _SLOT}])
        files[f"{stage.name}.promptfooconfig.json"] = json_text(_configuration(stage))
    notes = [*caller_notes(program), *_NOTES]
    readme = guide(program, "promptfoo", fenced(_USAGE, "sh"), notes)
    return Exported(files | {"README.promptfoo.md": readme}, notes)


def _literal(text: str) -> str:
    return _SPECIAL.sub(r'{{ "\g<0>" }}', text)


def _configuration(stage: StagePrompt) -> dict[str, Any]:
    model = untemplated_name(stage)
    # promptfoo would otherwise add settings of its own, and drop some of ours by the model's name.
    config = {"omitDefaults": True, "passthrough": stage.settings()}
    return {
        "description": f"The {stage.name} stage",
        "prompts": [{"id": f"file://{stage.name}.prompt.json", "label": stage.name}],
        "providers": [{"id": f"openai:chat:{model}", "config": config} if model else "echo"],
    }
