"""Variable tracking: what a model still knows of the facts as it reasons (section 5.5 of the paper)."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from ..metrics import rate_difference, rate_interval
from ..models import CallFailed, Model
from ..optimize.evaluation import Evaluation
from ..optimize.parallel import map_calls, slots_for
from ..programs import Program
from ..programs.modules import models_of
from ..programs.studies import Fact, KeyFacts, MemoryProbe, reasoning_steps
from ..results import Comparison, Difference, Quantity, Results, Run
from ..results.figures import chart, difference_table, table
from ..results.runs import Memory, MemoryRates, Rate, StepRates
from ..results.scores import difference
from ..support import InputError
from ..support.work import grouped
from ..tasks import TaskData, document_key
from ..tasks.task import case_key
from .folder import RunFolder
from .paper import MEMORY_ERRORS, Item, neighbours, paper_task, plan_on_dev, show_all, teach
from .planning import Plan, Settings, in_terms_of
from .summary import summarize

# The replies that are right for each kind of probe. Another problem's fact may be false here, or just open.
_RIGHT_REPLIES = {"stated": ("yes",), "negated": ("no",), "unstated": ("no", "unknown")}
# A rate is the mean of those of some groups of kinds. In the balanced one, always yes is as bad as always no.
_MEASURES = {kind: [{kind}] for kind in _RIGHT_REPLIES} | {"balanced": [{"negated", "unstated"}, {"stated"}]}
_WORD = re.compile(r"[^\W\d_]{4,}|\d+")
_YES_SHARE_WORTH_A_WARNING = 90
# Few reasonings are longer, so later steps are counted with this one.
_LAST_STEP = 8


class _Probe(NamedTuple):
    """A row of probes.parquet: a question about a fact, after one step. `error` needs a readable reply."""

    program: str
    id: str
    row: int
    steps: int
    answered_right: bool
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
    sampling, seed, asked = _Sampling(facts, steps, controls), plan.settings.seed, {}
    with RunFolder("probe", plan, programs=given, **sampling._asdict()).locked() as folder:
        for name, student in plan.students.items():
            program = student if programs else teach(folder, name)[0]
            answers = folder.evaluate(name, program, plan.splits.dev)
            asked[name] = _ask_probes(name, program, answers, sampling, seed)
        results = _with_memory(summarize(folder.evaluations, seed=seed), asked, plan)
        rows = [row for probes in asked.values() for row in probes]
        folder.save_table("probes.parquet", pl.DataFrame(rows, _Probe.__annotations__, orient="row"))
        return folder.finish(results)


def _for_compiled(plan: Plan, programs: Mapping[str, Program]) -> Plan:
    """The plan with these programs, and with its dev problems in their labels."""
    for name, program in programs.items():
        if not (isinstance(program, Program) and hasattr(program, "answer")):
            raise InputError(f"Only our programs and their subclasses can be probed. Leave out {name}.")
    first, *others = programs.values()
    if any(set(other.task.labels) != set(first.task.labels) for other in others):
        raise InputError("These programs have different labels. Probe them in separate runs.")
    dev = [in_terms_of(first.task, problem, plan.data) for problem in plan.splits.dev]
    return replace(plan, splits=replace(plan.splits, train=[], dev=dev), students=programs)


def _ask_probes(
    name: str, program: Program, answers: Evaluation, sampling: _Sampling, seed: int
) -> list[_Probe]:
    problems, reasoning = answers.problems, list(map(reasoning_steps, answers.predictions))
    # More threads than slots would race for them, and spoil the order in which the probes are planned.
    concurrency, key_facts, ask = slots_for(program), KeyFacts(program), MemoryProbe(program)
    texts = show_all(program, problems)

    def facts_of(row: int) -> list[Fact]:
        problem = problems[row]
        if not (texts.get(row) and (problem.scenario or problem.history)):
            return []
        code = texts[row] if program.answer.places.main_input == "code" else None
        return key_facts(scenario=problem.scenario, history=problem.history, code=code).facts

    def about(row: int, *question: Any) -> _Probe:
        # The memory is the model's, so the answer that counts is the model's too, not the check's.
        made = answers.predictions[row]
        is_right = answers.task.is_correct(problems[row].answer, made.get("model_answer", made.answer))
        return _Probe(name, problems[row].id, row, len(reasoning[row]), is_right, *question)

    def send(probe: _Probe) -> _Probe:
        made = ask(
            shown=texts[probe.row], steps=reasoning[probe.row][: probe.step], statement=probe.statement
        )
        error = None if made.value is None else made.value not in _RIGHT_REPLIES[str(probe.kind)]
        return probe._replace(reply=made.reply, value=made.value, status=made.status, error=error)

    found = map_calls(facts_of, range(len(problems)), concurrency=concurrency, activity=f"{name}: facts")
    facts = [[] if isinstance(made, CallFailed) else made for made in found]
    # In this order each prompt shares all but its end with the one before, which a server has cached.
    planned: list[_Probe] = []
    for row in sorted(texts, key=texts.__getitem__):
        key = f"{seed} {case_key(problems[row])}"
        statements = _statements(facts[row], neighbours(facts, row), texts[row], sampling, key)
        for step in sorted(_sample(range(1, len(reasoning[row]) + 1), sampling.steps, f"steps {key}")):
            planned += [about(row, step, kind, said) for kind, said in statements]
    replies = map_calls(send, planned, concurrency=concurrency, activity=f"{name}: probing")
    asked = [sent if isinstance(got, CallFailed) else got for sent, got in zip(planned, replies, strict=True)]
    return asked + [about(row) for row, made in enumerate(found) if isinstance(made, CallFailed)]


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

    def of(self, probes: Sequence[_Probe], measure: str) -> Rate | None:
        counted = [probe for probe in probes if any(probe.kind in kinds for kinds in _MEASURES[measure])]
        rows = sorted({probe.row for probe in counted})
        if not (counts := _counts(counted, measure, rows)):
            return None
        rate, low, high = rate_interval(counts, groups=[self._documents[r] for r in rows], seed=self._seed)
        return Rate(rate=rate, low=low, high=high, probes=len(counted))

    def between(
        self, ours: list[_Probe], theirs: list[_Probe], measure: str, usable: bool
    ) -> Difference | None:
        rows = sorted({probe.row for probe in ours} & {probe.row for probe in theirs})
        if not all(counts := [_counts(side, measure, rows) for side in (ours, theirs)]):
            return None
        interval = rate_difference(*counts, groups=[self._documents[r] for r in rows], seed=self._seed)
        found = difference(ours[0].program, theirs[0].program, interval, usable=usable)
        verdict = {"better": "more errors", "worse": "fewer errors"}.get(found.verdict, found.verdict)
        return found.replace(verdict=verdict, measure=measure, rows=len(rows))

    def all(self, asked: list[_Probe], readable: list[_Probe]) -> MemoryRates:
        by_step = grouped(readable, lambda probe: min(probe.step or 0, _LAST_STEP))
        return MemoryRates(
            **{measure: self.of(readable, measure) for measure in _MEASURES},
            right_answers=self.of([probe for probe in readable if probe.answered_right], "stated"),
            wrong_answers=self.of([probe for probe in readable if not probe.answered_right], "stated"),
            by_step=[
                StepRates(step=step, stated=self.of(probes, "stated"), balanced=self.of(probes, "balanced"))
                for step, probes in sorted(by_step.items())
            ],
            said_yes=100 * sum(p.value == "yes" for p in readable) / len(readable) if readable else None,
            problems=len({probe.row for probe in asked}),
            probes=len(asked),
            unreadable=sum(probe.status != "failed" for probe in asked) - len(readable),
            status=Counter(probe.status for probe in asked),
        )


def _counts(probes: Sequence[_Probe], measure: str, rows: Sequence[int]) -> list[list[tuple[int, int]]]:
    """For each row, the errors and the probes in each group of kinds. Nothing if a group has no probe."""
    groups = [Counter((p.row, p.error) for p in probes if p.kind in kinds) for kinds in _MEASURES[measure]]
    counts = [[(n[row, True], n[row, True] + n[row, False]) for n in groups] for row in rows]
    return counts if all(any(asked for _, asked in group) for group in zip(*counts, strict=True)) else []


def _with_memory(answers: Results, asked: Mapping[str, list[_Probe]], plan: Plan) -> Results:
    """The results of the programs' answers, with those of the probes added."""
    rates, (first, *others), problems = _Rates(plan), asked, len(plan.splits.dev)
    readable = {name: [probe for probe in asked[name] if probe.error is not None] for name in asked}
    programs = {name: rates.all(asked[name], readable[name]) for name in asked}
    # Probes are cut from the reasoning, so they mean little if either kind of reply was mostly lost.
    refusal = answers.verdict if answers.inconclusive else None
    if lost := [name for name, found in programs.items() if 2 * found.unreadable > found.probes]:
        refusal = refusal or (
            f"No verdict: most probes of {', '.join(lost)} got no readable reply. Read a few in "
            "probes.parquet, then try another model, or one with a larger context."
        )
    differences = [
        found
        for name in others
        for measure in ("stated", "balanced")
        if (found := rates.between(readable[name], readable[first], measure, usable=not refusal))
    ]
    memory = Memory(programs=programs, differences=differences)
    results = answers.concluding(_verdict(memory), refusal).replace(
        memory=memory,
        failed_calls=sum(found.status.get("failed", 0) for found in programs.values()),
        notes=[
            f"{name} was probed on {found.problems} of {problems} problems: the rest had no fact or no reply."
            for name, found in programs.items()
            if found.problems < problems
        ],
        warnings=[*answers.warnings, *(line for item in programs.items() for line in _warnings(*item))],
    )
    return _with_figures(results, memory, MEMORY_ERRORS.get(paper_task(plan.data), {}))


