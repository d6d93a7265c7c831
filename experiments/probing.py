"""Variable tracking: what a model still knows of the facts as it reasons (section 5.5 of the paper)."""

import random
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from ..metrics import rate_difference, rate_interval
from ..models import CallFailed, Model
from ..optimize.evaluation import Evaluation, evaluate, slots_for
from ..optimize.parallel import map_calls
from ..programs import Program
from ..programs.modules import models_of
from ..programs.studies import Fact, KeyFacts, MemoryProbe, reasoning_steps
from ..results import Chart, Difference, Results, Run, Table
from ..results.figures import Row, chart, difference_cells, interval_cell, point, table
from ..results.runs import Memory, MemoryRates, Rate, StepRates
from ..results.scores import NO_VERDICT, difference
from ..support import InputError
from ..tasks import TaskData, document_key
from ..tasks.task import case_key
from .folder import RunFolder
from .paper import MEMORY_ERRORS, Item, neighbours, paper_task, plan_on_dev, show_all, teach
from .planning import Plan, Settings, in_terms_of
from .summary import summarize

# The replies that are right for each kind of probe. Another problem's fact may be false here, or just open.
_RIGHT_REPLIES = {"stated": ("yes",), "negated": ("no",), "unstated": ("no", "unknown")}
_SCHEMA = {
    **dict.fromkeys(("program", "id"), pl.String),
    **dict.fromkeys(("row", "step", "steps"), pl.Int64),
    **dict.fromkeys(("kind", "statement", "reply", "value", "status"), pl.String),
    **dict.fromkeys(("error", "answered_right"), pl.Boolean),
}
_WORD = re.compile(r"[^\W\d_]{4,}|\d+")
_YES_SHARE_WORTH_A_WARNING = 90
# Few reasonings are longer, so later steps are counted with this one.
_LAST_STEP = 8
_MEASURES = ("stated", "negated", "unstated", "balanced")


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
        results = _with_memory(summarize(folder.evaluations, seed=seed), probes, plan)
        folder.save_table("probes.parquet", probes)
        return folder.finish(results)


def _for_compiled(plan: Plan, programs: Mapping[str, Program]) -> Plan:
    """The plan with these programs, and with its dev problems in their labels."""
    if foreign := [
        name
        for name, program in programs.items()
        if not hasattr(program, "answer") or not isinstance(program, Program)
    ]:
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
        error = None if made.value is None else made.value not in _RIGHT_REPLIES[str(probe.kind)]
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


class _Rates:
    """Rates over readable probes. Those of one problem go together, so whole documents are resampled."""

    def __init__(self, plan: Plan) -> None:
        self._documents, self._seed = list(map(document_key, plan.splits.dev)), plan.settings.seed

    def of(self, probes: pl.DataFrame, measure: str) -> Rate | None:
        if (counted := _measured(probes, measure)) is None:
            return None
        rows = sorted(set(counted["row"]))
        rate, low, high = rate_interval(_counts(counted, rows), **self._method(rows))
        return Rate(rate=rate, low=low, high=high, probes=counted.height)

    def between(
        self, probes: Mapping[str, pl.DataFrame], program: str, baseline: str, measure: str
    ) -> Difference | None:
        ours, theirs = probes[program], probes[baseline]
        rows = sorted(set(ours["row"]) & set(theirs["row"]))
        sides = (_measured(side.filter(pl.col("row").is_in(rows)), measure) for side in (ours, theirs))
        counts = [_counts(side, rows) for side in sides if side is not None]
        if len(counts) < 2:
            return None
        interval = rate_difference(*counts, **self._method(rows))
        found = difference(program, baseline, interval, words=("more errors", "fewer errors"))
        return found.replace(measure=measure, rows=len(rows))

    def _method(self, rows: Sequence[int]) -> dict[str, Any]:
        return {"groups": [self._documents[row] for row in rows], "seed": self._seed}


def _with_memory(answers: Results, probes: pl.DataFrame, plan: Plan) -> Results:
    """The results of the programs' answers, with those of the probes added."""
    rates, (first, *others) = _Rates(plan), answers.programs
    asked = {name: probes.filter(program=name) for name in answers.programs}
    readable = {name: rows.drop_nulls("error") for name, rows in asked.items()}
    programs = {name: _program_rates(asked[name], readable[name], rates) for name in asked}
    differences = [rates.between(readable, name, first, m) for name in others for m in ("stated", "balanced")]
    # Probes are cut from the reasoning, so they mean little if either kind of reply was mostly lost.
    refusal = answers.verdict if answers.inconclusive else _unreadable_probes(programs)
    differences = [d.replace(verdict=NO_VERDICT) if refusal else d for d in differences if d]
    memory = Memory(programs=programs, differences=differences)
    problems = len(plan.splits.dev)
    notes = [
        f"{name} was probed on {found.problems} of {problems} problems: the others had no fact or no reply."
        for name, found in programs.items()
        if found.problems < problems
    ]
    return answers.concluding(_verdict(memory), refusal).replace(
        memory=memory,
        tables=_tables(memory, MEMORY_ERRORS.get(paper_task(plan.data), {})),
        charts=_charts(memory) if any(found.stated for found in programs.values()) else [],
        failed_calls=sum(found.status.get("failed", 0) for found in programs.values()),
        notes=notes,
        warnings=[*answers.warnings, *(line for item in programs.items() for line in _warnings(*item))],
    )


def _measured(probes: pl.DataFrame, measure: str) -> pl.DataFrame | None:
    """The probes that a measure counts, if there are any of each kind that it needs.

    The balanced rate weighs stated facts and controls equally, so that always yes is as bad as always no.
    """
    if measure == "balanced":
        probes = probes.with_columns(pl.col("kind").replace({"negated": "control", "unstated": "control"}))
        return probes if probes["kind"].n_unique() == 2 else None
    probes = probes.filter(pl.col("kind") == measure)
    return probes if probes.height else None


