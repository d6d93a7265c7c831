"""The programs under DSPy's own tools: its dummy model, its callbacks and its adapters."""

import json
from pathlib import Path

import dspy
import pytest
from dspy.utils import DummyLM
from dspy.utils.callback import BaseCallback
from scripted import completion

from code_prompting.experiments import Settings, ablate, probe
from code_prompting.models import Model
from code_prompting.programs import CheckedProgram, CodeProgram, TextProgram, export_program, load_program
from code_prompting.signatures import PlainAdapter
from code_prompting.support import InputError
from code_prompting.tasks import Task, load_task

CASE = {"document": "Over-60s swim free.", "scenario": "I am 64.", "question": "Do I swim free?"}


@pytest.fixture
def model(server):
    with dspy.context(lm=Model("vllm/scripted", base_url=server.url)):
        yield dspy.settings.lm


@pytest.mark.parametrize("kind", [TextProgram, CodeProgram, CheckedProgram])
def test_the_dummy_model_answers_each_stage_with_its_own_fields(kind):
    with dspy.context(lm=DummyLM([{"code": "1. age = 64", "cot": "64 is over 60.", "answer": "Yes"}] * 3)):
        made = kind()(**CASE)
    assert (made.answer, made.cot, made.status) == ("yes", "64 is over 60.", "ok")
    assert kind is TextProgram or "\nage = 64\n" in made.code


def test_the_dummy_model_gives_numbers_and_further_fields():
    program = TextProgram(Task(answers="number"))
    program.answer.signature = program.answer.signature.append("confidence", dspy.OutputField(), float)
    with dspy.context(lm=DummyLM({"I am 64.": {"answer": 0, "confidence": 0.5}})):
        made = program(**CASE)
    assert (made.answer, made.confidence) == ("0", 0.5)


def test_format_and_parse_callbacks_fire_for_each_call(model):
    class Watch(BaseCallback):
        seen = []

        def on_adapter_format_end(self, call_id, outputs, exception=None):
            self.seen.append("format")

        def on_adapter_parse_end(self, call_id, outputs, exception=None):
            self.seen.append(outputs["status"])

    with dspy.context(callbacks=[Watch()]):
        CodeProgram()(**CASE)
    assert Watch.seen == ["format", "ok"] * 3


@pytest.mark.parametrize(
    ("adapter", "mark"),
    [(dspy.ChatAdapter(), "[[ ## nl ## ]]"), (dspy.XMLAdapter(), "<nl>"), (dspy.JSONAdapter(), "JSON")],
)
def test_a_configured_adapter_writes_the_prompts(adapter, mark):
    dummy = DummyLM([{"code": "1. age = 64"}, {"cot": "So.", "answer": "No."}])
    with dspy.context(lm=dummy, adapter=adapter):
        made = CodeProgram(by_document=False)(**CASE)
    translation, answer = (str(call["messages"]) for call in dummy.history)
    assert (made.answer, made.cot, made.status, "age = 64" in made.code) == ("no", "So.", "ok", True)
    assert mark in translation and "For each numbered sentence" in translation
    assert 'The answer is "yes" or "no" or "unknown".' in answer


def test_a_reply_that_a_configured_adapter_cannot_parse_has_a_status(model, server):
    server.script = lambda _: completion("<cot>If I am", "length")
    with dspy.context(adapter=dspy.XMLAdapter(use_json_adapter_fallback=False)):
        made = TextProgram()(**CASE)
    assert (made.answer, made.status, made.reply) == (None, "truncated", "<cot>If I am")


def test_a_subclass_of_our_adapter_is_used_and_an_export_refuses_it(model, server, tmp_path):
    class Polite(PlainAdapter):
        def system(self, signature):
            return f"Please. {super().system(signature)}"

    program = TextProgram(Task(labels=("in", "out")))
    with dspy.context(adapter=Polite(Task())):
        assert program(**CASE).answer in ("in", "out")
        with pytest.raises(InputError, match="adapter"):
            export_program(program, "messages", tmp_path)
    assert server.requests[0]["messages"][0]["content"].startswith("Please. Answer")


