"""Variable tracking: what a model still knows of the facts as it reasons (section 5.5 of the paper)."""

from __future__ import annotations

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from ...models import CallFailed, Model
from ...optimize import Evaluation, evaluate
from ...optimize.evaluation import slots_for
from ...optimize.parallel import map_calls
from ...optimize.space import Setting, build_program
from ...programs import KeyFacts, MemoryProbe, Program, reasoning_steps
from ...programs.modules import models_of
from ...programs.studies import Fact
from ...results import Run
from ...support import InputError
from ...tasks import Splits, TaskData
from ...tasks.task import case_key
from ..compiling import students_for
from ..evaluating import in_terms_of
from ..folder import RunFolder
from ..settings import Settings
from ..summary import summarize
from .memory import with_memory
from .shared import TEXT_AND_CODE, Item, dev_splits, neighbours, paper_task, pool_for, show_all

# The replies that are right for each kind of probe. Another problem's fact may be false here, or just open.
RIGHT_REPLIES = {"stated": ("yes",), "negated": ("no",), "unstated": ("no", "unknown")}
_SCHEMA = {
    **dict.fromkeys(("program", "id"), pl.String),
    **dict.fromkeys(("row", "step", "steps"), pl.Int64),
    **dict.fromkeys(("kind", "statement", "reply", "value", "status"), pl.String),
    **dict.fromkeys(("error", "answered_right"), pl.Boolean),
}
_WORD = re.compile(r"[^\W\d_]{4,}|\d+")


def probe(
    data: TaskData,
    model: Model | None = None,
    settings: Settings | None = None,
    *,
    translator: Model | None = None,
    programs: Mapping[str, Program] | None = None,
    facts: int | None = 5,
    steps: int | None = 3,
    controls: bool = True,
) -> Run:
    """Answer the dev problems, then cut each reasoning after some of its steps and ask about its facts.

    Args:
        data, model, settings, translator: As for `compare`.
        programs: Compiled programs by name, each bound to its model. Without them, `model` runs the text and
            code programs with one demonstration per class.
        facts: The most facts to sample from a problem; None takes all.
        steps: The most steps to sample from its reasoning; None takes all.
        controls: For each fact, also ask about its negation, and about a fact that is never stated.
    """
    sampling = Sampling(facts, steps, controls)
    students, splits, settings = _plan(data, model, settings, translator, programs)
    models = [found for student in students.values() for found in models_of(student)]
    models = list({id(found): found for found in models}.values())
    given = {name: program.dump_state() for name, program in (programs or {}).items()}
    problems = [*splits.train, *splits.dev]
    with RunFolder("probe", data, problems, settings, models, programs=given, **vars(sampling)) as folder:
        notes = list(splits.notes)
        probed, evaluations, asked = {}, {}, []
        for name, program in students.items():
            if not programs:
                pool = pool_for(program, splits, settings)
                program = build_program(program, pool, Setting())
                notes += pool.notes
            probed[name] = program
            evaluations[name] = evaluate(program, splits.dev, activity=name)
            shown = show_all(program, splits.dev)
            asked.append(ask_probes(name, program, evaluations[name], shown, sampling, settings.seed))
        probes, answers = pl.concat(asked), summarize(evaluations, seed=settings.seed).replace(notes=notes)
        results = with_memory(answers, probes, splits.dev, paper_task(data), settings.seed)
        folder.save_table("probes.parquet", probes)
        return folder.finish(results, evaluations, None if programs else probed)


def _plan(
    data: TaskData,
    model: Model | None,
    settings: Settings | None,
    translator: Model | None,
    programs: Mapping[str, Program] | None,
) -> tuple[dict[str, Program], Splits, Settings]:
    """The programs, the problems in those programs' labels, and the completed settings."""
    if programs and (model or translator):
        raise InputError("Compiled programs use their own models. Give others to load_program, not to probe.")
    if programs:
        model = next(iter(models_of(next(iter(programs.values())))), None)
    if model is None:
        raise InputError("There is no model to probe. Give one, or programs that are bound to a Model.")
    splits, settings = dev_splits(data, model, settings)
    if not programs:
        return students_for(TEXT_AND_CODE, data, model, translator, settings), splits, settings
    if foreign := [name for name, program in programs.items() if not isinstance(program, Program)]:
        raise InputError(
            f"Only text and code programs, and their subclasses, can be probed. Leave out {foreign[0]}."
        )
    first, *others = programs.values()
    if any(set(other.task.labels) != set(first.task.labels) for other in others):
        raise InputError("These programs have different labels. Probe them in separate runs.")
    dev = [in_terms_of(first.task, problem, data) for problem in splits.dev]
    return dict(programs), Splits([], dev, [], splits.notes), settings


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
    shown: Sequence[str | CallFailed],
    sampling: Sampling,
    seed: int,
) -> pl.DataFrame:
    """A row for each probe. `error` is null where the reply gave no value."""
    problems, predictions = evaluation.problems, evaluation.predictions
    # More threads than slots would race for them, and spoil the order in which the probes are planned.
    concurrency, key_facts, ask = slots_for(program), KeyFacts(program), MemoryProbe(program)
    texts = {row: text for row, text in enumerate(shown) if isinstance(text, str) and text}
    reasoning = [reasoning_steps(prediction) for prediction in predictions]

    def facts_of(row: int) -> list[Fact]:
        problem = problems[row]
        if row not in texts or not (problem.scenario or problem.history):
            return []
        return key_facts(
            scenario=problem.scenario,
            history=problem.history,
            code=texts[row] if program.answer.places.main_input == "code" else None,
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
