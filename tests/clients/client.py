"""The official Python client. See `run` for its arguments."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters


async def main(server, calls):
    async with Client(server.get("url") or StdioServerParameters(**server)) as client:
        tools = await client.list_tools()
        results = [await client.call_tool(**call) for call in calls]
        seen = {
            "revision": client.protocol_version,
            "tools": [tool.name for tool in tools.tools],
            "results": [it.model_dump(mode="json", by_alias=True) for it in results],
        }
    print(json.dumps(seen))


asyncio.run(main(*map(json.loads, sys.argv[1:])))
