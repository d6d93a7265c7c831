"""Errors and replies in the words that real services use, played by the scripted server."""

import email.utils
import time
from base64 import b64encode

import dspy
import pytest
from scripted import Raw, ScriptedServer, completion, no_backing_off, refusal  # noqa: F401

from code_prompting.models import CallFailed, Model, ModelError, Price, known_price

KEY = "sk-test-0123456789abcdef"
SCHEMA = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
FORMAT = {"type": "json_schema", "json_schema": {"name": "facts", "strict": True, "schema": SCHEMA}}


def connect(server, name="vllm/any", **options):
    return Model(name, base_url=server.url, **options)


def finish_of(model):
    return model(dspy.lm15.Request(model.model, (dspy.lm15.Message.user("Hello"),))).finish_reason


def choosing(content, finish="stop", **rest):
    return Raw(200, {"choices": [{"message": {"content": content}, "finish_reason": finish}], **rest})


def gemini_refuses(*names):
    lines = [f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.' for name in names]
    return Raw(400, [{"error": {"code": 400, "status": "INVALID_ARGUMENT", "message": "\n".join(lines)}}])


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        (["temperature"], refusal(400, "`temperature` is deprecated for this model.")),
        (
            ["temperature"],
            refusal(
                400,
                "Unsupported value: 'temperature' does not support 0 with this model. Only the default (1) "
                "value is supported.",
                code="unsupported_value",
            ),
        ),
        (["seed", "grammar", "structured_outputs"], gemini_refuses("seed", "grammar", "structured_outputs")),
        (["reasoning_effort"], refusal(400, '"phi" does not support thinking')),
        (
            ["seed"],
            Raw(422, {"detail": [{"loc": ["body", "seed"], "msg": "Extra inputs are not permitted"}]}),
        ),
    ],
)
def test_refused_fields_are_left_out_after_one_refusal(server, fields, fault):
    server.script = lambda body: fault if body.keys() & fields else "yes"
    model = connect(server)
    assert [model(text, seed=1, choices=["yes", "no"]) for text in "ab"] == [["yes"], ["yes"]]
    assert len(server.requests) == 3
    assert server.requests[0].keys() - server.requests[1].keys() == set(fields)


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        (
            "azure/gpt-6-luna",
            refusal(400, "Invalid value: 'none'. Supported: 'low'.", param="reasoning_effort"),
        ),
        ("openrouter/maker/any", refusal(400, "Reasoning is mandatory for this endpoint.")),
    ],
)
def test_a_model_that_cannot_stop_thinking_is_asked_to_think_little(server, name, fault):
    server.script = lambda body: fault if body["reasoning_effort"] == "none" else "Hello"
    assert connect(server, name)("Hi") == ["Hello"]
    assert [body["reasoning_effort"] for body in server.requests] == ["none", "low"]


@pytest.mark.parametrize(
    ("fault", "finish", "requests"),
    [
        (
            refusal(
                400,
                "Invalid prompt: your prompt was flagged as potentially violating our usage policy.",
                code="invalid_prompt",
            ),
            "content_filter",
            1,
        ),
        (
            refusal(
                403, "It requires moderation.", code=403, metadata={"reasons": [], "flagged_input": "Hi"}
            ),
            "content_filter",
            1,
        ),
        (
            refusal(
                400,
                "Could not finish the message because max_tokens or model output limit was reached. Please "
                "try again with higher max_tokens.",
                param=None,
            ),
            "length",
            3,
        ),
    ],
)
def test_a_refusal_that_would_recur_is_cached_as_a_reply(server, fault, finish, requests):
    server.script = lambda body: fault
    assert [finish_of(connect(server)) for _ in range(2)] == [finish, finish]
    assert len(server.requests) == requests