def _counts(probes: pl.DataFrame, rows: Sequence[int]) -> list[list[tuple[int, int]]]:
    totals = probes.group_by("row", "kind").agg(pl.col("error").sum(), pl.len())
    found = {(row, kind): (errors, trials) for row, kind, errors, trials in totals.iter_rows()}
    kinds = sorted({kind for _, kind in found})
    return [[found.get((row, kind), (0, 0)) for kind in kinds] for row in rows]


def _program_rates(asked: pl.DataFrame, readable: pl.DataFrame, rates: _Rates) -> MemoryRates:
    steps = readable.with_columns(pl.col("step").clip(upper_bound=_LAST_STEP))
    return MemoryRates(
        **{measure: rates.of(readable, measure) for measure in _MEASURES},
        right_answers=rates.of(readable.filter("answered_right"), "stated"),
        wrong_answers=rates.of(readable.filter(~pl.col("answered_right")), "stated"),
        by_step=[
            StepRates(step=step, stated=rates.of(rows, "stated"), balanced=rates.of(rows, "balanced"))
            for (step,), rows in sorted(steps.partition_by("step", as_dict=True).items())
        ],
        said_yes=100 * readable.filter(value="yes").height / readable.height if readable.height else None,
        problems=asked["row"].n_unique(),
        probes=asked.height,
        unreadable=asked.filter(pl.col("status") != "failed")["error"].null_count(),
        status=dict(asked["status"].value_counts().sort("status").iter_rows()),
    )


def _unreadable_probes(programs: Mapping[str, MemoryRates]) -> str | None:
    lost = {name: found for name, found in programs.items() if 2 * found.unreadable > found.probes}
    if not lost:
        return None
    return (
        f"No verdict: {sum(found.unreadable for found in lost.values()):,} of the "
        f"{sum(found.probes for found in lost.values()):,} probes of {', '.join(lost)} got no readable "
        "reply. Read a few in probes.parquet, then try another model, or one with a larger context."
    )


def _warnings(name: str, found: MemoryRates) -> Iterator[str]:
    if found.balanced and (found.said_yes or 0) >= _YES_SHARE_WORTH_A_WARNING:
        yield (
            f"{name} said yes to {found.said_yes:.0f}% of all probes, the controls among them, so its "
            "rate on stated facts says nothing of its memory."
        )
    if overflowed := found.status.get("overflow"):
        yield f"{overflowed} of {name}'s probes did not fit the context."
    if found.unreadable:
        yield f"The rates leave out {found.unreadable} of {name}'s probes, for lack of a readable reply."


def _verdict(memory: Memory) -> str:
    rates = [
        f"{name} {found.stated.rate:.1f}%"
        + (f" ({found.balanced.rate:.1f}% balanced with the controls)" if found.balanced else "")
        for name, found in memory.programs.items()
        if found.stated
    ]
    if not rates:
        return "No probe got a readable reply, so there is no memory-error rate."
    # Where a program has both differences, the balanced one comes last and is the one to trust.
    trusted = {d.program: d for d in memory.differences}.values()
    findings = (f"In the {d.measure} rate, {d.finding()}{' points' * d.is_clear}." for d in trusted)
    return " ".join([f"Memory errors on stated facts: {', '.join(rates)}.", *findings])


def _tables(memory: Memory, published: Mapping[str, tuple[float, float]]) -> list[Table]:
    stated, controls, steps = [], [], []
    for name, found in memory.programs.items():
        if found.stated:
            rates = _cells(right=found.right_answers, wrong=found.wrong_answers, all=found.stated)
            stated.append({"program": name} | rates | interval_cell(found.stated))
        counts = {"said yes": found.said_yes, "probes": found.probes, "unreadable": found.unreadable}
        controls.append({"program": name} | _cells(**_by_measure(found)) | counts)
        for step in found.by_step:
            steps.append(
                {"program": name, "step": step.step} | _cells(stated=step.stated, balanced=step.balanced)
            )
    for kind, (right, wrong) in published.items():
        stated.append({"program": f"paper: GPT-3.5 {kind}", "right": right, "wrong": wrong})
    differences = [
        {"difference": f"{d.program} - {d.baseline}", "rate": d.measure} | difference_cells(d)
        for d in memory.differences
    ]
    tables = [
        table(
            "memory_errors",
            "Memory errors on stated facts (%), by whether the problem was answered right",
            stated,
        ),
        table(
            "memory_controls",
            "Errors beside the controls (%); balanced is half stated, half controls",
            controls,
        ),
        table("memory_differences", "Differences in memory errors", differences),
        table(
            "memory_by_step", f"Memory errors by step (%); step {_LAST_STEP} includes those after it", steps
        ),
    ]
    return [made for made in tables if made.cells]


def _charts(memory: Memory) -> list[Chart]:
    by_kind, by_step = {}, {}
    for name, found in memory.programs.items():
        by_kind[name] = [point(kind, rate.rate, rate) for kind, rate in _by_measure(found).items() if rate]
        by_step[name] = [point(step.step, rate.rate, rate) for step in found.by_step if (rate := step.stated)]
    return [
        chart("memory_controls", "Memory errors by kind of probe", "bar", ("probe", "errors (%)"), by_kind),
        chart("memory_by_step", "Memory errors on stated facts", "line", ("step", "errors (%)"), by_step),
    ]


def _by_measure(found: MemoryRates) -> dict[str, Rate | None]:
    return {measure: getattr(found, measure) for measure in _MEASURES}


def _cells(**rates: Rate | None) -> Row:
    return {column: rate and rate.rate for column, rate in rates.items()}
