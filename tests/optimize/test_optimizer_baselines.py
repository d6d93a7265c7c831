"""What the search is measured with: DSPy's own searches, the simulation and the cost benchmark."""

import runpy
from pathlib import Path
from statistics import mean, stdev

import dspy
import pytest
from searching import DEV, HELD_OUT, LOGIC, TRAIN, simulated
from simulated import Simulation

from code_prompting.programs import CodeProgram, TextProgram, load_program
from code_prompting.programs.modules import shown_to_answer

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.mark.parametrize("kind", [TextProgram, CodeProgram])
@pytest.mark.parametrize(
    "build",
    [
        lambda metric: dspy.BootstrapFewShotWithRandomSearch(metric, num_candidate_programs=1, num_threads=2),
        lambda metric: dspy.MIPROv2(metric, auto="light", num_threads=2),
    ],
    ids=["random search", "MIPROv2"],
)
def test_dspys_searches_compile_our_programs_into_ones_that_load(kind, build, tmp_path):
    rows = [dspy.Example(**row.inputs(), answer=row.answer).with_inputs(*row.inputs()) for row in TRAIN]
    model = simulated(spread=15)
    with dspy.context(lm=model):
        optimizer = build(lambda gold, made, trace=None: gold.answer == made.answer)
        compiled = optimizer.compile(kind(LOGIC), trainset=rows[:12], valset=rows[12:18])
        assert any("Count to" in reply for request in model.requests for reply in request[2::2])
        compiled.save(tmp_path / "program.json")
        loaded = load_program(tmp_path / "program.json")
        loaded.set_models(model)
        model.requests.clear()
        assert compiled(**DEV[0].inputs()).status == loaded(**DEV[0].inputs()).status == "ok"
    assert model.requests == model.requests[: len(compiled.stages())] * 2


def test_the_simulation_has_the_spread_that_it_is_given_and_prefers_no_count():
    texts = [shown_to_answer(TextProgram(LOGIC), **row.inputs()) for row in HELD_OUT]

    def accuracy(seed, count):
        simulation = Simulation(HELD_OUT, spread=15, seed=seed)
        prompt = ["Answer.", *(turn for text in texts[:count] for turn in (text, "Answer: yes"))]
        pairs = zip(texts[:100], HELD_OUT, strict=False)
        return sum(simulation.reply([*prompt, text]).endswith(f": {row.answer}") for text, row in pairs)

    gaps = [accuracy(seed, 9) - accuracy(seed, 1) for seed in range(60)]
    assert abs(mean(gaps)) < 2.5 * stdev(gaps) / len(gaps) ** 0.5
    assert stdev(gaps) / 2**0.5 == pytest.approx(15, abs=4)


def test_the_cost_benchmark_counts_what_a_server_is_sent(server, capsys):
    sizes = ["--train-size", "9", "--dev-size", "6", "--test-size", "0", "--trials", "4", "--seeds", "1"]
    benchmark = runpy.run_path(str(BENCHMARKS / "compile_cost.py"))["main"]
    for method in ("ours", "random"):
        server.requests.clear()
        model = ["--model", f"vllm/{method}", "--base-url", server.url]
        benchmark(["--task", "example", "--methods", method, *sizes, *model])
        assert f"0 | {method} | {len(server.requests)} | " in capsys.readouterr().out
