"""An OAuth issuer whose refresh tokens work once each, as the strictest real ones do."""

import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from dovecot import USERS


class Issuer(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Request)
        self.valid = {"fixed-token"}
        self.refresh_token = "first-refresh-token"
        self.issued = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, path: str, form: dict[str, str]) -> tuple[int, dict]:
        if path == "/whose":
            return 200, {
                "user": USERS[0],
                "valid": "yes" if form["token"] in self.valid else "no",
            }
        if (form.get("client_id"), form.get("refresh_token")) != (
            "haft",
            self.refresh_token,
        ):
            why = f"No such grant: {form.get('refresh_token')}"
            if form.get("client_id") == "single-tenant":
                why = "AADSTS50194: It is not configured as a multi-tenant application."
            return 400, {"error": "invalid_grant", "error_description": why}
        token, self.refresh_token = secrets.token_hex(), secrets.token_hex()
        self.valid.add(token)
        self.issued += 1
        return 200, {
            "access_token": token,
            "refresh_token": self.refresh_token,
            "expires_in": 3600,
        }


class Request(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        form = dict(
            parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())
        )
        status, answer = self.server.answer(self.path, form)
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
