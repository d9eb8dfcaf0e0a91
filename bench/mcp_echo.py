"""An MCP upstream on the official SDK, whose one tool answers with its arguments."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mcp_types as types
import uvicorn
from mcp.server.lowlevel import Server
from starlette.responses import Response
from starlette.routing import Route

from bench.echo import INPUT_SCHEMA
from bench.processes import LOOPBACK, served

TOOL = {"name": "add_note", "description": "Add a note to a ticket.", "inputSchema": INPUT_SCHEMA}


@contextmanager
def mcp_upstream() -> Iterator[str]:
    """Yields the URL of the server, in a process of its own."""
    with served("bench.mcp_echo", "/ready") as url:
        yield f"{url}/mcp"


async def _list(context: Any, params: Any) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[types.Tool.model_validate(TOOL)])


async def _call(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=json.dumps(params.arguments))])


if __name__ == "__main__":
    app = Server("echo", on_list_tools=_list, on_call_tool=_call).streamable_http_app(
        json_response=True,
        stateless_http=True,
        custom_starlette_routes=[Route("/ready", Response())],
    )
    uvicorn.run(app, host=LOOPBACK, port=int(sys.argv[1]), access_log=False, log_level="warning")
