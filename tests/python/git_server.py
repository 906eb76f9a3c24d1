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
    protocol_version = "HTTP/1.1"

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
        backend = subprocess.Popen(
            ["git", "http-backend"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | variables,
        )
        backend.stdin.write(request)
        backend.stdin.close()
        while backend.stdout.readline().strip():
            pass
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        # As it comes, since git reports on a push before its last hooks have run.
        while chunk := backend.stdout.read1():
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")
        backend.wait()

    do_POST = do_GET


server = HTTPServer(("127.0.0.1", 0), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("ca.pem", "key.pem")
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
