"""Each kind of server's contract, played by the scripted server."""

import json
import logging
import socket
import time
from collections import Counter
from pathlib import Path
from unittest.mock import ANY

import pytest
from scripted import Raw, ScriptedServer, completion, guess, no_backing_off, refusal  # noqa: F401

from code_prompting.models import Model, ModelError
from code_prompting.optimize import evaluate
from code_prompting.programs import TextProgram
from code_prompting.tasks import Problem, load_task

CASES = load_task("example").parts["all"][:6]
SMALL = ("--train-size", 6, "--dev-size", 3, "--test-size", 3, "--trials", 1)
KEY = "sk-test-0123456789abcdef"
DROPPED = Raw(None)


def answer(server, name="vllm/scripted", problems=CASES[:1], **options):
    program = TextProgram()
    program.answer.demos = [{"nl": "Cats may enter.", "cot": "It is a cat.", "answer": "yes"}]
    program.set_models(Model(name, base_url=server.url, **options))
    return evaluate(program, problems)


def failing(times, fault):
    """Each distinct request meets the fault so many times, and then gets its reply."""
    seen = Counter()

    def script(body):
        seen[json.dumps(body)] += 1
        if seen[json.dumps(body)] > times:
            return guess(body)
        return fault(body) if callable(fault) else fault

    return script


def too_late(body):
    time.sleep(0.6)
    return "Too late."


@pytest.mark.parametrize(
    ("times", "fault"),
    [
        (9, refusal(429, "Rate limit reached", code="rate_limit_exceeded")),
        (5, refusal(500, "Context size has been exceeded.")),
        (2, refusal(503, "Loading model", type="unavailable_error")),
        (2, DROPPED),
        (2, completion("Answer: no", "abort")),
        (1, Raw(200, {"error": "upstream closed"})),
        (1, too_late),
    ],
)
def test_a_passing_fault_is_retried_and_changes_no_answer(server, tmp_path, times, fault):
    calm = answer(server, problems=CASES[:3], cache_dir=tmp_path / "other")
    server.script = failing(times, fault)
    rough = answer(server, problems=CASES[:3], timeout=0.3 if fault is too_late else 60)
    assert [made.reply for made in rough.predictions] == [made.reply for made in calm.predictions]
    assert len(server.requests) >= 3 + 3 * (times + 1)


def test_the_wait_that_a_server_asks_for_is_kept(server):
    arrivals = []
    script = failing(1, Raw(429, {"error": {}}, {"retry-after-ms": 150}))
    server.script = lambda body: arrivals.append(time.monotonic()) or script(body)
    answer(server)
    assert arrivals[1] - arrivals[0] >= 0.15


@pytest.mark.parametrize("fault", [refusal(500, "oops"), refusal(400, "odd"), DROPPED])
def test_a_call_that_still_fails_is_neither_scored_nor_cached(server, fault):
    server.script = lambda body: fault if "Poison" in body["messages"][-1]["content"] else "Answer: yes"
    problems = [Problem(document="Rules.", question=text, answer="yes") for text in ("Fine?", "Poison?")]
    first = answer(server, problems=problems)
    assert (first.status, first.metrics["accuracy"]) == ({"ok": 1, "failed": 1}, 100)
    server.script, sent = guess, len(server.requests)
    assert answer(server, problems=problems).status == {"ok": 2}
    assert len(server.requests) == sent + 1


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        (refusal(401, f"Incorrect API key provided: {KEY}", code="invalid_api_key"), "OPENAI_API_KEY"),
        (Raw(401, {"error": "Unauthorized"}), "OPENAI_API_KEY"),
        (refusal(404, "The model has been deprecated", code="model_not_found"), "its successor is"),
        (refusal(404, "No such deployment", code="DeploymentNotFound"), "Check --model"),
        (refusal(400, "model 'gpt-3.5-turbo' not found"), "Check --model"),
        (refusal(429, "Pay up", type="insufficient_quota", code="credit_balance_exhausted"), "Add credit"),
        (refusal(400, "API key not valid. Please pass a valid API key."), "OPENAI_API_KEY"),
        (refusal(400, "Your credit balance is too low to access the API."), "Add credit"),
        (refusal(404, "This model is only supported in v1/responses."), "only by the Responses API"),
        (Raw(307, None, {"Location": "/v1/elsewhere"}), "final address"),
    ],
)
def test_what_no_retry_can_mend_stops_the_run_at_once(cli, server, monkeypatch, fault, remedy):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.script, server.delay = lambda body: fault, 0.15  # By then the other calls are waiting.
    flags = ("--model", "openai/gpt-3.5-turbo", "--base-url", server.url, "--concurrency", 1)
    TextProgram().save("text.json")
    printed = cli("evaluate", "text.json", "example", "--test-size", 3, *flags, code=1).stderr
    assert (printed.count("Error:"), len(server.requests)) == (1, 1)
    assert remedy in printed
    assert KEY not in printed


