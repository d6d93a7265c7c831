"""What a DSPy user expects when they change a program, or bring their own."""

import asyncio
import threading

import dspy
import pytest
from scripted import guess, instruction, is_translation

import code_prompting
from code_prompting.models import Model
from code_prompting.optimize import DemoSearch, evaluate
from code_prompting.programs import CheckedProgram, CodeProgram, TextProgram, load_program
from code_prompting.support import InputError
from code_prompting.tasks import Problem, Task

ASKED = {"document": "Members swim free.", "scenario": "I am a member.", "question": "Do I swim free?"}
PROBLEMS = [
    Problem(**ASKED | {"scenario": f"I have been a member for {years} years."}, answer=answer)
    for years, answer in enumerate(["yes", "no", "unknown"] * 4)
]


class Doubtful(CodeProgram):
    def forward(self, **problem):
        return super().forward(**problem).copy(answer="unknown")


class Twice(dspy.Module):
    def __init__(self, task=None):
        super().__init__()
        self.inner = TextProgram(task)

    def forward(self, document, scenario, question):
        return self.inner(document=document, scenario=scenario, question=question)


@pytest.fixture
def model(server):
    with dspy.context(lm=Model("vllm/scripted", base_url=server.url)):
        yield dspy.settings.lm


def in_tags(body):
    return "<plan>\nIt follows.\n</plan>\n<answer>\nYes.\n</answer>"


def test_evaluate_calls_a_subclasss_forward(model):
    assert {made.answer for made in evaluate(Doubtful(), PROBLEMS).predictions} == {"unknown"}


def test_a_subclasss_file_loads_only_into_that_class(model, server, tmp_path):
    path = tmp_path / "doubtful.json"
    DemoSearch(trials=2).compile(Doubtful(), trainset=PROBLEMS[:6], valset=PROBLEMS[6:]).save(path)
    for load in (load_program, CodeProgram().load):
        with pytest.raises(InputError, match="Doubtful"):
            load(path)
    loaded = load_program(path, into=Doubtful, base_url=server.url)
    assert loaded.answer.demos
    assert loaded(**ASKED).answer == "unknown"


@pytest.mark.parametrize("kind", [TextProgram, CodeProgram, CheckedProgram, Doubtful])
def test_acall_gives_what_a_call_gives(model, kind):
    assert asyncio.run(kind().acall(**ASKED)).answer == kind()(**ASKED).answer is not None


def test_acall_works_with_a_plain_language_model(server):
    program = CodeProgram()
    program.set_lm(dspy.LM("hosted_vllm/scripted", api_base=server.url, api_key="none", cache=False))
    assert asyncio.run(program.acall(**ASKED)).status == "ok"


def test_dspys_own_module_is_evaluated_and_compiled(model, server):
    server.script = in_tags
    module = dspy.ChainOfThought("document, scenario, question -> answer")
    result = evaluate(module, PROBLEMS)
    assert result.metrics["accuracy"] == pytest.approx(100 / 3)
    assert result.predictions[0].cot == "It follows."
    compiled = DemoSearch(trials=2).compile(module, trainset=PROBLEMS[:6], valset=PROBLEMS[6:])
    assert compiled.predict.demos
    assert not module.predict.demos


def test_an_input_that_the_problems_lack_is_named(model):
    with pytest.raises(InputError, match="'passage'"):
        evaluate(dspy.Predict("passage -> answer"), PROBLEMS)


def test_a_function_is_a_metric(model, server):
    def gives_reasons(example, prediction, trace=None):
        return bool(prediction.cot) and example.answer != "no"

    result = evaluate(TextProgram(Task(metric=gives_reasons)), PROBLEMS)
    assert result.score == pytest.approx(200 / 3)


def test_new_instructions_keep_the_replys_format(model, server):
    program = CodeProgram()
    for stage in program.predictors():
        stage.signature = stage.signature.with_instructions(f"{stage.signature.instructions.split()[0]} it.")
    assert program(**ASKED).status == "ok"
    assert '"Answer: yes"' in instruction(server.requests[-1])
    assert "numbered sentence" in instruction(server.requests[0])


def test_a_signature_takes_further_fields(model, server):
    server.script = lambda body: "It follows.\nConfidence: 0.75\nAnswer: yes"
    program = TextProgram()
    signature = program.answer.signature.append("region", dspy.InputField())
    program.answer.signature = signature.append("confidence", dspy.OutputField(), float)
    made = program(**ASKED, region="north")
    assert (made.answer, made.confidence, made.cot) == ("yes", 0.75, "It follows.")
    assert server.requests[0]["messages"][-1]["content"].endswith("Region: north")


def test_a_program_saved_inside_another_module_keeps_its_task(tmp_path):
    task = Task(labels=("approve", "refuse"), metric="accuracy")
    Twice(task).save(tmp_path / "outer.json")
    loaded = Twice()
    loaded.load(tmp_path / "outer.json")
    assert loaded.inner.task == task


def test_a_documents_sections_are_translated_side_by_side(model, server):
    together = threading.Barrier(4, timeout=20)

    def hold(body):
        if is_translation(body) and "Rules:" in body["messages"][-1]["content"]:
            together.wait()
        return guess(body)

    server.script = hold
    sections = (f"# Part {part}\n\n" + f"Rule {part} holds for every member. " * 40 for part in range(4))
    assert CodeProgram()(**ASKED | {"document": "\n\n".join(sections)}).gaps == 0


def test_the_everyday_names_are_at_the_top():
    assert (code_prompting.CodeProgram, code_prompting.evaluate) == (CodeProgram, evaluate)
