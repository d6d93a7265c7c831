import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, given, settings
from policy_scripts import DOCUMENT, POLICY, QUESTION, playing
from policy_serving import BOOK, FAMILY, MOORING, MOVED, RELOCATION, listening
from scripted import refusal

from code_prompting.policies import Policy, load_policy
from code_prompting.programs import PolicyProgram, TextProgram
from code_prompting.serving import create_app

DIGEST = load_policy(RELOCATION).digest
MEMBER = {"scenario": "I am a member, and have driven for two years."}


@pytest.fixture(scope="module")
def client():
    with TestClient(create_app(load_policy(RELOCATION))) as opened:
        yield opened


@pytest.fixture
def serving(cli, monkeypatch):
    """Runs `serve` up to the point of listening, and gives a client of the application that it made."""
    Path("van.policy").write_text(POLICY)
    Path("van.md").write_text(DOCUMENT)
    made = []
    monkeypatch.setattr("uvicorn.Server.run", lambda self, sockets: made.append(self.config.app()))
    # Whatever --host says, no test opens a port to other machines.
    monkeypatch.setattr(
        "socket.create_server", lambda *_, create=socket.create_server, **__: create(("127.0.0.1", 0))
    )
    monkeypatch.delenv("CODE_PROMPTING_TOKEN", raising=False)

    def start(*arguments):
        cli("serve", *arguments)
        return TestClient(made.pop(), base_url="http://127.0.0.1:8000")

    return start


def test_a_decision_names_its_policy(client):
    reply = client.post("/decide", json={"facts": MOVED | {"removal_bill": "£1,000", "name": "x"}}).json()
    assert (reply["outcomes"], reply["missing"]) == ({"eligible": True, "allowance": 3700}, [])
    assert reply["policy"] == client.get("/health").json()["policy"] == DIGEST


def test_the_best_question_comes_first_and_a_skipped_one_is_not_asked_again(client):
    first = client.post("/decide", json={"facts": {}}).json()["missing"][0]
    assert (first["fact"], first["question"]) == ("contract", "What kind of contract do you have?")
    assert first["options"] == ["permanent", "fixed-term", "agency"]
    reply = client.post("/decide", json={"skipped": ["contract"], "outcomes": ["eligible"]}).json()
    assert (reply["outcomes"], reply["missing"][0]["fact"]) == ({"eligible": None}, "distance_km")


def test_a_misspelt_fact_is_named_at_any_depth():
    facts = {"Owner": {"age": 30, "baned_on": "2020-01-01"}, "boats": [{"lenght": 3}], "clubs": "Harbour"}
    body = {"facts": facts, "skipped": ["nihgts"]}
    reply = TestClient(create_app(Policy(MOORING))).post("/decide", json=body).json()
    assert reply["ignored"] == ["Owner.baned_on", "boats.0.lenght", "clubs", "nihgts"]


def test_a_presumption_is_named_and_a_skipped_fact_is_not_presumed():
    client = TestClient(create_app(load_policy(BOOK)))
    reply = client.post("/decide", json={"facts": FAMILY}).json()
    assert (reply["missing"], reply["outcomes"]["bus_pass"]) == ([], [False, True])
    assert "people.0.has_disability" in reply["presumed"]
    asked = {question["fact"]: question["presumed"] for question in reply["presumptions"]}
    assert (sorted(asked), asked["people.0.has_disability"]) == (sorted(reply["presumed"]), False)
    body = {"facts": FAMILY, "skipped": ["people.0.has_disability"], "interview": True}
    reply = client.post("/decide", json=body).json()
    assert reply["outcomes"]["bus_pass"] == [None, True]
    assert [needed["fact"] for needed in reply["ending"]["needed"]] == ["people.0.has_disability"]


