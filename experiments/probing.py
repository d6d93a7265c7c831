"""Variable tracking: what a model still knows of the facts as it reasons (section 5.5 of the paper)."""

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from ..models import CallFailed, Model
from ..optimize.evaluation import Evaluation, evaluate, slots_for
from ..optimize.parallel import map_calls
from ..programs import Program
from ..programs.modules import models_of
from ..programs.studies import Fact, KeyFacts, MemoryProbe, reasoning_steps
from ..results import Run
from ..support import InputError
from ..tasks import TaskData
from ..tasks.task import case_key
from .folder import RunFolder
from .memory import with_memory
from .paper import Item, neighbours, plan_on_dev, show_all, teach
from .planning import Plan, Settings, in_terms_of
from .summary import summarize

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
    if any(size is not None and size < 1 for size in (facts, steps)):
        raise InputError("Sample at least 1 fact and 1 step, or give None to take all.")
    if programs and (model or translator):
        raise InputError("Compiled programs use their own models. Give others to load_program, not to probe.")
    used = {id(found): found for program in (programs or {}).values() for found in models_of(program)}
    if not (model := model or next(iter(used.values()), None)):
        raise InputError("There is no model to probe. Give one, or programs that are bound to a Model.")
    plan = plan_on_dev(data, model, settings, translator)
    if programs:
        plan = _for_compiled(replace(plan, models=list(used.values())), programs)
    given = {name: program.dump_state() for name, program in (programs or {}).items()}
    sampling, seed, asked = _Sampling(facts, steps, controls), plan.settings.seed, []
    with RunFolder("probe", plan, programs=given, **sampling._asdict()) as folder:
        for name, student in plan.students.items():
            program = student if programs else teach(folder, name)[0]
            folder.evaluations[name] = evaluate(program, plan.splits.dev, activity=name)
            asked.append(_ask_probes(name, program, folder.evaluations[name], sampling, seed))
        probes = pl.concat(asked)
        results = with_memory(summarize(folder.evaluations, seed=seed), probes, plan)
        folder.save_table("probes.parquet", probes)
        return folder.finish(results)


def _for_compiled(plan: Plan, programs: Mapping[str, Program]) -> Plan:
    """The plan with these programs, and with its dev problems in their labels."""
    if foreign := [name for name, program in programs.items() if not isinstance(program, Program)]:
        raise InputError(
            f"Only text and code programs, and their subclasses, can be probed. Leave out {foreign[0]}."
        )
    first, *others = programs.values()
    if any(set(other.task.labels) != set(first.task.labels) for other in others):
        raise InputError("These programs have different labels. Probe them in separate runs.")
    dev = [in_terms_of(first.task, problem, plan.data) for problem in plan.splits.dev]
    return replace(plan, splits=replace(plan.splits, train=[], dev=dev), students=programs)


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


class _Sampling(NamedTuple):
    facts: int | None
    steps: int | None
    controls: bool


def _ask_probes(
    name: str, program: Program, evaluation: Evaluation, sampling: _Sampling, seed: int
) -> pl.DataFrame:
    """A row for each probe. `error` is null where the reply gave no value."""
    problems, predictions = evaluation.problems, evaluation.predictions
    # More threads than slots would race for them, and spoil the order in which the probes are planned.
    concurrency, key_facts, ask = slots_for(program), KeyFacts(program), MemoryProbe(program)
    texts = {
        row: text for row, text in enumerate(show_all(program, problems)) if isinstance(text, str) and text
    }
    reasoning = [reasoning_steps(prediction) for prediction in predictions]

    def facts_of(row: int) -> list[Fact]:
        problem = problems[row]
        if row not in texts or not (problem.scenario or problem.history):
            return []
        code = texts[row] if program.answer.places.main_input == "code" else None
        return key_facts(scenario=problem.scenario, history=problem.history, code=code).facts

    rows = range(len(problems))
    found = map_calls(facts_of, rows, concurrency=concurrency, activity=f"{name}: finding facts")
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
        steps = reasoning[probe.row][: probe.step]
        made = ask(shown=texts[probe.row], steps=steps, statement=probe.statement)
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
    asked = [sent if isinstance(got, CallFailed) else got for sent, got in zip(planned, replies, strict=True)]
    return pl.DataFrame([probe._asdict() | described(probe.row) for probe in asked + lost], schema=_SCHEMA)


def _statements(
    own: Sequence[Fact], donors: Sequence[Sequence[Fact]], shown: str, sampling: _Sampling, key: str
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
