"""The prompts of a run's saved programs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..programs import FORMAT_KEY, load_program, messages_of, read_program, stages_of, translates
from ._runs import ShownRun

# Given in place of the saved models, which may not be usable where the report is rebuilt.
_NO_MODEL = object()


@dataclass(frozen=True)
class Part:
    title: str
    text: str
    is_code: bool = False


@dataclass(frozen=True)
class Prompt:
    """One predictor's prompt. Each demonstration is a row of parts."""

    stage: str
    instruction: str
    demonstrations: tuple[tuple[Part, ...], ...]
    as_sent: bool
    programs: list[str] = field(default_factory=list, compare=False)


def prompts_of(run: ShownRun) -> list[Prompt]:
    """A prompt that several programs share is given once."""
    order = {name: place for place, name in enumerate(run.results.programs)}
    prompts: dict[Prompt, Prompt] = {}
    for path in sorted(run.saved.files(".json"), key=lambda path: order.get(path.stem, len(order))):
        is_users_class = "class" in read_program(path)[FORMAT_KEY]
        for prompt in _as_saved(path) if is_users_class else _as_sent(path):
            prompts.setdefault(prompt, prompt).programs.append(path.stem)
    return list(prompts)


def _as_sent(path: Path) -> Iterator[Prompt]:
    for name, stage in stages_of(load_program(path, model=_NO_MODEL, translator=_NO_MODEL)).items():
        system, *turns = (message["content"] for message in messages_of(stage))
        reads_code = "code" in getattr(stage.signature, "input_fields", ())
        demonstrations = tuple(
            (Part("Shown", shown, reads_code), Part("Reply", reply, translates(stage)))
            for shown, reply in zip(turns[::2], turns[1::2], strict=False)
        )
        yield Prompt(name, system, demonstrations, as_sent=True)


def _as_saved(path: Path) -> Iterator[Prompt]:
    """A user's class is not imported to make a report, so its prompts are read from DSPy's JSON."""
    for name, state in read_program(path).items():
        if "signature" in state:
            demonstrations = tuple(
                tuple(Part(key, str(value)) for key, value in demo.items() if value and key != "augmented")
                for demo in state["demos"]
            )
            yield Prompt(name, state["signature"]["instructions"], demonstrations, as_sent=False)
