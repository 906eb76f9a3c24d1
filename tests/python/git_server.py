"""Serves the repositories in the current directory with `git http-backend`, over TLS on loopback.

It uses ca.pem and key.pem, wants the token "right-token", and prints its port.
"""

import base64
import os
import ssl
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer

AUTHORIZATION = "Basic " + base64.b64encode(b"x-access-token:right-token").decode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] != AUTHORIZATION:
            self.send_error(401)
            return
        path, _, query = self.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": os.getcwd(),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "agent",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        output = subprocess.check_output(
            ["git", "http-backend"], input=request, env=os.environ | variables
        )
        body = output.partition(b"\r\n\r\n")[2]
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET


server = HTTPServer(("127.0.0.1", 0), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("ca.pem", "key.pem")
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
