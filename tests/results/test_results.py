import json
from pathlib import Path

import pytest

from code_prompting.results import Quantity, paired_runs, read_run

RELEASED = Path(__file__).parents[1] / "data" / "released"


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("command", ["compare", "probe", "curve", "ablate", "reproduce"])
def test_a_released_run_opens_whole_as_records(command):
    run = read_run(RELEASED / command)
    assert holds(run.results.to_json(), json.loads((RELEASED / command / "results.json").read_text()))
    assert not run.results.model_extra
    assert [case.answer for case in run.cases()] == run.predictions()["answer"].to_list()


def test_a_released_table_gives_numbers_and_not_text():
    results = read_run(RELEASED / "curve").results
    _, points, interval, _ = results.tables[1].cells[0]
    found = results.curve.differences[0]
    assert points == Quantity(value=round(found.delta, 1), signed=True)
    assert interval.bounds == (round(found.low, 1), round(found.high, 1))


def test_a_released_checked_program_gains_its_unchecked_score():
    programs = read_run(RELEASED / "compare").results.programs
    assert programs["checked"].unchecked.score == pytest.approx(programs["code"].score)


def test_a_run_does_not_differ_from_itself():
    run = read_run(RELEASED / "compare")
    found = [(d.program, d.delta, d.rows) for d in paired_runs(run, run)]
    assert found == [(name, 0, run.results.rows) for name in ("text", "code", "checked")]


def test_a_released_policy_program_gains_the_share_that_its_policy_decided():
    run = read_run(RELEASED / "second" / "compare")
    decided = [case.decided_by == "policy" for case in run.cases() if case.program == "policy"]
    assert run.results.programs["policy"].decided_by_policy == pytest.approx(
        100 * sum(decided) / len(decided)
    )
    assert run.results.programs["text"].decided_by_policy is None