@pytest.mark.parametrize("kind", ["openai", "anthropic", "gemini", "openrouter"])
def test_a_service_without_its_key_is_not_contacted(cli, monkeypatch, kind):
    for name in (f"{kind.upper()}_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("a host was looked up"))
    assert f"Set {kind.upper()}_API_KEY" in cli("compare", "--model", f"{kind}/any", *SMALL, code=1).stderr


def test_an_address_where_nothing_listens_gets_one_message(cli):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        TextProgram().save("text.json")
        printed = cli(
            "evaluate", "text.json", "example", "--model", "vllm/any", "--base-url", url, code=1
        ).stderr
    assert printed.startswith(f"Error: {url} cannot be reached")
    assert printed.count("\n") == 1


@pytest.mark.parametrize(
    ("fault", "most_calls"), [(refusal(502, "Bad gateway"), 40), (refusal(400, "?"), 30)]
)
def test_a_server_that_fails_every_call_is_given_up_on(server, fault, most_calls):
    server.script = lambda body: fault
    with pytest.raises(ModelError, match=f"Call after call has failed.*{fault.status}"):
        answer(server, problems=load_task("example").parts["all"], concurrency=2)
    assert len(server.requests) <= most_calls


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (completion("The first rule says", "length"), "truncated"),
        (completion(None, "length"), "truncated"),
        (completion("so so so so", "repetition"), "truncated"),
        (completion(None, "content_filter"), "filtered"),
        (Raw(200, {"choices": [{"message": {"content": None, "refusal": "I cannot."}}]}), "filtered"),
        (refusal(400, "The prompt was filtered", code="content_filter"), "filtered"),
        (completion(None), "empty"),
        (completion(""), "empty"),
        (refusal(400, "Too long", code="context_length_exceeded"), "overflow"),
        (
            refusal(400, "This model's maximum context length is 64 tokens. However, ...", code=400),
            "overflow",
        ),
        (refusal(400, "request (90 tokens) exceeds it", type="exceed_context_size_error"), "overflow"),
        (completion("<think>Answer: no</think>\nAnswer: yes"), "ok"),
        (completion("Half a character: \ud83d\nAnswer: yes"), "ok"),
    ],
)
def test_each_kind_of_reply_has_its_status_after_one_call(server, reply, status):
    server.script = lambda body: reply
    assert (answer(server).status, len(server.requests)) == ({status: 1}, 1)


