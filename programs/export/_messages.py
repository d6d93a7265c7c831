"""Plain chat JSON, the canonical form."""

from ._description import Description, Exported
from ._steps import caller_notes, chain_steps, reading_steps
from ._text import json_text, task_facts

_VERSION = 1
_SLOT = "{input}"
_NOTE = f"Put a stage's input in place of its last message's content, {_SLOT}. All other text is literal."


def export(program: Description) -> Exported:
    notes = [*caller_notes(program), _NOTE]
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
        "program": program.kind,
        "task": task_facts(program),
        "options": program.options,
        "notes": notes,
        "chain": chain_steps(program),
        "reading": reading_steps(program),
        "stages": stages,
    }
    return Exported({"messages.json": json_text(whole)}, notes)
