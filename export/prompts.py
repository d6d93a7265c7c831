"""The formats that hold only the prompts: plain chat JSON, a page to read, and what the others share."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..programs.translation import MOST_REPLY_TOKENS, REPLY_TOKENS_PER_BYTE, SPARE_REPLY_TOKENS
from ..translator.reading import form_for
from ..translator.writing import parsed_policy
from .description import Description, Exported, StagePrompt

_VERSION = 1
_SLOT = "{input}"
_SLOT_NOTE = (
    f"Put a stage's input in place of its last message's content, {_SLOT}. All other text is literal."
)
_ANSWERS = {
    "label": "one of the task's `labels`",
    "span": "`yes`, `no`, `unanswerable`, or phrases from the rules with ` | ` between them",
    "number": "a number, in the task's `unit` if it has one",
    "date": "a date",
}
# None of these sentences quotes the user or a model, so they are safe in any page.
_TEXT = (
    "the headings `Rules:`, `Facts:`, `History:` and `Question:`, each with its sentences under it, one to a "
    "line, and without any that is empty"
)
_NUMBERED = f"{_TEXT}; the sentences are numbered `1. `, `2. ` throughout"
_FROM_NUMBERED_CODE = (
    "Call `answer`. Its input is every heading and sentence as a `# ` comment, and under each sentence the "
    "code that a reply gave for its number, unless that is `pass`."
)
_CHAINS = {
    "text": [f"Call `answer`. Its input is {_TEXT}."],
    "rewrite": [
        f"Call `translate`. Its input is {_TEXT}.",
        "Call `answer`. Its input is the code in the reply.",
    ],
    "aligned": [f"Call `translate`. Its input is {_NUMBERED}.", _FROM_NUMBERED_CODE],
    "by document": [
        "Call `translate_document` for each section of the document, and keep the replies for later."
        " Its input is `Rules:`, then the section's sentences, one to a line, numbered `1. `, `2. `.",
        "Call `translate`. Its input is the lines `Inputs:` and `Outcomes:`, which list the variables of the "
        f"document's code, and then the rest of the problem under {_NUMBERED}.",
        _FROM_NUMBERED_CODE,
    ],
    "policy": [
        "Take the document's policy from the `.policy` files, or else call `translate` once for each "
        "document, with an input like its demonstration's.",
        "Call `extract`. Its input is the form that lists the policy's facts, and the scenario, as in its "
        "demonstrations. The `.form.json` file beside a policy holds its `form`.",
        "Evaluate the policy on the facts whose quotations the scenario holds. If it gives an outcome, or "
        "facts are missing, that is the answer.",
        "Otherwise call `answer`. Its input is the policy, and then each of the case's sentences as a `# ` "
        "comment with its facts under it.",
    ],
}


def as_messages(program: Description) -> Exported:
    notes = [*caller_notes(program), _SLOT_NOTE]
    stages = [
        {
            "name": stage.name,
            "model": stage.served_name(),
            "settings": stage.settings(),
            "messages": stage.messages(_SLOT),
        }
        for stage in program.stages
    ]
    whole = {
        "version": _VERSION,
        "program": program.kind.name,
        "task": task_facts(program),
        "options": program.options,
        "notes": notes,
        "chain": chain_steps(program),
        "reading": reading_steps(program),
        "stages": stages,
    }
    return Exported({"messages.json": json_text(whole)}, notes)


def as_markdown(program: Description) -> Exported:
    stages = (block for stage in program.stages for block in _stage_section(stage))
    return Exported(
        {"program.md": page(f"# The {program.kind.name} program", *steps_section(program), *stages)}
    )


def _stage_section(stage: StagePrompt) -> Iterator[str]:
    yield from (f"## Stage `{stage.name}`", json_block({"model": stage.served_name(), **stage.settings()}))
    yield from ("### Instruction", "System:", fenced(stage.instruction))
    for number, (shown, replied) in enumerate(stage.turns(), 1):
        yield from (f"### Demonstration {number}", "User:", fenced(shown), "Assistant:", fenced(replied))
    yield from ("### Input", "The stage's input follows, as the last message from the user.")


def chain_steps(program: Description) -> list[str]:
    """From a problem to the input of `answer`."""
    style, least = program.options.get("style"), program.options["max_tokens"] or 0
    shape = "by document" if program.options.get("by_document") else style
    steps = list(_CHAINS[shape or ("policy" if program.kind.name == "policy" else "text")])
    if style:
        steps.append(
            f"The exported cap on a translation is the highest. The program's is {SPARE_REPLY_TOKENS} tokens "
            f"plus {REPLY_TOKENS_PER_BYTE[style]} for each UTF-8 byte of the input, from {least} up to "
            f"{max(least, MOST_REPLY_TOKENS)}."
        )
    if program.stages[-1].shared_rules():
        steps.append(
            "The first demonstration of `answer` holds the document. For a problem about that one, write "
            "`The same as above.` in place of its rules, as a comment if the input is code."
        )
    return steps


def reading_steps(program: Description) -> list[str]:
    """From the reply of `answer` to the program's answer."""
    answer = _ANSWERS[program.task.answers]
    steps = [
        f"The reply should end with a line that holds `Answer:` and {answer}. What comes before is the "
        "reasoning. The program also reads answers given in prose or code (`read_answer`). A reply that "
        "states none has no answer, which is not the same as unknown, and is not asked for again."
    ]
    if program.kind.name == "checked":
        steps.append(
            "Hold the answer against the logic of the code, which may change it (`check_answer`); the task's "
            "`truth` names the labels for true, false and unknown. No prompt does this, so without this step "
            "you get the answers of the code program."
        )
    return steps