def test_units_and_ranges_are_in_the_schema_and_the_questions():
    client = TestClient(create_app(load_policy(BOOK)))
    people = client.get("/openapi.json").json()["components"]["schemas"]["Case"]["properties"]["people"]
    age, income, disability = people["items"]["properties"].values()
    assert (people["minItems"], people["maxItems"], age["minimum"], age["maximum"]) == (1, 12, 0, 120)
    assert (income["x-unit"], disability["x-presumed"]) == ("USD/year", False)
    body = {"facts": FAMILY | {"people": [{"age": 40}]}, "names": {"people.0": "Ana"}}
    (asked,) = client.post("/decide", json=body).json()["missing"]
    assert (asked["about"], asked["unit"], asked["min"], asked["max"]) == ("Ana", "USD/year", 0, None)


def test_generated_clients_keep_the_names_and_types_of_the_last_release(client):
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert schemas.keys() >= {"Request", "Reply", "Refusal", "Health", "Case"}
    assert schemas["Health"]["properties"].keys() == {"status", "policy"}
    assert schemas["Reply"]["properties"]["outcomes"]["properties"].keys() == {"eligible", "allowance"}


def test_reasons_come_on_request(client):
    verdict = client.post("/decide", json={"facts": {"distance_km": 45}, "explain": True}).json()["verdicts"][
        0
    ]
    assert verdict["reasons"][0]["found"] == ["Distance is 45 km, which is less than 80 km."]


@pytest.mark.parametrize(
    ("body", "status", "field"),
    [
        ('{"facts": {"children": "few"}}', 422, "children"),
        ('{"facts": {"moved_on": "2024-02-30"}}', 422, "moved_on"),
        ('{"facts": {"distance_km": 1e999}}', 422, "distance_km"),
        ('{"facts": []}', 422, "facts"),
        ('{"children": 2}', 422, "children"),
        ('{"outcomes": ["rich"]}', 422, "outcomes"),
        ('{"scenario": "I moved."}', 422, "scenario"),
        ("[]", 422, None),
        ("", 400, None),
        ('{"facts": {"children": NaN}}', 400, None),
        (r'{"facts": {"contract": "\ud800"}}', 400, None),
        pytest.param('{"facts": {"x": %s}}' % ("[" * 31 + "]" * 31), 413, None, id="deep"),
        pytest.param("[" * 100_000, 413, None, id="deeper"),
        pytest.param(" " * 262_145, 413, None, id="large"),
        pytest.param(iter([b" " * 200_000] * 2), 413, None, id="large, with no length"),
    ],
)
def test_a_bad_request_is_refused_with_its_field(client, body, status, field):
    response = client.post("/decide", content=body)
    assert (response.status_code, response.json()["field"], response.json()["policy"]) == (
        status,
        field,
        DIGEST,
    )


def test_a_nested_fact_is_named_by_its_path_and_described_in_the_schema():
    client = TestClient(create_app(Policy(MOORING)))
    boats = [{"length": 3}] * 300 + [{"length": "long"}]
    assert client.post("/decide", json={"facts": {"boats": boats}}).json()["field"] == "boats.300.length"
    crowded = client.post("/decide", json={"facts": {"boats.9999.length": 3}})
    assert (crowded.status_code, crowded.json()["field"]) == (413, "boats")
    case = client.get("/openapi.json").json()["components"]["schemas"]["Case"]["properties"]
    assert case["boats"]["items"]["properties"]["length"] == {
        "type": "number",
        "description": "How long is it, in metres?",
    }
    assert "POST /decide" in client.get("/decide").json()["error"]


def test_schemathesis_finds_no_server_error_and_no_reply_outside_the_schema():
    schemathesis = pytest.importorskip("schemathesis", reason="needs schemathesis, from the dev extra")
    from schemathesis.checks import not_a_server_error
    from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

    app = create_app(Policy(MOORING))
    operation = schemathesis.openapi.from_dict(app.openapi())["/decide"]["POST"]
    valid, invalid = (operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)
    checks = [not_a_server_error, response_schema_conformance, status_code_conformance]

    @settings(
        max_examples=40, deadline=None, derandomize=True, database=None, suppress_health_check=HealthCheck
    )
    @given(valid | invalid)
    def send(case):
        case.call_and_validate(base_url=address, checks=checks)

    with listening(app) as address:
        send()