def test_statuses_are_shown_in_the_results(cli, server):
    server.script = lambda body: completion(None, "content_filter")
    TextProgram().save("text.json")
    assert "3 filtered" in cli("evaluate", "text.json", "--test-size", 3, *server.flags, code=3).stdout


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("vllm/any", {"temperature": 0, "max_tokens": 512, "reasoning_effort": "none"}),
        ("ollama/any", {"temperature": 0, "max_tokens": 512, "reasoning_effort": "none"}),
        ("ollama/gpt-oss:20b", {"temperature": 0, "max_tokens": ANY, "reasoning_effort": "low"}),
        ("openai/gpt-3.5-turbo", {"temperature": 0, "max_completion_tokens": 512}),
        ("openai/o3", {"max_completion_tokens": 512 + 4096, "reasoning_effort": "low"}),
        ("anthropic/claude-haiku-4-5", {"temperature": 0, "max_tokens": 512}),
        ("anthropic/claude-opus-5-5", {"max_tokens": 512 + 4096, "reasoning_effort": "low"}),
        ("gemini/gemini-2.5-flash", {"temperature": 0, "max_tokens": 512 + 4096, "reasoning_effort": "low"}),
        ("openrouter/maker/any", {"temperature": 0, "max_tokens": 512, "reasoning_effort": "none"}),
    ],
)
def test_each_server_gets_the_fields_that_it_reads(server, name, sent):
    answer(server, name)
    (body,) = server.requests
    assert body == {"model": name.partition("/")[2], "messages": body["messages"], **sent}


def test_a_new_openai_model_has_reasoning_off_and_its_demonstrations_cached(server):
    server.script = lambda body: "Answer: yes"
    Model("openai/gpt-6-luna", base_url=server.url)("Hello", stop=["END"])
    assert "stop" not in server.requests[0]
    answer(server, "openai/gpt-6-luna")
    body = server.requests[1]
    assert (body["reasoning_effort"], body["prompt_cache_options"]) == ("none", {"mode": "explicit"})
    assert body["messages"][-2]["content"][0]["prompt_cache_breakpoint"] == {"mode": "explicit"}


def test_an_unlisted_reasoning_model_is_asked_again_without_what_it_rejects(server):
    def reasons(body):
        for name in ("stop", "temperature", "max_tokens"):
            if name in body:
                return refusal(400, f"Unsupported parameter: '{name}' is not supported with this model.")
        return "Hello"

    server.script = reasons
    model = Model("vllm/proxied", base_url=server.url)
    for prompt in ("One", "Two"):
        model(prompt, stop=["END"], max_tokens=10)
    assert len(server.requests) == 3 + 2
    assert server.requests[-1]["max_completion_tokens"] == 10 + 4096


def test_a_request_is_never_sent_without_a_cap(server):
    server.script = lambda body: refusal(400, "Unsupported: max_tokens and max_completion_tokens")
    assert answer(server).status == {"failed": 1}
    assert all({"max_tokens", "max_completion_tokens"} & body.keys() for body in server.requests)


@pytest.mark.parametrize(
    "fault", [refusal(400, "Conversation roles must alternate"), refusal(500, "System role not supported")]
)
def test_a_template_that_rejects_a_system_message_gets_it_in_the_first_turn(server, fault):
    server.script = lambda body: fault if body["messages"][0]["role"] == "system" else "Answer: yes"
    assert answer(server, problems=CASES[:2], concurrency=1).status == {"ok": 2}
    (system, first, *_), merged, _ = (body["messages"] for body in server.requests)
    assert merged[0] == {"role": "user", "content": f"{system['content']}\n\n{first['content']}"}


@pytest.mark.parametrize(
    "fault",
    [
        refusal(400, "As of transformers v4.44, default chat template is no longer allowed"),
        refusal(500, "A chat template is required, but none was configured"),
        refusal(404, "This is not a chat model and thus not supported in the v1/chat/completions endpoint."),
    ],
)
def test_a_base_model_is_sent_a_transcript(server, fault):
    server.script = lambda body: fault if "messages" in body else "Answer: yes"
    assert answer(server).status == {"ok": 1}
    body = server.requests[-1]
    assert (server.paths[1], body["stop"], body["max_tokens"]) == ("/v1/completions", ["\n\nUser:"], 512)
    assert "User:\nCats may enter.\n\nAssistant:\nIt is a cat.\nAnswer: yes\n\nUser:\n" in body["prompt"]


