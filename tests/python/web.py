"""Web servers on loopback: two plain ones, one with TLS, and a proxy.

Prints their ports, serves the files in the working directory's `site`, appends each
request to `requests.jsonl`, and stops when stdin ends. As a model's endpoint, it
gives the replies in `script.json`, each once.
"""

import json
import mimetypes
import select
import socket
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from mail.dovecot import certify

PORTS: dict[str, int] = {}
SCRIPT = threading.Lock()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_: object) -> None:
        pass

    def note(self) -> dict:
        length = int(self.headers.get("content-length", 0))
        seen = {
            "port": self.connection.getsockname()[1],
            "method": self.command,
            "path": self.path,
            "headers": {name.lower(): value for name, value in self.headers.items()},
            "body": self.rfile.read(length).decode(),
        }
        with open("requests.jsonl", "a") as log:
            log.write(json.dumps(seen) + "\n")
        return seen

    def reply(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "content-length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def complete(self, asked: str) -> None:
        """Takes the first reply whose `when` is in the request."""
        with SCRIPT:
            script = json.loads(Path("script.json").read_text())
            fitting = (line for line in script if line.get("when", "") in asked)
            line = next(fitting, {"status": 400})
            if line in script:
                script.remove(line)
            Path("script.json").write_text(json.dumps(script))
        content = line.get("content", "")
        text = content if isinstance(content, str) else json.dumps(content)
        choice = {"message": {"content": text}, "finish_reason": line.get("finish")}
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        answer = {"choices": [choice], "usage": usage}
        if "error" in line:
            answer = {"error": {"message": line["error"]}}
        body = json.dumps(answer).encode()
        self.reply(line.get("status", 200), body, line.get("headers", {}))

    def serve(self) -> None:
        """A query may give a `status`, a `location`, a `type`, a `delay`, or `drop`."""
        seen, url = self.note(), urlsplit(self.path)
        query, file = dict(parse_qsl(url.query)), Path("site" + url.path)
        time.sleep(float(query.get("delay", 0)))
        if "drop" in query:
            return self.connection.shutdown(socket.SHUT_RDWR)
        if url.path == "/v1/chat/completions":
            return self.complete(seen["body"])
        # A registry that wants a token, as the large public ones do.
        if (
            url.path.startswith("/v2/")
            and self.headers.get("authorization") != "Bearer granted"
        ):
            realm = f"http://127.0.0.1:{PORTS['two']}/token.json"
            challenge = f'Bearer realm="{realm}",service="test"'
            return self.reply(401, b"", {"www-authenticate": challenge})
        if file.is_file():
            kind = query.get("type") or mimetypes.guess_type(file)[0] or ""
            return self.reply(200, file.read_bytes(), {"content-type": kind})
        echoed = {"x-echo": self.headers.get("authorization", "")}
        if "location" in query:
            echoed["location"] = query["location"]
        if url.path.endswith("/loop"):
            return self.reply(302, b"", {"location": url.path})
        self.reply(int(query.get("status", 200)), json.dumps(seen).encode(), echoed)

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def do_CONNECT(self) -> None:
        """Whatever is asked for, the tunnel leads to the first server."""
        self.note()
        self.send_response(200)
        self.end_headers()
        with socket.create_connection(("127.0.0.1", PORTS["one"])) as far:
            other = {self.connection: far, far: self.connection}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
        self.close_connection = True


def main() -> None:
    certify(Path())
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("server.pem", "server.key")
    for name in ["one", "two", "tls", "proxy"]:
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.handle_error = lambda *_: None
        if name == "tls":
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        PORTS[name] = server.server_port
        threading.Thread(target=server.serve_forever, daemon=True).start()
    print(json.dumps(PORTS), flush=True)
    sys.stdin.read()


main()
