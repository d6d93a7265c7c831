import json

import pytest
from fastapi.testclient import TestClient
from policy_serving import BOOK, FAMILY, MOVED, RELOCATION

from code_prompting.policies import load_policy
from code_prompting.serving import create_app

NEAR = MOVED | {"distance_km": 45}


def test_the_command_gives_the_change_the_limit_or_a_proof(cli):
    flags = ["--where", "eligible(c)", "--facts", json.dumps(NEAR)]
    shown = cli("solve", RELOCATION, *flags, "--vary", "distance_km").stdout
    assert shown.startswith("What would have to change:\n- distance_km: from 45 to 80\n")
    assert cli("solve", RELOCATION, *flags, "--json").json["result"] == "impossible"
    flags = ["--where", "heating_help(c)", "--facts", json.dumps(FAMILY), "--most", "people.0.income"]
    assert cli("solve", BOOK, *flags).stdout.startswith("The most that people.0.income can be: 31000\n")
    assert "This is proved for" in cli("solve", BOOK, *flags).stdout.partition("A case that meets")[0]
    unknown = " ".join(cli("solve", BOOK, *flags, "--seconds", "0.000001", code=3).stdout.split())
    assert "Either the time ran out" in unknown and "has no formula" in unknown
    assert "elegible" in cli("solve", RELOCATION, "--where", "elegible(c)", code=2).stderr


def test_the_route_gives_a_case_that_the_policy_confirms():
    policy = load_policy(RELOCATION)
    body = {"where": "eligible(c)", "facts": NEAR | {"kids": 1}, "vary": ["distance_km"]}
    reply = TestClient(create_app(policy)).post("/solve", json=body).json()
    assert reply["changes"] == [{"fact": "distance_km", "from": 45, "to": 80}]
    assert (reply["result"], reply["policy"], reply["ignored"]) == ("found", policy.digest, ["kids"])
    assert policy.decide(reply["facts"]).outcomes["eligible"]


@pytest.mark.parametrize(
    ("body", "field"),
    [({}, "where"), ({"where": "c."}, "where"), ({"where": "eligible(c)", "vary": ["kids"]}, "kids")],
)
def test_the_route_names_what_it_cannot_read(body, field):
    response = TestClient(create_app(load_policy(RELOCATION))).post("/solve", json=body)
    assert (response.status_code, response.json()["field"]) == (422, field)
