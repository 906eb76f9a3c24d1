"""What a tool returns."""

import typing
from typing import Any

from ._json import dumps
from ._shape import Shaper, unalias
from .content import Content, Reply, Text


def schema(annotation: Any) -> dict[str, Any] | None:
    """Only an object has an output schema."""
    annotation = unalias(annotation)
    if annotation is Reply:
        return None
    if typing.get_origin(annotation) is Reply:
        (annotation,) = typing.get_args(annotation)
    if has_media(annotation):
        return None
    shaper = Shaper(output=True)
    document = shaper.document(shaper.shape(annotation))
    return document if document.get("type") == "object" else None


def has_media(annotation: Any) -> bool:
    """Whether a result may have an image, audio or other bytes."""
    annotation = unalias(annotation)
    origin = typing.get_origin(annotation) or annotation
    if isinstance(origin, type) and issubclass(origin, (Content, Reply)):
        return True
    return any(map(has_media, typing.get_args(annotation)))


def encode(result: object) -> str:
    """An object is structured content. A string is text, and anything else is its JSON as text."""
    content: list[Content] = []
    if isinstance(result, Reply):
        result, content = result.result, list(result.content)
    if isinstance(result, (str, Content)):
        content.insert(0, _block(result))
    elif isinstance(result, (list, tuple)) and any(
        isinstance(r, Content) for r in result
    ):
        content[:0] = map(_block, result)
    elif result is not None or not content:
        json = dumps(result)
        if json[0] != "{":
            content.insert(0, Text(json))
        elif content:
            return f'{{"structuredContent":{json},"content":{_blocks(content)}}}'
        else:
            return f'{{"structuredContent":{json}}}'
    return f'{{"content":{_blocks(content)}}}'


def _block(item: object) -> Content:
    if isinstance(item, Content):
        return item
    return Text(item if isinstance(item, str) else dumps(item))


def _blocks(content: list[Content]) -> str:
    return dumps([each.block() for each in content])
