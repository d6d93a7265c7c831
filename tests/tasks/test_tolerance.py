"""A task's tolerance and unit last through the search, a saved program and an export."""

import re

import pytest
from exporting import import_file
from scripted import is_translation, translate

from code_prompting.experiments import Settings, compare
from code_prompting.models import Model
from code_prompting.programs import export_program, load_program
from code_prompting.tasks import Problem, Task, TaskData

pytestmark = pytest.mark.usefixtures("unreported")

FEES = TaskData(
    task=Task(name="fees", answers="number", tolerance=0.5, unit="$"),
    parts={
        "all": [
            Problem(
                id=str(bags),
                document="A bag costs $125.",
                scenario=f"I have {bags} bags.",
                question="What do I pay?",
                answer=str(125 * bags),
                rationale="Multiply the bags by the fee.",
            )
            for bags in range(10, 34)
        ]
    },
)


def nearly_right(body):
    if is_translation(body):
        return translate(body)
    bags = re.search(r"I have (\d+) bags", body["messages"][-1]["content"])
    return f"Each bag costs $125.\nAnswer: **${125 * int(bags[1]):,}.25**" if bags else "yes"


@pytest.fixture
def model(server):
    server.script = nearly_right
    return Model("vllm/scripted", base_url=server.url)


def test_a_compiled_program_is_scored_saved_and_exported(model, server, tmp_path):
    run = compare(FEES, model, Settings(trials=2, dev_size=4, test_size=4, out=tmp_path / "run"))
    assert [score["metrics"] for score in run.results["programs"].values()] == [
        {"accuracy": 100, "em": 0}
    ] * 3
    program = load_program(tmp_path / "run" / "checked.json", model=model)
    assert program.task == FEES.task
    export_program(program, "python", tmp_path / "exported")
    standalone = import_file(tmp_path / "exported" / "program.py").Program(base_url=server.url)
    assert standalone(**FEES.parts["all"][0].inputs())["answer"] == "1250.25"
