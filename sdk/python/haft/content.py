"""What a result may hold besides JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from ._json import base64, given

T = TypeVar("T")


class Content:
    """One MCP content block."""

    def block(self) -> dict[str, object]:
        raise NotImplementedError


@dataclass
class Text(Content):
    text: str

    def block(self) -> dict[str, object]:
        return {"type": "text", "text": self.text}


@dataclass
class Image(Content):
    data: bytes
    mime_type: str

    def block(self) -> dict[str, object]:
        return {"type": "image", "data": base64(self.data), "mimeType": self.mime_type}


@dataclass
class Audio(Content):
    data: bytes
    mime_type: str

    def block(self) -> dict[str, object]:
        return {"type": "audio", "data": base64(self.data), "mimeType": self.mime_type}


@dataclass
class Resource(Content):
    """A resource's contents. In a tool's result or a prompt, it is embedded."""

    uri: str
    data: str | bytes
    mime_type: str | None = None

    def contents(self) -> dict[str, object]:
        if isinstance(self.data, str):
            return given(uri=self.uri, mimeType=self.mime_type, text=self.data)
        return given(uri=self.uri, mimeType=self.mime_type, blob=base64(self.data))

    def block(self) -> dict[str, object]:
        return {"type": "resource", "resource": self.contents()}


@dataclass
class Link(Content):
    """Points to a resource that the client can read."""

    uri: str
    name: str
    description: str | None = None
    mime_type: str | None = None

    def block(self) -> dict[str, object]:
        return given(
            type="resource_link",
            uri=self.uri,
            name=self.name,
            description=self.description,
            mimeType=self.mime_type,
        )


@dataclass
class Reply(Generic[T]):
    """A tool's result, with content blocks beside it."""

    result: T
    content: Sequence[Content]


@dataclass
class Message:
    """One turn of a prompt, or of a conversation for the client's model."""

    content: str | Content
    role: Literal["user", "assistant"] = "user"

    def message(self) -> dict[str, object]:
        content = Text(self.content) if isinstance(self.content, str) else self.content
        return {"role": self.role, "content": content.block()}


def messages(
    turns: str | Content | Message | Sequence[str | Content | Message],
) -> list[dict[str, object]]:
    """What isn't a `Message` is the user's."""
    if isinstance(turns, (str, Content, Message)):
        turns = [turns]
    return [(t if isinstance(t, Message) else Message(t)).message() for t in turns]
