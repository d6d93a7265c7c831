"""Made-up problems and models on which to run the search."""

from simulated import SimulatedModel, Simulation

from code_prompting.models import Model
from code_prompting.optimize import DemoSearch
from code_prompting.programs import TextProgram
from code_prompting.tasks import Problem, Task

LOGIC = Task(dialect="logic")


def problems(start, stop, labels=LOGIC.labels, annotated=True):
    return [
        Problem(
            document=f"Rule1: If the owl has {n} keys, then the owl sings{' loudly' * (n % 7)}.",
            scenario=f"The owl has {n} coins.",
            question="Does the owl sing?",
            answer=labels[n % len(labels)],
            rationale=f"Count to {n}." if annotated else "",
        )
        for n in range(start, stop)
    ]


TRAIN, DEV, HELD_OUT = problems(0, 30), problems(100, 130), problems(1000, 1240)
BARE = problems(0, 30, annotated=False)


def simulated(**options):
    return SimulatedModel([*TRAIN, *DEV, *HELD_OUT], **options)


def served(server, script=None, **options):
    server.script = script or Simulation([*TRAIN, *DEV])
    return Model("vllm/scripted", base_url=server.url, **options)


def run(model, student=None, train=TRAIN, dev=DEV, **options):
    search, student = DemoSearch(**options), student or TextProgram(LOGIC)
    student.set_models(model)
    return search, search.compile(student, trainset=train, valset=dev)


def shown(body):
    return body["messages"][-1]["content"]