def caller_notes(program: Description) -> list[str]:
    """What else a format that holds only prompts leaves to its caller."""
    notes = [
        "These files hold the prompts and their settings. The steps around the calls are left to you; the "
        "python export runs them all."
    ]
    if program.kind.name == "checked":
        notes.append("The check is one of those steps. Without it, this is the code program.")
    if program.kind.name == "policy":
        notes.append("To evaluate the policy, use the python export or `code-prompting serve`.")
    if any(stage.has_further_fields() for stage in program.stages):
        notes.append(
            "A signature has further fields. Add each further input to the stage's input as a last line, "
            "`Name: value`, and take each further output from such a line of the reply."
        )
    models = [stage.model for stage in program.stages]
    if not all(models):
        notes.append("The program names no model, so choose one.")
    if any(model and model["name"].startswith("local/") for model in models):
        notes.append("A local/ model runs inside code-prompting. Serve it yourself, as with llama-server.")
    if any(model and model["base_model"] for model in models):
        notes.append(
            "The model has no chat template, so the program sends these messages as one transcript to "
            "/completions. Only the python export does that."
        )
    return notes


def json_text(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def fenced(text: str, language: str = "text") -> str:
    """A Markdown block that nothing in `text` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def json_block(value: Any) -> str:
    return fenced(json_text(value).rstrip(), "json")


def page(*blocks: str) -> str:
    return "\n\n".join(blocks) + "\n"


def task_facts(program: Description) -> dict[str, Any]:
    task = program.task
    facts = {
        "labels": list(task.labels),
        "truth": task.truth,
        "dialect": task.dialect,
        "answers": task.answers,
    }
    return facts | ({"unit": task.unit} if task.unit else {})


def policy_files(program: Description) -> dict[str, str]:
    """Each pinned policy, and the form with which its facts are extracted."""
    files: dict[str, str] = {}
    for name, source in program.options.get("pinned", {}).items():
        # The name comes from a saved file, and must not lead out of the export's folder.
        stem = re.sub(r"[^\w-]", "_", name.removesuffix(".policy"))
        form = {"form": form_for(parsed_policy(source))}
        while f"{stem}.policy" in files:
            stem += "_"
        files |= {f"{stem}.policy": source, f"{stem}.form.json": json_text(form)}
    return files


def steps_section(program: Description) -> list[str]:
    steps = [*chain_steps(program), *reading_steps(program)]
    return [
        "## Steps",
        "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1)),
        "## Task",
        json_block(task_facts(program)),
    ]


def guide(program: Description, tool: str, usage: str, notes: Iterable[str]) -> str:
    """The page that goes with the files of a prompt tool."""
    return page(
        f"# The {program.kind.name} program for {tool}",
        usage,
        "## Left to you",
        "\n".join(f"- {note}" for note in notes),
        *steps_section(program),
    )
