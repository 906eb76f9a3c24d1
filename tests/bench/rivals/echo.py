"""The official Python SDK's echo, with no sandbox, for the benchmarks to compare with."""

from dataclasses import dataclass

from mcp.server.mcpserver import MCPServer

server = MCPServer("echo", log_level="WARNING")


@dataclass
class Text:
    text: str


@server.tool()
async def demo_echo(text: str) -> Text:
    """Return the text."""
    return Text(text)


server.run()
