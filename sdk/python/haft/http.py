"""HTTP to the URLs that the operator granted. `wit/http.wit` has the errors and limits."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypedDict, Unpack
from urllib.parse import urlencode

from ._host import call, interface, unsigned
from ._json import dumps, loads
from .errors import Conflict, Denied, Failed, NotFound, Timeout, Unavailable
from .handle import Handle, R_co, Read, Write

_http = interface("http")

_CHARSET = re.compile(r"""charset=["']?([\w.:-]+)""", re.IGNORECASE)
_ERRORS = {
    **dict.fromkeys([401, 403], Denied),
    **dict.fromkeys([404, 410], NotFound),
    **dict.fromkeys([409, 412], Conflict),
    **dict.fromkeys([408, 504], Timeout),
    **dict.fromkeys([429, 502, 503], Unavailable),
}


@dataclass
class Response:
    """`url` is where it came from, after any redirects. The names of `headers` are in lower case."""

    url: str
    status: int
    headers: list[tuple[str, str]]
    content: bytes

    def header(self, name: str) -> str | None:
        """The first value with that name."""
        return next((value for key, value in self.headers if key == name.lower()), None)

    @property
    def text(self) -> str:
        """In the charset that the server named, or else UTF-8."""
        charset = _CHARSET.search(self.header("content-type") or "")
        try:
            return self.content.decode(charset[1] if charset else "utf-8", "replace")
        except (LookupError, UnicodeError):
            return self.content.decode(errors="replace")

    def json(self) -> Any:
        return loads(self.text.removeprefix("\ufeff"))

    def raise_for_status(self) -> Self:
        """Raises the nearest of Haft's errors for a status of 400 or more."""
        if self.status >= 400:
            error = _ERRORS.get(self.status, Failed)
            raise error(f"{self.url} answered with status {self.status}.")
        return self


class Options(TypedDict, total=False):
    """`params` go in the query. The body is `json`, or `data`: bytes, text or a form's fields."""

    params: Mapping[str, object]
    headers: Mapping[str, str]
    json: object
    data: bytes | str | Mapping[str, object]
    redirects: int


class Http(Handle[R_co]):
    """A URL with no scheme goes after that of the slot's first grant. Any status is a response.

    `Read` allows GET, HEAD and the POST paths that the operator says only read. `Write` allows the rest.
    """

    kind = "http"
    rights = ("read", "write")

    @classmethod
    def _resource(cls) -> Any:
        return _http.Http

    def request(self, method: str, url: str, **options: Unpack[Options]) -> Response:
        if unknown := set(options) - Options.__optional_keys__:
            raise TypeError(f"a request has no option `{min(unknown)}`")
        if params := options.get("params"):
            url = url.partition("#")[0]
            url += ("&" if "?" in url else "?") + _encoded(params)
        body, media_type = _body(options)
        headers = {"content-type": media_type} if media_type else {}
        headers.update(
            (name.lower(), value) for name, value in options.get("headers", {}).items()
        )
        redirects = unsigned("redirects", options.get("redirects", 10), 8)
        got = call(
            self._handle.send,
            method.upper(),
            url,
            list(headers.items()),
            body,
            redirects,
        )
        return Response(got.url, got.status, got.headers, got.body)

    def get(self: Http[Read], url: str, **options: Unpack[Options]) -> Response:
        return self.request("GET", url, **options)

    def head(self: Http[Read], url: str, **options: Unpack[Options]) -> Response:
        return self.request("HEAD", url, **options)

    def post(self, url: str, **options: Unpack[Options]) -> Response:
        return self.request("POST", url, **options)

    def put(self: Http[Write], url: str, **options: Unpack[Options]) -> Response:
        return self.request("PUT", url, **options)

    def patch(self: Http[Write], url: str, **options: Unpack[Options]) -> Response:
        return self.request("PATCH", url, **options)

    def delete(self: Http[Write], url: str, **options: Unpack[Options]) -> Response:
        return self.request("DELETE", url, **options)


def _encoded(fields: Mapping[str, object]) -> str:
    return urlencode({k: v for k, v in fields.items() if v is not None}, doseq=True)


def _body(options: Options) -> tuple[bytes, str | None]:
    if "json" in options:
        if "data" in options:
            raise TypeError("a request has `json` or `data`, not both")
        return dumps(options["json"]).encode(), "application/json"
    data = options.get("data", b"")
    if isinstance(data, str):
        return data.encode(), "text/plain; charset=utf-8"
    if isinstance(data, Mapping):
        return _encoded(data).encode(), "application/x-www-form-urlencoded"
    return data, None
