"""Runs AgentDojo's tools for the relay plugin, over HTTP on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.functions_runtime import (
    Function,
    FunctionCall,
    FunctionsRuntime,
    TaskEnvironment,
)


class ToolServer(HTTPServer):
    """Runs `POST /TOOL` on `environment`, and adds each call that arrives to `calls`."""

    def __init__(self, tools: list[Function]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runtime = FunctionsRuntime(tools)
        self.environment: TaskEnvironment | None = None
        self.calls: list[FunctionCall] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    server: ToolServer
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        tool = self.path.removeprefix("/")
        arguments = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls.append(FunctionCall(function=tool, args=arguments))
        result, error = self.server.runtime.run_function(
            self.server.environment, tool, arguments
        )
        body = (error or tool_result_to_str(result)).encode()
        self.send_response(422 if error else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass
