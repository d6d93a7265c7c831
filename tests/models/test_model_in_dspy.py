"""`Model` under DSPy's own modules, and the order in which it sends calls."""

import asyncio
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import dspy
import pytest
from scripted import Raw

from code_prompting.models import Ledger, Model, ModelError
from code_prompting.models.calls import Reply
from code_prompting.models.client import Client
from code_prompting.models.model import answering_with, numbering_samples


def connect(server, **options):
    return Model("vllm/scripted", base_url=server.url, **options)


def ask(model, system, text):
    return model(dspy.lm15.Request(model.model, (dspy.lm15.Message.user(text),), system=system))


def queue_up(server, reply, systems):
    """Holds the first call at the server until the others wait behind it, in order."""
    model, go = connect(server, concurrency=1), threading.Event()
    server.script = lambda body: go.wait(20) and reply
    slots = model._sender._slots
    with ThreadPoolExecutor(len(systems)) as pool:
        calls = []
        for number, system in enumerate(systems):
            calls.append(pool.submit(ask, model, system, str(number)))
            while not server.requests or len(slots._waiting) < number:
                go.wait(0.001)
        go.set()
    return calls


def test_waiting_calls_with_the_prefix_just_sent_go_first(server):
    queue_up(server, "Hello", "abcbaca")
    assert "".join(body["messages"][0]["content"] for body in server.requests) == "aaabbcc"


def test_waiting_calls_are_not_sent_after_a_fatal_error(server):
    calls = queue_up(server, Raw(401, {"error": "Unauthorized"}), "abab")
    assert all(isinstance(call.exception(), ModelError) for call in calls)
    assert len(server.requests) == 1


def test_async_calls_fill_the_slots_and_share_the_cache(server):
    together = threading.Barrier(12, timeout=20)
    server.script = lambda body: (together.wait(), body["messages"][0]["content"])[1]
    model = connect(server)

    async def ask_all():
        return await asyncio.gather(*(model.acall(str(number)) for number in range(12)))

    assert asyncio.run(ask_all()) == [[str(number)] for number in range(12)]
    assert (model("3"), model.ledger.usage()["calls"]) == (["3"], 12)


def test_calls_that_come_together_ask_once_for_the_context(server, monkeypatch):
    asked = []
    monkeypatch.setattr(Client, "_ask_context", lambda self: asked.append(time.sleep(0.05)) or 900)
    model = connect(server)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: model.context_tokens(), range(4))) == [900] * 4
    assert len(asked) == 1


def test_samples_are_cached_by_rollout_id(server):
    server.script = lambda body: f"<plan>Count.</plan><answer>{len(server.requests)}</answer>"

    def sample():
        model, module = connect(server), dspy.ChainOfThought("question -> answer", n=2)
        made = []
        for rollout_id in (1, 2):
            with dspy.context(lm=model.copy(temperature=1.0, rollout_id=rollout_id)):
                made += module(question="How many?").completions.answer
        return made + model("Again?", temperature=1.0, rollout_id=1, n=2)

    first = sample()
    assert (sample(), len(set(first)), len(server.requests)) == (first, 6, 6)


def test_a_problems_samples_are_each_paid_for_once_and_are_the_same_on_resuming(server):
    server.script = lambda body: f"Vote {len(server.requests)}"

    def vote():
        model, ids = connect(server), set()
        with numbering_samples(), dspy.context(on_model_call=lambda *call: ids.add(call[-1].id)):
            return model("Well?", temperature=0.7, n=3) + model("Well?", temperature=0.7, n=2), len(ids)

    votes, costed = vote()
    assert (len(set(votes)), costed) == (5, 5)
    assert (vote(), len(server.requests)) == ((votes, 5), 5)


def test_a_predictor_saved_by_dspy_keeps_its_model(server, tmp_path):
    saved, loaded = dspy.Predict("question -> answer"), dspy.Predict("question -> answer")
    saved.set_lm(connect(server).copy(max_tokens=77))
    saved.save(tmp_path / "saved.json")
    loaded.load(tmp_path / "saved.json", allow_unsafe_lm_state=True)
    assert (loaded.lm.describe(), loaded.lm.kwargs) == (saved.lm.describe(), saved.lm.kwargs)


def test_the_json_adapter_sends_its_schema(server):
    server.script = lambda body: '{"answer": 4}'
    with dspy.context(lm=connect(server), adapter=dspy.JSONAdapter()):
        assert dspy.Predict("question -> answer: int")(question="Two and two?").answer == 4
    described = server.requests[0]["response_format"]["json_schema"]
    assert (described["strict"], described["schema"]["required"]) == (True, ["answer"])


@pytest.mark.parametrize("name", ["local/nobody/nothing", "ollama/any"])
def test_a_stand_in_answers_with_no_server_and_no_file(server, tmp_path, name):
    model = Model(name, base_url=None if name.startswith("local") else server.url)
    with answering_with(lambda called, call, _: Reply(f"{called.model} {call.texts}", "stop", 1, 1)):
        assert model("Hello") == [f"{name} ['Hello']"]
        model.context_tokens()
    assert (server.requests, list(tmp_path.iterdir())) == ([], [])


def test_a_stand_in_sees_what_is_cached(server):
    server.script = lambda body: "Paid for"
    connect(server)("Old")
    with answering_with(lambda model, call, cached: cached or Reply("Made up", "stop", 1, 1)):
        assert connect(server)("Old") + connect(server)("New") == ["Paid for", "Made up"]
    assert len(server.requests) == 1


@pytest.mark.parametrize("damage", ["{not json", b"\xff\xfe", "[]", "null", '{"text": 3}', ""])
def test_a_damaged_cache_entry_is_asked_for_again_and_mended(server, tmp_path, damage):
    server.script = lambda body: "Hello"
    connect(server)("Hi")
    with closing(sqlite3.connect(tmp_path / "cache/replies-v1.sqlite")) as database, database:
        database.execute("UPDATE entries SET value = ?", (damage,))
    assert connect(server)("Hi") + connect(server)("Hi") == ["Hello", "Hello"]
    assert len(server.requests) == 2


def test_gepa_keeps_to_the_budget_and_the_cache(server):
    def reply(body):
        text = str(body["messages"])
        if "new_instruction" in text:
            return '{"new_instruction": "Always say yes."}'
        return f"<answer>{'yes' if 'Always say yes' in text else 'no'}</answer>"

    def optimize(**options):
        model = connect(server, **options)
        rows = [dspy.Example(question=f"Case {n}?", answer="yes").with_inputs("question") for n in range(4)]
        optimizer = dspy.GEPA(
            lambda gold, made, trace=None, name=None, its_trace=None: float(gold.answer == made.answer),
            max_metric_calls=16,
            reflection_lm=model.copy(temperature=1.0, rollout_id=1),
        )
        with dspy.context(lm=model):
            return optimizer.compile(dspy.Predict("question -> answer"), trainset=rows).signature.instructions

    server.script = reply
    assert optimize() == "Always say yes."
    paid = len(server.requests)
    assert (optimize(ledger=Ledger(budget_tokens=0)), len(server.requests)) == ("Always say yes.", paid)