@pytest.mark.parametrize(
    "error",
    [
        "The number of tokens to keep from the initial prompt is greater than the context length.",
        "Trying to keep the first 900 tokens when context the overflows.",
        {"message": "The input token count (900) exceeds the maximum number of tokens allowed (800)."},
        {"type": "invalid_request_error", "message": "prompt is too long: 900 tokens > 800 maximum"},
        {"message": "Provider returned error", "metadata": {"raw": "Input is too long for this model."}},
    ],
)
@pytest.mark.parametrize("status", [200, 400])
def test_an_overflow_is_known_in_any_words(server, error, status):
    server.script = lambda body: Raw(status, {"error": error})
    with pytest.raises(dspy.ContextWindowExceededError):
        connect(server)("Hello")
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (refusal(200, "The provider is down.", code=502), "The provider is down."),
        (refusal(200, "Top_k is odd.", code=400), "Top_k is odd."),
        (choosing("So yes", None, error={"message": "Upstream hung up."}), "Upstream hung up."),
        (Raw(200, {"choices": [{"text": "So yes", "error": {"message": "Lost it."}}]}), "Lost it."),
        (choosing("So yes", "insufficient_system_resource"), "insufficient_system_resource"),
        (choosing("So yes", "cancelled"), "cancelled"),
        (choosing("", None), "broken off"),
        (Raw(200, {"response": "So yes", "done": False}), "not done"),
        (Raw(503, "Down for upkeep"), "Down for upkeep"),
    ],
)
def test_a_failed_call_shows_the_servers_reason_and_is_not_cached(server, fault, reason):
    server.script = lambda body: fault
    with pytest.raises(CallFailed, match=reason):
        connect(server)("Hello")
    server.script = lambda body: "Whole"
    assert connect(server)("Hello") == ["Whole"]


