"""The prompts of a run's saved programs, as they are sent."""

from dataclasses import dataclass, field

from ..programs import load_program
from ._runs import SavedRun

_PURPOSES = {
    "translate_document": "Translate a document",
    "translate": "Translate a problem",
    "answer": "Answer",
}
# Given in place of the saved models, which may not be usable where the report is rebuilt.
_NO_MODEL = object()


@dataclass(frozen=True)
class Prompt:
    purpose: str
    instruction: str
    turns: tuple[tuple[str, str], ...]
    shows_code: bool
    writes_code: bool
    programs: list[str] = field(default_factory=list, compare=False)


def prompts_of(run: SavedRun) -> list[Prompt]:
    """A prompt that several programs share is given once."""
    order = {name: place for place, name in enumerate(run.programs)}
    prompts: dict[Prompt, Prompt] = {}
    for path in sorted(run.files(".json"), key=lambda path: order.get(path.stem, len(order))):
        stages = load_program(path, model=_NO_MODEL, translator=_NO_MODEL).stages()
        for name, stage in stages.items():
            prompt = Prompt(
                _PURPOSES[name],
                stage.system(),
                tuple(stage.turns()),
                shows_code=name == "answer" and "translate" in stages,
                writes_code=name != "answer",
            )
            prompts.setdefault(prompt, prompt).programs.append(path.stem)
    return list(prompts)
