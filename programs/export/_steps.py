"""The steps around a program's prompts, in words, for the formats that cannot run them.

Nothing here quotes the user or a model, so these sentences are safe in any page.
"""

from ...logic import PART_HEADINGS
from .._translation import MOST_REPLY_TOKENS, REPLY_TOKENS_PER_BYTE, SPARE_REPLY_TOKENS
from ..policy import MOST_REPAIRS
from ._description import Description

_HEADINGS = ", ".join(f"`{heading}`" for heading in PART_HEADINGS.values())
_PLAIN = "each part's heading on a line, then its sentences, one to a line"
_NUMBERED = "each heading on a line, then its sentences, one to a line, numbered `1. `, `2. ` throughout"
_ANSWERS = {
    "label": "one of the task's `labels`",
    "span": "`yes`, `no`, `unanswerable`, or phrases from the rules with ` | ` between them",
    "number": "a number, in the task's `unit` if it has one",
    "date": "a date",
}


def chain_steps(program: Description) -> list[str]:
    """From a problem to the input of `answer`, with the function that does each step."""
    split = (
        "Split the document and the scenario into sentences, and the history into lines; the question is one "
        f"line. These parts have the headings {_HEADINGS}, and an empty part is left out (`problem_parts`)."
    )
    if program.kind == "policy":
        return _policy_steps(program)
    if program.kind == "text":
        return [split, f"Call `answer`. Its input is {_PLAIN} (`lay_out_text`)."]
    if program.options["style"] == "rewrite":
        return [
            split,
            f"Call `translate`. Its input is {_PLAIN} (`lay_out_text`). {_cap(program)}",
            "Take the code from the reply, without `<think>` blocks or the prose around a fenced block "
            "(`bare_code`). If there is none, stop: there is no answer.",
            "Call `answer`. Its input is that code.",
        ]
    calls = [f"Call `translate`. Its input is {_NUMBERED} (`lay_out_numbered`). {_cap(program)}"]
    if program.options["by_document"]:
        calls = [
            "Call `translate_document` for each section of the document (`split_sections`), and keep the "
            f"replies for later questions. Its input is `{PART_HEADINGS['document']}`, then the section's "
            f"sentences, one to a line, numbered `1. `, `2. ` (`lay_out_numbered`). {_cap(program)}",
            "Call `translate`, with its cap worked out alike. Its input is the lines `Inputs:` and "
            "`Outcomes:`, which list the variables of the document's code, and then the other parts: "
            f"{_NUMBERED} (`lay_out_case`).",
        ]
    return [
        split,
        *calls,
        "Each reply gives code by sentence number. A sentence whose line is `pass`, missing, garbled or cut "
        "short has no code (`read_numbered_code`).",
        "Call `answer`. Its input is every heading and sentence as a `# ` comment, with each sentence's code "
        "under it (`lay_out_code`).",
    ]


def reading_steps(program: Description) -> list[str]:
    """From the reply of `answer` to the program's answer."""
    answer = _ANSWERS[program.task.answers]
    steps = [
        f"The reply should end with a line that holds `Answer:` and {answer}. What comes before is the "
        "reasoning. The program also reads answers given in prose or code (`read_answer`). A reply that "
        "states none has no answer, which is not the same as unknown, and is not asked for again."
    ]
    if program.kind == "checked":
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
    if program.kind == "checked":
        notes.append("The check is one of those steps. Without it, this is the code program.")
    if program.kind == "policy":
        notes.append("To evaluate the policy, use the python export or `code-prompting serve`.")
    if any(stage.further_inputs or stage.further_outputs for stage in program.stages):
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


def _policy_steps(program: Description) -> list[str]:
    writing = (
        "Call `translate` once for each document. Its input is `Document:`, the document, and the outcomes "
        "that are wanted, as in its demonstration. Check the policy in its reply, and ask for up to "
        f"{MOST_REPAIRS} repairs (`write_policy`)."
    )
    pinned = (
        "Take the document's policy from the `.policy` files (`pinned_for`). The `.form.json` file beside "
        "each holds the `form` and the `response_format` for the next step."
    )
    return [
        pinned if program.options["pinned"] else writing,
        "Call `extract`. Its input is the form that lists the policy's facts (`form_text`), an empty line, "
        "the line `Scenario:`, and the scenario. Ask for JSON in the form's schema (`form_schema`).",
        "Keep only the facts whose quotation the scenario holds, and convert their units (`read_findings`).",
        "Evaluate the policy on those facts (`settle`). If it gives an outcome, or facts are missing, stop: "
        "that is the answer.",
        "Otherwise call `answer`. Its input is the policy, and then each of the case's sentences as a `# ` "
        "comment with its facts under it.",
    ]


def _cap(program: Description) -> str:
    least = program.options["max_tokens"]
    return (
        f"The program caps the reply at {SPARE_REPLY_TOKENS} tokens plus "
        f"{REPLY_TOKENS_PER_BYTE[program.options['style']]} for each UTF-8 byte of the input, rounded down, "
        f"up to {MOST_REPLY_TOKENS} (`translation_cap`){f', but never below {least}' if least else ''}; "
        "the exported setting is the highest cap."
    )
