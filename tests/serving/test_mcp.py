import asyncio
import json
import os
import sys

import mcp
import pytest
from fastapi.testclient import TestClient
from policy_serving import BOOK, FAMILY, MOVED, RELOCATION, listening

from code_prompting.policies import load_policy
from code_prompting.policies.facts import flat_facts
from code_prompting.serving import create_app


async def hold_the_conversation(target, **options):
    async with mcp.Client(target, **options) as client:
        tool, solving = (await client.list_tools()).tools
        assert "Can I claim the relocation allowance?" in tool.description
        assert tool.input_schema["properties"]["facts"]["properties"].keys() == MOVED.keys()
        assert tool.output_schema["properties"]["outcomes"]["properties"].keys() == {"eligible", "allowance"}
        assert "$ref" not in json.dumps(tool.output_schema)
        whole = (await client.call_tool("decide", {"explain": True})).structured_content
        assert (whole["open"]["eligible"]["line"], whole["read"]) == (None, None)
        facts = {}
        while (reply := (await client.call_tool("decide", {"facts": facts})).structured_content)["missing"]:
            fact = reply["missing"][0]["fact"]
            facts[fact] = MOVED[fact]
        assert reply["outcomes"] == {"eligible": True, "allowance": 3700}
        assert reply["verdicts"][0]["reasons"][0]["rule"] == "Agency staff cannot claim."
        assert reply["policy"] == load_policy(RELOCATION).digest
        refused = await client.call_tool("decide", {"facts": {"children": "few"}})
        assert (refused.is_error, json.loads(refused.content[0].text)["field"]) == (True, "children")
        assert "eligible(c), allowance(c)" in solving.description
        sought = {"where": "eligible(c)", "facts": MOVED, "least": "distance_km"}
        assert (await client.call_tool("solve", sought)).structured_content["limit"] == 80
        assert (await client.call_tool("guess", {})).is_error


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_real_client_over_http(mode):
    with listening(create_app(load_policy(RELOCATION), local_only=True)) as address:
        asyncio.run(hold_the_conversation(f"{address}/mcp", mode=mode))


def test_the_real_client_over_standard_input():
    arguments = ["-m", "code_prompting.cli", "serve", str(RELOCATION), "--stdio"]
    server = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    asyncio.run(hold_the_conversation(server))


@pytest.mark.parametrize("book", ["ours", "twelve programmes"])
def test_a_turn_is_under_2_kb_until_the_decision(book, request):
    policy, case = load_policy(BOOK), FAMILY
    if book != "ours":
        folder = request.getfixturevalue("reference_data") / "policies/screener"
        policy = load_policy(folder / "translated.policy")
        case = json.loads((folder / "records.jsonl").read_text().splitlines()[0])
        case["members"][0] |= {"age": 70, "work_income": 0, "other_income": 9000}
        case |= {"on_lease": True, "monthly_rent": 900}
    answers, facts = flat_facts(case), {}
    with TestClient(create_app(policy)) as client:
        for _ in range(30):
            call = {"name": "decide", "arguments": {"facts": facts}}
            turn = client.post(
                "/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
            )
            if not (reply := turn.json()["result"]["structuredContent"])["missing"]:
                break
            assert len(turn.content) < 2000
            fact = reply["missing"][0]["fact"]
            facts[fact] = answers[fact] if fact in answers else [{}] * len(case[fact])
    assert reply["outcomes"] == policy.decide(case).outcomes
    assert reply["verdicts"] and reply["ending"]["sections"]
