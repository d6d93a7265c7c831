"""One page with every step and message, to read and review."""

from collections.abc import Iterator

from ._description import Description, Exported, StagePrompt
from ._text import fenced, json_block, page, steps_section


def export(program: Description) -> Exported:
    stages = (block for stage in program.stages for block in _stage_section(stage))
    return Exported({"program.md": page(f"# The {program.kind} program", *steps_section(program), *stages)})


def _stage_section(stage: StagePrompt) -> Iterator[str]:
    yield from (f"## Stage `{stage.name}`", json_block({"model": stage.served_name(), **stage.settings()}))
    yield from ("### Instruction", "System:", fenced(stage.instruction))
    for number, (shown, replied) in enumerate(stage.turns, 1):
        yield from (f"### Demonstration {number}", "User:", fenced(shown), "Assistant:", fenced(replied))
    yield from ("### Input", "The stage's input follows, as the last message from the user.")