def test_another_host_needs_a_token_or_the_flag(cli, serving, monkeypatch):
    assert "CODE_PROMPTING_TOKEN" in cli("serve", RELOCATION, "--host", "0.0.0.0", code=2).stderr
    assert serving(RELOCATION, "--host", "0.0.0.0", "--no-token").post("/decide", json={}).status_code == 200
    monkeypatch.setenv("CODE_PROMPTING_TOKEN", "sesame")
    client = serving(RELOCATION, "--host", "0.0.0.0")
    assert [client.get(path).status_code for path in ("/", "/health", "/openapi.json", "/mcp")] == [
        200,
        200,
        401,
        401,
    ]
    assert "relocation" not in client.get("/").text
    for token, status in (("sesam", 401), ("sesame", 200)):
        assert (
            client.post("/decide", json={}, headers={"Authorization": f"Bearer {token}"}).status_code
            == status
        )


def test_with_no_token_other_sites_pages_are_refused(serving):
    client = serving(RELOCATION)
    headers = [
        {"Origin": "http://127.0.0.1:8000"},
        {"Origin": "https://site.example"},
        {"Host": "site.example"},
    ]
    assert [client.post("/decide", json={}, headers=sent).status_code for sent in headers] == [200, 403, 403]


def test_mcp_refuses_other_sites_pages_whoever_else_may_call(serving, client):
    foreign = {"Origin": "https://site.example", "Authorization": "Bearer sesame"}
    guarded = TestClient(create_app(load_policy(RELOCATION), token="sesame"))
    for opened in (client, guarded, serving(RELOCATION, "--no-token")):
        assert opened.post("/mcp", json={}, headers=foreign).status_code == 403


@pytest.mark.parametrize("token", ["", "sesame"])
def test_pages_of_a_named_site_may_call(cli, serving, monkeypatch, token):
    monkeypatch.setenv("CODE_PROMPTING_TOKEN", token)
    site, asking = "https://site.example", {"Access-Control-Request-Method": "POST"}
    asking["Access-Control-Request-Headers"] = "authorization,content-type"
    with serving(RELOCATION, "--allow-origin", "HTTPS://Site.example:443/") as client:
        for origin, allowed in ((site, site), ("https://other.example", None)):
            preflight = client.options("/decide", headers=asking | {"Origin": origin})
            assert preflight.headers.get("Access-Control-Allow-Origin") == allowed
        headers = {"Origin": site, "Authorization": f"Bearer {token}"}
        reply = client.post("/decide", json={}, headers=headers)
        assert (reply.status_code, reply.headers["Access-Control-Allow-Origin"]) == (200, site)
        ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
        assert client.post("/mcp", json=ping, headers=headers).status_code == 200
    assert "Write it as https://" in cli("serve", RELOCATION, "--allow-origin", "*", code=2).stderr


def test_a_busy_port_and_workers_with_a_model_are_refused(cli, server):
    port = server.url.split(":")[2].removesuffix("/v1")
    assert "Choose another --port" in cli("serve", RELOCATION, "--port", port, code=2).stderr
    assert "one budget" in cli("serve", RELOCATION, "--workers", 2, *server.flags, code=2).stderr


def test_facts_are_logged_only_on_request(serving, capsys):
    for flags in ([], ["--log-facts"]):
        serving(RELOCATION, *flags).post("/decide", json={"facts": {"distance_km": 45}})
    (line,) = "".join(capsys.readouterr()).splitlines()
    assert json.loads(line)["facts"] == {"distance_km": 45}


