"""Choose the probes for one program's reasoning, and ask them."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from ....models import CallFailed
from ....optimize import Evaluation, map_calls, slots_for
from ....programs import Fact, KeyFacts, MemoryProbe, Program, Shown, reasoning_steps
from ....support import InputError
from ....tasks import case_key
from .._shared import Item, neighbours

# The replies that are right for each kind of probe. Another problem's fact may be false here, or just open.
RIGHT_REPLIES = {"stated": ("yes",), "negated": ("no",), "unstated": ("no", "unknown")}
_SCHEMA = {
    **dict.fromkeys(("program", "id"), pl.String),
    **dict.fromkeys(("row", "step", "steps"), pl.Int64),
    **dict.fromkeys(("kind", "statement", "reply", "value", "status"), pl.String),
    **dict.fromkeys(("error", "answered_right"), pl.Boolean),
}
_WORD = re.compile(r"[^\W\d_]{4,}|\d+")


class _Probe(NamedTuple):
    """One question about a fact, asked after one step. Its status is "failed" until it has a reply."""

    row: int
    step: int | None = None
    kind: str | None = None
    statement: str | None = None
    reply: str | None = None
    value: str | None = None
    status: str = "failed"
    error: bool | None = None


@dataclass(frozen=True)
class Sampling:
    facts: int | None
    steps: int | None
    controls: bool

    def __post_init__(self) -> None:
        if any(size is not None and size < 1 for size in (self.facts, self.steps)):
            raise InputError("Sample at least 1 fact and 1 step, or give None to take all.")


def ask_probes(
    name: str,
    program: Program,
    evaluation: Evaluation,
    shown: Sequence[Shown | CallFailed],
    sampling: Sampling,
    seed: int,
) -> pl.DataFrame:
    """A row for each probe. `error` is null where the reply gave no value."""
    problems, predictions = evaluation.problems, evaluation.predictions
    # More threads than slots would race for them, and spoil the order in which the probes are planned.
    concurrency, key_facts, ask = slots_for(program), KeyFacts(program), MemoryProbe(program)
    texts = {row: made.text for row, made in enumerate(shown) if isinstance(made, Shown)}
    reasoning = [reasoning_steps(prediction) for prediction in predictions]

    def facts_of(row: int) -> list[Fact]:
        made, problem = shown[row], problems[row]
        if not isinstance(made, Shown):
            return []
        return key_facts(
            scenario=problem.scenario,
            history=problem.history,
            code=made.text if "code" in made.details else None,
        ).facts

    found = map_calls(
        facts_of, range(len(problems)), concurrency=concurrency, activity=f"{name}: finding facts"
    )
    facts = [[] if isinstance(made, CallFailed) else made for made in found]
    lost = [_Probe(row) for row, made in enumerate(found) if isinstance(made, CallFailed)]
    # In this order each prompt shares all but its end with the one before, which a server has cached.
    planned: list[_Probe] = []
    for row in sorted(texts, key=texts.__getitem__):
        key = f"{seed} {case_key(problems[row])}"
        statements = _statements(facts[row], neighbours(facts, row), texts[row], sampling, key)
        for step in sorted(_sample(range(1, len(reasoning[row]) + 1), sampling.steps, f"steps {key}")):
            planned += [_Probe(row, step, kind, said) for kind, said in statements]

    def send(probe: _Probe) -> _Probe:
        made = ask(
            shown=texts[probe.row], steps=reasoning[probe.row][: probe.step], statement=probe.statement
        )
        error = None if made.value is None else made.value not in RIGHT_REPLIES[str(probe.kind)]
        return probe._replace(reply=made.reply, value=made.value, status=made.status, error=error)

    def described(row: int) -> dict[str, object]:
        # The memory is the model's, so the answer that counts is the model's too, not the check's.
        answer = predictions[row].get("model_answer", predictions[row].answer)
        right = evaluation.task.is_correct(problems[row].answer, answer)
        return {
            "program": name,
            "id": problems[row].id,
            "steps": len(reasoning[row]),
            "answered_right": right,
        }

    replies = map_calls(send, planned, concurrency=concurrency, activity=f"{name}: probing")
    asked = [
        probe if isinstance(got, CallFailed) else got for probe, got in zip(planned, replies, strict=True)
    ]
    return pl.DataFrame([probe._asdict() | described(probe.row) for probe in asked + lost], schema=_SCHEMA)


def _statements(
    own: Sequence[Fact], donors: Sequence[Sequence[Fact]], shown: str, sampling: Sampling, key: str
) -> list[tuple[str, str]]:
    chosen = _sample(own, sampling.facts, f"facts {key}")
    statements = [("stated", fact.stated) for fact in chosen]
    if not sampling.controls:
        return statements
    # A fact with a word that the problem never uses is unlikely to follow from it.
    known = set(_WORD.findall(shown.casefold()))
    borrowed = dict.fromkeys(fact.stated for donor in donors for fact in donor if fact not in own)
    foreign = [said for said in borrowed if set(_WORD.findall(said.casefold())) - known]
    return [
        *statements,
        *(("negated", fact.negated) for fact in chosen),
        *(("unstated", said) for said in _sample(foreign, len(chosen), f"unstated {key}")),
    ]


def _sample(items: Sequence[Item], size: int | None, seed: str) -> list[Item]:
    """Draw `size` items, or all of them if it is None. A smaller sample is part of a larger one."""
    return random.Random(seed).sample(items, len(items))[:size]