def test_a_refused_key_is_explained_without_any_part_of_it(server, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", KEY)
    server.script = lambda body: refusal(403, f"{KEY[:9]}****{KEY[-4:]} may not be used in your region.")
    with pytest.raises(ModelError, match=r"403: \[key\] may not be used in your region"):
        connect(server)("Hello")


def test_only_the_text_parts_of_a_reply_are_read(server):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Perhaps yes."}]}
    parts = [thinking, {"type": "text", "text": "Answer: "}, thinking, {"type": "text", "text": "no"}]
    server.script = lambda body: choosing(parts)
    assert connect(server)("Hello") == ["Answer: no"]


def test_thinking_that_only_the_total_counts_is_charged(server):
    usage = {"prompt_tokens": 9, "completion_tokens": 3, "total_tokens": 105}
    server.script = lambda body: choosing("Hello", usage=usage)
    model = connect(server)
    model("Hello")
    assert model.ledger.usage()["completion_tokens"] == 96


def thinker(cut_short, tokens=700):
    """A model that cannot be stopped from thinking, and gives `cut_short` if its cap is too low."""

    def script(body):
        cap = body.get("max_tokens") or body["max_completion_tokens"]
        if cap > tokens:
            return completion("yes")
        usage = {"prompt_tokens": 10, "completion_tokens": cap}
        return Raw(200, {"choices": [{"message": cut_short, "finish_reason": "length"}], "usage": usage})

    return script


@pytest.mark.parametrize("name", ["vllm/any", "ollama/any", "openai/unlisted"])
@pytest.mark.parametrize(
    "cut_short",
    [
        {"content": None, "reasoning": "The rule says"},
        {"content": "", "reasoning_content": "The rule says"},
        {"content": "<think>\nThe rule says that anyone who"},
        {"content": "Now, the rule says that anyone who"},
        {"content": None},
    ],
)
def test_a_thinking_model_gets_room_on_top_of_a_small_cap(server, name, cut_short):
    server.script = thinker(cut_short)
    for _ in range(2):
        model = connect(server, name)
        assert [model(text, max_tokens=16, choices=["yes", "no"]) for text in "ab"] == [["yes"], ["yes"]]
    assert len(server.requests) == 3


def test_the_room_for_thinking_fits_the_context_and_is_paid_for(server):
    server.pages["/v1/models"] = {"data": [{"id": "any", "max_model_len": 1000}]}
    server.script = thinker({"reasoning": "Well"}, tokens=2000)
    model = connect(server)
    assert model("Hello", max_tokens=16) == [""]
    first, second = (body["max_tokens"] for body in server.requests)
    assert 800 < second < 1000
    assert model.ledger.usage()["completion_tokens"] == first + second


def caps(server):
    return [body.get("max_tokens") or body["max_completion_tokens"] for body in server.requests]


def test_a_deployment_with_its_own_name_is_turned_down_once_it_is_seen_to_think(server):
    server.script = thinker({"content": None}, tokens=13_000)
    model = connect(server, "azure/mine")
    assert [model(text, max_tokens=500) for text in "ab"] == [["yes"], ["yes"]]
    assert caps(server) == [500, 4596, 25_500, 25_500]
    assert [body.get("reasoning_effort") for body in server.requests] == [None, "low", "low", "low"]


def test_a_long_job_has_room_to_think_at_the_first_try(server):
    server.script = thinker({"content": None}, tokens=20_000)
    assert (connect(server, "openai/o3")("Translate", max_tokens=4000), caps(server)) == (["yes"], [29_000])


def test_a_reply_whose_own_text_ran_to_the_cap_gets_no_more_room(server):
    server.script = thinker({"content": "Words. " * 3000, "reasoning": "Well"}, tokens=10**6)
    connect(server, "openai/o3")("Hello", max_tokens=500, must_finish_thinking=True)
    assert len(server.requests) == 1


def test_thinking_without_end_is_paid_for_once_and_can_be_told_from_a_long_reply(server):
    server.script = thinker({"content": None}, tokens=10**6)
    model = connect(server, "openai/o3")
    assert model("Hello", max_tokens=4000) == [""]
    with pytest.raises(CallFailed, match="most of 100,000 tokens on thinking"):
        model("Hello", max_tokens=4000, must_finish_thinking=True)
    assert caps(server) == [29_000, 100_000]
    assert model.most_reply_tokens(4000) == model.ledger.usage()["completion_tokens"]


@pytest.mark.parametrize(
    ("name", "limit", "sent"), [("openai/gpt-3.5-turbo", 4096, [4096]), ("azure/mine", None, [9000, 4096])]
)
def test_a_cap_is_held_to_the_models_limit(server, name, limit, sent):
    fault = refusal(400, "max_tokens is too large: 9000. This model supports at most 4096 completion tokens.")
    server.script = lambda body: fault if body["max_completion_tokens"] > 4096 else "Hello"
    model = connect(server, name)
    assert (model("Hi", max_tokens=9000), model.max_output_tokens(), caps(server)) == (["Hello"], limit, sent)


@pytest.mark.parametrize(
    "words",
    [
        "Schemas contains too many parameters with union types (20).",
        "The compiled grammar is too large.",
        "Schema is too complex.",
        "The constraint has too many states for serving.",
    ],
)
def test_a_schema_that_is_too_complex_is_left_out(server, words):
    server.script = lambda body: refusal(400, words) if "response_format" in body else "{}"
    assert connect(server, "anthropic/any")("Hello", response_format=FORMAT) == ["{}"]


@pytest.mark.parametrize("kind", ["anthropic", "gemini", "openrouter"])
def test_each_service_is_sent_its_own_key(server, monkeypatch, kind):
    for other in ("openai", "anthropic", "gemini", "openrouter"):
        monkeypatch.setenv(f"{other.upper()}_API_KEY", f"for-{other}")
    server.script = lambda body: "Hello"
    connect(server, f"{kind}/any")("Hi")
    assert server.headers[0]["authorization"] == f"Bearer for-{kind}"


def test_the_services_prices_are_listed():
    assert known_price("anthropic/claude-haiku-4-5") == Price(1, 5)
    assert known_price("gemini/gemini-2.5-flash").completion == pytest.approx(2.5)
    assert known_price("openrouter/deepseek/deepseek-v4-pro")
    assert known_price("gemini/claude-haiku-4-5") is None


def test_a_model_listed_for_the_responses_api_is_not_called_misspelt(server):
    server.script = lambda body: refusal(404, "No such thing.")
    with pytest.raises(ModelError, match="only by the Responses API"):
        connect(server, "openai/gpt-5-pro")("Hello")


@pytest.mark.parametrize("has_own_check", [True, False])
def test_a_prompt_that_ollama_cuts_is_an_overflow(server, has_own_check):
    server.pages["/api/ps"] = {"models": [{"name": "small", "context_length": 1024}]}
    cut, refused = completion("yes", prompt_tokens=1024), refusal(400, "The input exceeds the context length")
    server.script = lambda body: refused if has_own_check and "truncate" in body else cut
    with pytest.raises(dspy.ContextWindowExceededError, match="holds 1,024. Raise OLLAMA_CONTEXT_LENGTH"):
        connect(server, "ollama/small")("γάτα " * 250, max_tokens=8)
    assert ("/v1/chat/completions" in server.paths) != has_own_check


def test_a_model_that_only_runs_on_gets_no_room(server):
    server.script = thinker({"content": "<think>\n\n</think> And so on, and so on, and so on"})
    connect(server)("Hello", max_tokens=16)
    assert len(server.requests) == 1


def test_a_refused_schema_is_offered_in_the_other_form_and_then_left_out(server):
    fault = refusal(500, "1 validation error: ('body', 'response_format', 'type')")
    server.script = lambda body: fault if "response_format" in body else "{}"
    model = connect(server)
    assert [model(text, response_format=FORMAT) for text in "ab"] == [["{}"], ["{}"]]
    sent = [body.get("response_format") for body in server.requests]
    assert sent == [FORMAT, {"type": "json_object", "schema": SCHEMA}, None, None]


def test_a_schema_is_part_of_the_cache_key_and_reaches_a_base_model(server):
    server.script = lambda body: "{}"
    model = connect(server, "ollama/phi", base_model=True)
    for options in ({}, {"response_format": FORMAT}, {"response_format": FORMAT}):
        model("Hello", **options)
    assert [body.get("format") for body in server.requests] == [None, SCHEMA]


@pytest.mark.parametrize(
    ("suffix", "settings", "path", "header"),
    [
        ("", {}, "/openai/v1/chat/completions", ("authorization", f"Bearer {KEY}")),
        ("/openai/v1/", {"OPENAI_API_VERSION": "V"}, "/openai/v1/chat/completions", None),
        ("", {"AZURE_OPENAI_AD_TOKEN": "t"}, "/openai/v1/chat/completions", ("authorization", "Bearer t")),
        (
            "",
            {"OPENAI_API_VERSION": "V"},
            "/openai/deployments/mine/chat/completions?api-version=V",
            ("api-key", KEY),
        ),
    ],
)
def test_azure_is_addressed_in_either_style(server, monkeypatch, suffix, settings, path, header):
    for name in ("OPENAI_API_VERSION", "AZURE_OPENAI_AD_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    address = server.url.removesuffix("/v1") + suffix
    for name, value in ({"AZURE_OPENAI_API_KEY": KEY, "AZURE_OPENAI_ENDPOINT": address} | settings).items():
        monkeypatch.setenv(name, value)
    server.script = lambda body: "Hello"
    Model("azure/mine")("Hello")
    assert server.paths == [path]
    assert header is None or header in server.headers[0].items()


def test_an_azure_version_that_is_too_old_is_named(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")
    words = "Model o1 is enabled only for api versions 2024-12-01-preview and later"
    server.script = lambda body: refusal(400, words, code="BadRequest")
    with pytest.raises(ModelError, match="OPENAI_API_VERSION.*2024-12-01-preview"):
        Model("azure/o1", base_url=server.url.removesuffix("/v1"))("Hello")


@pytest.mark.parametrize("name", ["big:cloud", "big:120b-cloud"])
def test_an_ollama_cloud_model_has_its_full_context(server, name):
    server.script = lambda body: Raw(200, {"model_info": {"family.context_length": 131072}})
    assert connect(server, f"ollama/{name}").context_tokens() == 131072
    assert (server.paths, server.requests) == (["/api/show"], [{"model": name}])


@pytest.mark.parametrize("as_date", [False, True])
def test_a_wait_of_minutes_is_kept(server, monkeypatch, as_date):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    asked = email.utils.formatdate(time.time() + 300, usegmt=True) if as_date else 300
    server.script = lambda body: "Hello" if sum(waits) else Raw(429, {}, {"Retry-After": asked})
    assert connect(server)("Hello") == ["Hello"]
    assert sum(waits) == pytest.approx(300, abs=20)


def test_a_wait_longer_than_the_timeout_stops_the_run_and_says_how_long(server):
    server.script = lambda body: Raw(429, {"error": "Daily limit reached."}, {"Retry-After": 7200})
    with pytest.raises(ModelError, match="Daily limit reached. It asks for a wait of 7,200 seconds"):
        connect(server)("Hello")
    assert len(server.requests) == 1


def test_the_usual_proxy_variables_apply(server, monkeypatch):
    with ScriptedServer(lambda body: "Through the proxy") as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1").replace("//", "//me:p%40ss@"))
        monkeypatch.setenv("no_proxy", "elsewhere")
        assert connect(server)("One") == ["Through the proxy"]
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        server.script = lambda body: "Direct"
        assert connect(server)("Two") == ["Direct"]
    assert proxy.paths == [f"{server.url}/chat/completions"]
    assert proxy.headers[0]["Proxy-Authorization"] == f"Basic {b64encode(b'me:p@ss').decode()}"
