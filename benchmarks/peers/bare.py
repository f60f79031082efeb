"""The floor for our call rate: the MCP SDK and aiohttp on our transport, with no check, policy or envelope.

python table.py --servers toolcrib bare mcpify-lazy
"""

import sys

import aiohttp
import mcp_types as types
from mcp.server.lowlevel import Server

from toolcrib.server.loop import run_loop
from toolcrib.server.pipes import serve_on_pipes


async def main(base_url):
    async def list_tools(ctx, params):
        return types.ListToolsResult(tools=[types.Tool(name="call_api", input_schema={"type": "object"})])

    async def call_tool(ctx, params):
        async with session.get(
            base_url + params.arguments["path"], params=params.arguments["query"]
        ) as reply:
            return types.CallToolResult(content=[types.TextContent(text=await reply.text())])

    server = Server("bare", on_list_tools=list_tools, on_call_tool=call_tool)
    server.middleware.clear()
    async with aiohttp.ClientSession() as session:
        await serve_on_pipes(server, server.create_initialization_options(), lambda line, output: False)


if __name__ == "__main__":
    run_loop(main(sys.argv[1]))
