"""Asking the MCP client for input. `wit/client.wit` has the errors and limits."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from ._host import call, interface
from ._json import dumps, given, loads
from ._shape import Shaper, without_null
from .content import Content, Message, messages
from .errors import Failed
from .handle import Handle, R_co, Rights

_client = interface("client")

T = TypeVar("T")


class Elicit(Rights):
    """The right to ask the user, with a form."""

    names = ("elicit",)


class Sample(Rights):
    """The right to ask the client's model."""

    names = ("sample",)


class Roots(Rights):
    """The right to ask for the client's directories."""

    names = ("roots",)


@dataclass
class Root:
    uri: str
    name: str | None


class Client(Handle[R_co]):
    """A question with no answer yet ends the call.

    When the client answers, the tool runs again from its start, and the same question returns. So
    ask first and write afterwards. A question whose words have changed is asked anew, unless it
    has a `key`.
    """

    kind = "client"
    rights = ("elicit", "sample", "roots")

    def __init__(self, handle: Any) -> None:
        super().__init__(handle)
        self._asked: Counter[str] = Counter()

    @classmethod
    def _resource(cls) -> Any:
        return _client.Client

    def can(self, right: Literal["elicit", "sample", "roots"]) -> bool:
        """Whether the tool has this right, and the client can answer such a question."""
        return bool(call(self._handle.can, right))

    def elicit(
        self: Client[Elicit], message: str, form: type[T], *, key: str | None = None
    ) -> T | None:
        """Has the user fill in a flat dataclass or TypedDict. None means that they declined."""
        shape = Shaper().shape(form)
        params = {"message": message, "requestedSchema": _form(shape.schema)}
        answer = self._one("elicitation/create", params, key)
        if answer.get("action") != "accept":
            return None
        filled: T = shape.decode(answer.get("content") or {})
        return filled

    def sample(
        self: Client[Sample],
        prompt: str | Sequence[str | Content | Message],
        *,
        max_tokens: int = 1000,
        system: str | None = None,
        key: str | None = None,
    ) -> str:
        """The text that the client's model answers with."""
        params = given(
            messages=messages(prompt), maxTokens=max_tokens, systemPrompt=system
        )
        content = self._one("sampling/createMessage", params, key).get("content", [])
        blocks = content if isinstance(content, list) else [content]
        texts = [block["text"] for block in blocks if block.get("type") == "text"]
        if not texts:
            raise Failed("the client's model answered with no text.")
        return "".join(texts)

    def roots(self: Client[Roots]) -> list[Root]:
        roots = self._one("roots/list", {}, None).get("roots", [])
        return [Root(root["uri"], root.get("name")) for root in roots]

    def ask(self, questions: Mapping[str, Mapping[str, object]]) -> dict[str, Any]:
        """Several questions at once. Each has MCP's `method` and `params`, and gets MCP's result."""
        return dict(loads(call(self._handle.ask, dumps(questions))))

    def _one(self, method: str, params: Mapping[str, object], key: str | None) -> Any:
        question = {"method": method, "params": params}
        if key is None:
            # An answer must not pass for one to other words, nor for a second asking of the same.
            digest = hashlib.sha256(dumps(question).encode()).hexdigest()[:16]
            self._asked[digest] += 1
            key = f"{digest}-{self._asked[digest]}"
        return self.ask({key: question})[key]


def _form(schema: dict[str, Any]) -> dict[str, object]:
    """MCP's forms take a small part of JSON Schema."""
    if "properties" not in schema:
        raise TypeError("a form is a dataclass or a TypedDict")
    fields = {name: without_null(field) for name, field in schema["properties"].items()}
    for name, field in fields.items():
        choices = "enum" in field.get("items", ())
        if (
            field.get("type") not in ("string", "integer", "number", "boolean")
            and not choices
        ):
            raise TypeError(
                f"`{name}`: a form has only strings, numbers, booleans and choices"
            )
    return given(type="object", properties=fields, required=schema.get("required"))
