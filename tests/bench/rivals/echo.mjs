// The official TypeScript SDK's echo, with no sandbox. Its argument is the SDK's major version.

import { z } from "zod";

const [main, stdio] = {
  1: ["sdk/server/mcp.js", "sdk/server/stdio.js"],
  2: ["server", "server/stdio"],
}[process.argv[2]];
const { McpServer } = await import(`@modelcontextprotocol/${main}`);
const { StdioServerTransport } = await import(`@modelcontextprotocol/${stdio}`);

const server = new McpServer({ name: "echo", version: "0" });
const schema = z.object({ text: z.string() });
server.registerTool("demo_echo", { inputSchema: schema, outputSchema: schema }, ({ text }) => ({
  content: [{ type: "text", text: JSON.stringify({ text }) }],
  structuredContent: { text },
}));
await server.connect(new StdioServerTransport());
