"""Chooses the few tools of an MCP server that an LLM should be shown for a request.

python examples/python/mcp_tools.py "will it rain in Oslo?"
"""

import asyncio
import sys

from mcp import Client
from mcp.server import MCPServer

from turnout import Router

# Stands for a real server. Its tools are model-written, and do nothing.
server = MCPServer("office")
for name, description in {
    "get_forecast": "Get the weather forecast for a city",
    "send_email": "Send an email to a person",
    "create_event": "Put a meeting in the calendar",
    "search_files": "Find documents by their name or contents",
    "convert_currency": "Convert an amount of money to another currency",
    "run_query": "Run SQL on the sales database",
}.items():
    server.add_tool(lambda: "done", name=name, description=description)


async def main(requests: list[str]) -> None:
    async with Client(server) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    router = Router.train(routes=tools.values())  # once, and again when the list changes
    for request in requests:
        decision = await router.aroute(request, top_k=3)
        shown = [tools[one.route] for one in decision.candidates if one.route != decision.declined]
        print(*(tool.name for tool in shown))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
