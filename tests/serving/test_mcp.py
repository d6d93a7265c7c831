import asyncio
import json
import os
import sys

import mcp
import pytest
from policy_serving import MOVED, RELOCATION, listening

from code_prompting.policies import load_policy
from code_prompting.serving import create_app


async def hold_the_conversation(target, **options):
    async with mcp.Client(target, **options) as client:
        (tool,) = (await client.list_tools()).tools
        assert "Can I claim the relocation allowance?" in tool.description
        assert tool.input_schema["properties"]["facts"]["properties"].keys() == MOVED.keys()
        facts = {}
        while (reply := (await client.call_tool("decide", {"facts": facts})).structured_content)["missing"]:
            fact = reply["missing"][0]["fact"]
            facts[fact] = MOVED[fact]
        assert reply["outcomes"] == {"eligible": True, "allowance": 3700}
        assert reply["verdicts"][0]["reasons"][0]["rule"] == "Agency staff cannot claim."
        assert reply["policy"] == load_policy(RELOCATION).digest
        refused = await client.call_tool("decide", {"facts": {"children": "few"}})
        assert (refused.is_error, json.loads(refused.content[0].text)["field"]) == (True, "children")
        assert (await client.call_tool("guess", {})).is_error


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_real_client_over_http(mode):
    with listening(create_app(load_policy(RELOCATION), local_only=True)) as address:
        asyncio.run(hold_the_conversation(f"{address}/mcp", mode=mode))


def test_the_real_client_over_standard_input():
    arguments = ["-m", "code_prompting.cli", "serve", str(RELOCATION), "--stdio"]
    server = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    asyncio.run(hold_the_conversation(server))
