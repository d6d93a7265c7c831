"""What a reviewer asks to see beside our programs: DSPy's own chain of thought, and a majority vote."""

import re
from collections import Counter
from typing import Any

import dspy

from ..signatures.adapter import PlainAdapter
from ..signatures.answering import AnswerFromText, answer_instruction
from ..signatures.prompt import answer_forms
from ..support import InputError
from ..tasks import Task
from .layout import lay_out_text, problem_parts
from .modules import copy_of, instances_in, name_of, task_of, translates
from .program import Program
from .stage import FORMAT_KEY, State

_USUAL_SAMPLES, _MOST_SAMPLES = 5, 100
_VOTE_NAME = re.compile(r"(?:(?P<program>.+)-)?vote(?P<samples>\d{0,9})")


class ChainOfThoughtProgram(Program):
    """`dspy.ChainOfThought` in DSPy's own prompt format, on the text program's input, labels and cap.

    It always reasons. It takes `reasoning` so that it can be built as the other programs are.
    """

    name = "cot"

    def __init__(
        self, task: Task | None = None, *, reasoning: bool = True, max_tokens: int | None = None
    ) -> None:
        super().__init__(task, max_tokens=max_tokens)
        instruction = f"{answer_instruction(self.task)} The answer is {answer_forms(self.task)}."
        signature = AnswerFromText.delete("cot").with_instructions(instruction)
        self.think = dspy.ChainOfThought(signature, max_tokens=self.answer_cap())  # pyright: ignore[reportArgumentType]

    def forward(
        self, *, document: str, question: str, scenario: str = "", history: str = ""
    ) -> dspy.Prediction:
        # As with our other programs, a bad reply is scored and not asked for again.
        adapter = dspy.settings.adapter or dspy.XMLAdapter(use_json_adapter_fallback=False)
        with dspy.context(adapter=PlainAdapter(self.task).through(adapter)):
            return self.think(nl=lay_out_text(problem_parts(document, scenario, history, question)))


class Vote(dspy.Module):
    """The commonest answer among several samples of any program. A tie goes to the earliest.

    Translations are not sampled, so they are paid for once. The prediction is the first that gave the winning
    answer, with each sample's answer in `votes`. A run compiles `program`, and then votes.

    Args:
        program: Any module that gives an `answer`.
        samples: How many to draw.
        temperature: What they are drawn at.
        seed: Names the samples in the cache. With the same seed, a rerun gets the same votes at no cost.

    Example:
        >>> from code_prompting import TextProgram
        >>> with dspy.context(lm=dspy.utils.DummyLM([{"answer": each} for each in ("no", "yes", "yes")])):
        ...     Vote(TextProgram(), 3)(document="Over-60s swim free.", question="Do I swim free?").answer
        'yes'
    """

    def __init__(
        self, program: dspy.Module, samples: int = _USUAL_SAMPLES, *, temperature: float = 0.7, seed: int = 0
    ) -> None:
        super().__init__()
        if not (isinstance(samples, int) and 1 <= samples <= _MOST_SAMPLES):
            raise InputError(f"A vote takes from 1 to {_MOST_SAMPLES} samples, not {samples!r}.")
        if not 0 < temperature <= 2:
            raise InputError(f"A vote needs a temperature above 0 and at most 2, not {temperature!r}.")
        self.program = program
        self.name = f"{name_of(program)}-vote{samples}"
        self.sampling = {"samples": samples, "temperature": temperature, "seed": int(seed)}

    def forward(self, **problem: Any) -> dspy.Prediction:
        samples = [self._sampler(number)(**problem) for number in range(self.sampling["samples"])]
        task = task_of(self) or Task(labels=())
        answers = [task.normalise(made.answer) for made in samples]
        counts = Counter(answer for answer in answers if answer is not None)
        winner = answers.index(counts.most_common(1)[0][0]) if counts else 0
        return samples[winner].copy(votes=[made.answer for made in samples])

    dump_state, save = Program.dump_state, Program.save

    def load_state(self, state: State, *, allow_unsafe_lm_state: bool = False) -> None:
        self.program.load_state(state)
        vars(self).update(vars(Vote(self.program, **state[FORMAT_KEY].get("vote", self.sampling))))

    def _sampler(self, number: int) -> dspy.Module:
        program = copy_of(self.program)
        rollout_id = self.sampling["seed"] * _MOST_SAMPLES + number
        for predictor in instances_in(program):
            if not translates(predictor):
                predictor.update_config(temperature=self.sampling["temperature"], rollout_id=rollout_id)
        return program


def read_vote_name(name: str) -> tuple[str, int] | None:
    """The program and the samples that a name such as `code-vote9` asks for. `vote` is `text-vote5`."""
    found = _VOTE_NAME.fullmatch(name)
    return (found["program"] or "text", int(found["samples"] or _USUAL_SAMPLES)) if found else None