def _warnings(name: str, found: MemoryRates) -> Iterator[str]:
    if found.balanced and (found.said_yes or 0) >= _YES_SHARE_WORTH_A_WARNING:
        yield (
            f"{name} said yes to {found.said_yes:.0f}% of all probes, the controls among them, so its "
            "rate on stated facts says nothing of its memory."
        )
    if found.unreadable:
        counts = ", ".join(f"{count} {status}" for status, count in found.status.items())
        yield f"The rates leave out {found.unreadable} of {name}'s probes with no readable reply ({counts})."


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
    findings = (f"In the {d.measure} rate, {d.finding()}." for d in trusted)
    return " ".join([f"Memory errors on stated facts: {', '.join(rates)}.", *findings])


def _with_figures(results: Results, memory: Memory, published: Mapping[str, tuple[float, float]]) -> Results:
    def cells(**rates: Rate | None) -> dict[str, Quantity | None]:
        return {name: r and Quantity(value=r.rate, bounds=(r.low, r.high)) for name, r in rates.items()}

    stated, kinds, steps = [], [], []
    for name, found in memory.programs.items():
        own = {"program": name}
        stated.append(own | cells(right=found.right_answers, wrong=found.wrong_answers, all=found.stated))
        kinds += [own | {"probe": kind} | cells(errors=getattr(found, kind)) for kind in _MEASURES]
        steps += [own | {"step": s.step} | cells(stated=s.stated, balanced=s.balanced) for s in found.by_step]
    stated += [{"program": f"paper: GPT-3.5 {k}", "right": r, "wrong": w} for k, (r, w) in published.items()]
    pairs = Comparison(differences=memory.differences)
    by_kind = ("memory_controls", "Memory errors (%) by kind of probe")
    by_step = ("memory_by_step", f"Memory errors (%) by step; step {_LAST_STEP} includes those after it")
    tables = [
        table("memory_errors", "Memory errors (%) on stated facts, by the model's own answer", stated),
        table(*by_kind, kinds, note="Balanced is half stated, and half controls."),
        difference_table(pairs, "memory_differences", "Differences in memory errors"),
        table(*by_step, steps),
    ]
    charts = [
        chart(*by_kind, "bar", kinds, "probe", "errors", y_label="errors (%)"),
        chart(*by_step, "line", steps, "step", "stated", y_label="errors on stated facts (%)"),
    ]
    return results.showing(tables, charts)
