"""One Python file that runs the whole program, assembled from this package's own source."""

from importlib.metadata import version
from typing import Any

from ...support import InputError
from ._bundler import bundle
from ._description import Description, Exported, StagePrompt
from .standalone import OUTPUT_READERS, PIPELINES, run_command

_TASK_FIELDS = ("answers", "labels", "truth", "unit", "dialect")
_WIDTH = 100
_FILE = '''"""A compiled {kind} program, exported by code-prompting {version} (Apache License 2.0).

It needs Python 3.11 or later, and `openai` {openai} or later.

    from program import Program

    program = Program()  # or Program("vllm/NAME", "http://localhost:8000/v1")
    result = program(document=rules, scenario=facts, question="Am I eligible?")
    print(result["answer"], result["status"])

    python program.py --document rules.txt --scenario "I am 64." --question "Am I eligible?"

Keys come from the environment: OPENAI_API_KEY, AZURE_OPENAI_API_KEY, VLLM_API_KEY or OLLAMA_API_KEY.
An address that only this file gives is sent no key. To allow it, pass it as `base_url` or `--base-url`.

The prompts come first, in `SAVED`. The rest is code-prompting's own source, a section for each module,
with the helpers before their users: start reading at `class Pipeline`, near the end. The code that a
model writes is never run.
"""

{imports}

SAVED = {saved}


{definitions}


class Program({pipeline}):
    saved = SAVED


if __name__ == "__main__":
    {command}(Program)
'''


def export(program: Description) -> Exported:
    pipeline = PIPELINES[program.kind]
    imports, definitions = bundle(
        pipeline, run_command, reserved=("SAVED", "Program"), unused=_unused(program)
    )
    saved = {
        "task": {name: getattr(program.task, name) for name in _TASK_FIELDS},
        "options": program.options,
        "stages": {stage.name: _saved_stage(stage) for stage in program.stages},
    }
    source = _FILE.format(
        kind=program.kind,
        version=version("code-prompting"),
        openai=version("openai"),
        imports=imports,
        saved=_literal(saved),
        definitions=definitions,
        pipeline=pipeline.__name__,
        command=run_command.__name__,
    )
    return Exported({"program.py": source}, _notes(program))


def _unused(program: Description) -> list[str]:
    """The functions and classes behind the branches that this program never takes."""
    task, is_pinned = program.task, program.options.get("pinned")
    is_taken = {
        "LabelReader": task.answers == "label",
        "read_spans": task.answers == "span",
        "_reader._values.read_value": task.has_values,
        "evaluate_policy": task.truth and task.dialect == "policy",
        "evaluate_rules": task.truth and task.dialect == "logic",
        "write_policy": not is_pinned,
        "brief_for": not is_pinned,
        "pinned_for": is_pinned,
    }
    return [name for name, taken in is_taken.items() if not taken]


def _notes(program: Description) -> list[str]:
    models = [stage.model for stage in program.stages]
    if not all(models):
        return ["The program names no model. Give the file one with --model, or as Program(model)."]
    if any(model and model["name"].startswith("local/") for model in models):
        return [
            "A local/ model runs only inside code-prompting. Serve it, as with llama-server or vLLM, and "
            "give the file its address with --base-url, or name another model with --model."
        ]
    return []


def _saved_stage(stage: StagePrompt) -> dict[str, Any]:
    for name, kind in stage.further_outputs.items():
        if kind not in OUTPUT_READERS:
            raise InputError(
                f"The python export cannot read the output `{name}`, whose type is {kind}. Make it one of "
                f"{', '.join(OUTPUT_READERS)}, or export as messages."
            )
    return {
        "model": stage.model and stage.model | {"listed": stage.listed()},
        "translates": stage.translates,
        "sampling": stage.sampling,
        "max_tokens": stage.max_tokens,
        "further_inputs": stage.further_inputs,
        "further_outputs": stage.further_outputs,
        "instruction": stage.instruction,
        "demonstrations": stage.turns,
    }


def _literal(value: Any, indent: str = "") -> str:
    """Like `pprint`, but with a line of source for each line of text, and without its hanging indents."""
    inner = indent + "    "
    if isinstance(value, str) and "\n" in value:
        return (
            "(\n" + "".join(f"{inner}{line!r}\n" for line in value.splitlines(keepends=True)) + indent + ")"
        )
    if len(indent + repr(value)) <= _WIDTH or not isinstance(value, dict | list | tuple):
        return repr(value)
    if isinstance(value, dict):
        items, brackets = [f"{key!r}: {_literal(item, inner)}" for key, item in value.items()], "{}"
    else:
        items, brackets = [_literal(item, inner) for item in value], "[]"
    return brackets[0] + "\n" + "".join(f"{inner}{item},\n" for item in items) + indent + brackets[1]