def test_a_base_model_on_ollama_goes_around_the_template(server):
    server.script = lambda body: Raw(200, {"response": "Answer: no", "done_reason": "stop", "eval_count": 3})
    assert answer(server, "ollama/phi", base_model=True).predictions[0].answer == "no"
    (body,) = server.requests
    assert (server.paths, body["raw"], body["options"]["num_predict"]) == (["/api/generate"], True, 512)


@pytest.mark.parametrize(
    ("document", "claimed", "status"),
    [
        ("Cats may enter. " * 50, None, "ok"),
        ("Cats may enter. " * 400, None, "overflow"),
        ("Cats may enter. " * 400, 100_000, "overflow"),
        ("The codes are " + "4096 " * 550, None, "overflow"),
    ],
    ids=["fits", "long", "context overstated", "digits"],
)
def test_a_prompt_that_ollama_would_cut_is_not_sent(server, document, claimed, status):
    server.pages["/api/ps"] = {"models": [{"name": "small:latest", "context_length": 2048}]}
    problems = [Problem(document=document, question="May I?")]
    assert answer(server, "ollama/small", problems, context_tokens=claimed).status == {status: 1}
    assert len(server.requests) == (status == "ok")


@pytest.mark.parametrize(
    ("entry", "context"),
    [({"max_model_len": 900}, 900), ({"meta": {"n_ctx": 700, "n_ctx_train": 9000}}, 700), ({}, None)],
)
def test_the_context_is_read_from_the_server_and_remembered(server, entry, context):
    server.pages["/v1/models"] = {"data": [{"id": "other", "max_model_len": 1}, {"id": "mine", **entry}]}
    assert Model("vllm/mine", base_url=server.url).context_tokens() == context
    server.pages.clear()
    assert Model("vllm/mine", base_url=server.url).context_tokens() == context


def test_one_servers_replies_are_not_taken_for_anothers(server):
    answer(server)
    with ScriptedServer() as other:
        answer(other)
    assert other.requests == server.requests


def test_the_cached_share_is_reported(server):
    usage = {"prompt_tokens": 200, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 150}}
    server.script = lambda body: Raw(200, completion("Hello").body | {"usage": usage})
    model = Model("vllm/any", base_url=server.url)
    model("Hello")
    assert model.ledger.usage()["cached_share"] == 75


def test_a_run_keeps_its_key_to_itself_and_talks_only_to_its_server(
    cli, server, monkeypatch, tmp_path, caplog
):
    monkeypatch.setenv("VLLM_API_KEY", KEY)
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: for-openai\nauthorization: for-openai")
    looked_up, look_up = set(), socket.getaddrinfo
    monkeypatch.setattr(
        "socket.getaddrinfo", lambda *where, **how: looked_up.add(where[:2]) or look_up(*where, **how)
    )
    for library in ("openai", "httpx2", "httpcore2", "dspy"):
        caplog.set_level(logging.DEBUG, library)

    printed = cli("compare", *server.flags, *SMALL, "--programs", "text", "--out", "run").output
    server.script = lambda body: refusal(400, f"\x1b[2JBad header: Bearer {KEY}")
    Path("rules.txt").write_text("Cats may enter.")
    printed += cli(
        "ask", "run/text.json", "--document", "rules.txt", "--question", "?", *server.flags, code=1
    ).output

    assert "Bad header: Bearer [key]" in printed
    assert KEY not in printed + caplog.text
    assert [
        file for file in tmp_path.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()
    ] == []
    assert {headers["authorization"] for headers in server.headers} == {f"Bearer {KEY}"}
    assert "for-openai" not in str(server.headers)
    assert [f"http://{host}:{port}/v1" for host, port in looked_up] == [server.url]


@pytest.mark.parametrize("address", [f"http://me:{KEY}@127.0.0.1/v1", f"http://127.0.0.1/v1?key={KEY}"])
def test_an_address_that_holds_a_secret_is_refused_without_quoting_it(cli, address):
    printed = cli("compare", "--model", "vllm/any", "--base-url", address, "--dry-run", code=2).stderr
    assert "VLLM_API_KEY" in printed
    assert KEY not in printed