def test_a_log_can_be_decided_again_and_reviewed_as_it_is(cli, serving, capsys):
    client = serving(BOOK, "--log-facts")
    client.post("/decide", json={"id": "A-17", "facts": FAMILY})
    client.post("/decide", json={"id": "A-18", "facts": FAMILY, "skipped": ["people.0.has_disability"]})
    Path("log.jsonl").write_text(f"Serving the book at http://127.0.0.1:8000\n{capsys.readouterr().err}")
    cli("predict", BOOK, "log.jsonl", "--out", "again.jsonl")
    rows = [json.loads(line) for line in Path("again.jsonl").read_text().splitlines()]
    assert [(row["id"], row["status"]) for row in rows] == [("A-17", "presumed"), ("A-18", "missing")]
    assert {row["policy"] for row in rows} == {load_policy(BOOK).digest}
    cli("review", BOOK, "--cases", "log.jsonl")


@pytest.mark.parametrize("source", [["van.policy"], ["pinned.json"], ["saved.json", "--document", "van.md"]])
def test_a_scenario_is_read_and_leaves_no_trace(serving, server, source, tmp_path):
    server.script = playing()
    PolicyProgram(policy="van.policy").save("pinned.json")
    PolicyProgram().save("saved.json")
    client = serving(*source, *server.flags)
    reply = client.post("/decide", json=MEMBER).json()
    assert [missing["fact"] for missing in reply["missing"]] == ["convicted"]
    assert [(read["value"], read["quotation"]) for read in reply["read"]] == [
        (True, "I am a member"),
        (24, "two years"),
    ]
    assert [read["asked"]["type"] for read in reply["read"]] == ["bool", "int"]
    assert client.post("/decide", json=MEMBER | {"facts": {"member": False}}).json()["outcomes"] == {
        "may_hire": False
    }
    assert not any(b"two years" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_a_reading_that_is_refused_is_named_and_asked_for(serving, server):
    server.script = playing(reading='# "two years"\nlicence_months = 77')
    reply = serving("van.policy", *server.flags).post("/decide", json=MEMBER).json()
    assert "licence_months" in reply["unread"][0]
    assert "licence_months" in [missing["fact"] for missing in reply["missing"]]


def test_any_saved_program_answers_from_its_document(cli, serving, server):
    server.script = lambda body: "Members may.\nAnswer: yes"
    TextProgram().save("text.json")
    assert "--document" in cli("serve", "text.json", *server.flags, code=2).stderr
    client = serving("text.json", "--document", "van.md", *server.flags)
    assert client.post("/decide", json=MEMBER).json()["field"] == "question"
    reply = client.post("/decide", json=MEMBER | {"question": QUESTION, "explain": True}).json()
    assert (reply["outcomes"], reply["verdicts"][0]["reasons"][0]["found"]) == (
        {"answer": "yes"},
        ["Members may."],
    )


def test_facts_are_decided_when_the_budget_is_spent_or_the_model_fails(serving, server):
    spent = serving("van.policy", *server.flags, "--budget-tokens", 10)
    assert (spent.post("/decide", json=MEMBER).status_code, server.requests) == (429, [])
    assert spent.post("/decide", json={"facts": {"member": False}}).status_code == 200
    client = serving("van.policy", *server.flags)
    server.script = lambda body: refusal(401, "no such key")
    failed = client.post("/decide", json=MEMBER)
    assert (failed.status_code, failed.json()["error"]) == (502, "The model failed. Try again later.")
    server.script = playing()
    assert client.post("/decide", json=MEMBER).status_code == 200


def test_a_slow_model_holds_up_no_decision_from_facts(serving, server):
    called, released = threading.Event(), threading.Event()

    def slowly(body):
        called.set()
        released.wait(20)
        return playing()(body)

    server.script = slowly
    with serving("van.policy", *server.flags, "--concurrency", 1) as client, ThreadPoolExecutor(45) as pool:
        waiting = [pool.submit(client.post, "/decide", json=MEMBER) for _ in range(45)]
        assert called.wait(20)
        assert client.post("/decide", json={"facts": {"member": False, "x": " " * 5000}}).status_code == 200
        assert not any(call.done() for call in waiting)
        released.set()
        assert {call.result().status_code for call in waiting} == {200}