def test_a_translators_guidance_is_in_its_instruction_and_the_format_is_not(model, server):
    program = CodeProgram(by_document=False)
    assert "Set only the facts that are stated" in program.translate.signature.instructions
    program.translate.signature = program.translate.signature.with_instructions("Translate it.")
    program(**CASE)
    assert server.requests[0]["messages"][0]["content"] == (
        "Translate it. For each numbered sentence, write its number and its code, or pass if it needs none."
    )


def test_a_released_program_inside_another_module_keeps_its_guidance(tmp_path):
    class Outer(dspy.Module):
        def __init__(self):
            self.inner = CodeProgram()

    file = Path(__file__).parents[1] / "data/released/second/compare/code.json"
    old = json.loads(file.read_bytes())
    old["answer"]["code_prompting"] = old.pop("code_prompting")
    outer = Outer()
    outer.load_state({f"inner.{name}": state for name, state in old.items()})
    alone = load_program(file)
    assert [s.system() for s in outer.predictors()] == [s.system() for s in alone.predictors()]
    assert outer.inner.translate.system() == CodeProgram().translate.system()


class Shouting(CodeProgram):
    """Its `forward` shares nothing with ours."""

    def forward(self, *, document, question, scenario="", history=""):
        code = self.translate(nl=f"1. {scenario}").code
        return self.answer(code=f"# Facts:\n# {scenario.upper()}\n{code[3:]}\n# Question:\n# {question}")


def test_ablations_and_probes_run_a_subclasss_own_forward(model, server, tmp_path):
    data, sizes = load_task("example"), {"train_size": 3, "dev_size": 3, "trials": 1}
    settings = Settings(**sizes, out=tmp_path / "ablate")
    ablate(data, model, settings, ablations=["anonymous"], program=Shouting(data.task))
    shown = server.requests[-1]["messages"][-1]["content"].splitlines()
    assert shown[1].isupper() and shown[2] == "var_1 = True"

    probe(data, settings=Settings(**sizes, out=tmp_path / "probe"), programs={"mine": Shouting(data.task)})
    _, shown, _, asked = (message["content"] for message in server.requests[-1]["messages"])
    assert shown.splitlines()[1].isupper() and "fact_1" in asked


def demonstration(document, scenario):
    nl = f"Rules:\n{document}\nFacts:\n{scenario}\nQuestion:\nMay I?"
    return {"nl": nl, "cot": "So.", "answer": "no"}


def test_a_document_that_demonstrations_share_with_the_problem_is_sent_once(model, server):
    program = TextProgram()
    cases = [(CASE["document"], "I am 9."), ("Dogs wait.", "I bark."), (CASE["document"], "I am 70.")]
    program.answer.demos = [demonstration(*case) for case in cases]
    program(**CASE)
    program(**CASE | {"document": "Cats may enter."})
    shared, other = ([m["content"] for m in body["messages"][1::2]] for body in server.requests)
    assert shared == [
        demonstration("Dogs wait.", "I bark.")["nl"],
        demonstration(CASE["document"], "I am 9.")["nl"],
        demonstration("The same as above.", "I am 70.")["nl"],
        "Rules:\nThe same as above.\nFacts:\nI am 64.\nQuestion:\nDo I swim free?",
    ]
    assert other[:-1] == [demo["nl"] for demo in program.answer.demos]


@pytest.mark.parametrize("name", ["text", "code", "cot"])
def test_a_compiled_program_sends_its_one_document_once_in_little_context(cli, server, unreported, name):
    Path("rules.txt").write_text("Zebras cross free. " + "Other rules are long and dull. " * 130)
    rows = "".join(f"I am {n}.,May I?,{'yes' if n % 2 else 'no'}\n" for n in range(12))
    Path("cases.csv").write_text(f"scenario,question,answer\n{rows}")
    sizes = ("--trials", 1, "--dev-size", 2, "--context-tokens", 5000 if name == "code" else 2600)
    cli("compile", "cases.csv", "--document", "rules.txt", "--program", name, *sizes, *server.flags)
    last = server.requests[-1]["messages"]
    assert (len(last), str(last).count("Zebras cross free")) == (6, 1)
