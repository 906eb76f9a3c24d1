"""Uses Haft through the official client, and prints the protocol version that they spoke.

Usage: client.py MODE (URL | COMMAND...)
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main(mode, target, *args):
    if not target.startswith("http"):
        target = StdioServerParameters(
            command=target, args=list(args), env=dict(os.environ)
        )
    async with Client(target, mode=mode) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools["files_read_text_file"].annotations.read_only_hint is True

        # The client checks each result against the advertised output schema.
        async def call(name, **arguments):
            result = await client.call_tool(name, arguments)
            assert not result.is_error, result
            assert len(result.meta["haft/trace"]) == 32
            return result

        await call("files_write_file", path="notes.txt", content="héllo, world\n")
        edits = [{"oldText": "world", "newText": "python"}]
        await call("files_edit_file", path="notes.txt", edits=edits)
        read = await call("files_read_text_file", path="notes.txt")
        assert read.structured_content["content"] == "héllo, python\n"
        found = await call("files_search_code", pattern="py.hon")
        assert found.structured_content["total"] == 1
        image = await call("files_read_media_file", path="dot.png")
        assert image.content[1].mime_type == "image/png"
        assert image.structured_content is None

        large = json.dumps({"structuredContent": {"count": 1, "rows": ["x" * 50_000]}})
        cut = (await call("rogue_typed", do="return", text=large)).structured_content
        rest = await call("haft_read_result", id=cut["haft_cut"]["id"], offset=40_000)
        assert rest.structured_content["text"].endswith('x"]}')

        denied = await client.call_tool(
            "files_read_text_file", {"path": "../haft.toml"}
        )
        assert denied.is_error and denied.content[0].text.startswith("denied:")

        reports = []

        async def on_progress(progress, total, message):
            reports.append((progress, total, message))

        await client.call_tool(
            "sample_count_to", {"last": 2}, progress_callback=on_progress
        )
        assert reports == [(1, 2, "counting"), (2, 2, "counting")], reports
        print(client.protocol_version)


asyncio.run(main(*sys.argv[1:]))
