"""One walk over an annotation gives both its JSON Schema and the way to make a value from JSON."""

import binascii
import dataclasses
import datetime
import enum
import functools
import types
import typing
from collections import abc
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from . import _docstring, _json

T = TypeVar("T")

#: The default of a field that has none.
REQUIRED: Any = object()
#: The default of a field that may be left out, when the schema can't say what it then is.
UNSTATED: Any = object()

_TYPES: dict[object, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    types.NoneType: "null",
}
_ARRAYS: dict[object, Callable[[Iterable[Any]], object]] = {
    list: list,
    abc.Sequence: list,
    tuple: tuple,
    set: set,
    frozenset: frozenset,
}


class Schema:
    """JSON Schema keywords for the host to enforce: `Annotated[int, Schema(minimum=1)]`."""

    def __init__(self, **keywords: object) -> None:
        self.keywords = keywords


def _same(value: Any) -> Any:
    return value


class Shape(NamedTuple):
    schema: dict[str, Any]
    #: Takes JSON that satisfies the schema.
    decode: Callable[[Any], Any] = _same
    #: Tells this shape's JSON from that of the others in a union.
    fits: Callable[[Any], bool] = lambda _: True


class Field(NamedTuple):
    name: str
    annotation: Any
    default: Any
    description: str | None
    #: Whether it is a name in Python, where `from_` stands for `from`, and not a dict's key.
    attribute: bool = True


def unalias(annotation: Any) -> Any:
    """What a `type` statement or a `NewType` stands for."""
    while True:
        if type(annotation).__name__ == "TypeAliasType":
            annotation = annotation.__value__
        elif isinstance(annotation, typing.NewType):
            annotation = annotation.__supertype__
        else:
            return annotation


def choices(annotation: Any) -> tuple[Any, ...]:
    """The members of a union, or else the annotation alone."""
    annotation = unalias(annotation)
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        return typing.get_args(annotation)
    return (annotation,)


class Shaper:
    """Makes the shapes in one schema.

    An input refuses unknown fields, since ignoring a misspelt `dry_run` would make a real edit.
    """

    def __init__(self, *, output: bool = False) -> None:
        self._output = output
        self._unfinished: dict[type, str] = {}
        self._finished: dict[type, Shape] = {}
        self._recurring: set[type] = set()
        self._definitions: dict[str, Any] = {}

    def document(self, shape: Shape) -> dict[str, Any]:
        """The whole schema, with the definitions that types which contain themselves refer to."""
        if self._definitions:
            return {**shape.schema, "$defs": self._definitions}
        return shape.schema

    def shape(self, annotation: Any) -> Shape:
        annotation = unalias(types.NoneType if annotation is None else annotation)
        origin = typing.get_origin(annotation) or annotation
        parts = typing.get_args(annotation)
        if origin is Annotated:
            return _annotated(self.shape(parts[0]), parts[1:])
        if origin is Any or origin is object:
            return Shape({})
        if len(members := choices(annotation)) > 1:
            return _union([self.shape(member) for member in members])
        if origin is Literal:
            return _one_of(parts)
        if origin in _SCALARS:
            return _SCALARS[origin]
        if origin is tuple and parts and parts[-1] is not Ellipsis:
            return _tuple([self.shape(part) for part in parts])
        if origin in _ARRAYS:
            return _array(_ARRAYS[origin], self.shape(parts[0] if parts else Any))
        if origin in (dict, abc.Mapping) and (not parts or parts[0] is str):
            return _mapping(self.shape(parts[1] if parts else Any))
        if isinstance(annotation, type) and issubclass(annotation, enum.Enum):
            return _one_of(annotation)
        if isinstance(annotation, type) and (
            dataclasses.is_dataclass(annotation) or typing.is_typeddict(annotation)
        ):
            return self._record(annotation)
        raise TypeError(
            f"{annotation!r} has no JSON form. Use str, int, float, bool, bytes, a date, a "
            "Literal, an Enum, a dataclass, a TypedDict, or a list, dict[str, …] or union of those"
        )

    def fields(self, fields: Iterable[Field]) -> Shape:
        """An object, which decodes to a dict by the fields' names."""
        properties: dict[str, Any] = {}
        required: list[str] = []
        shapes: dict[str, tuple[str, Shape]] = {}
        nones: dict[str, None] = {}
        for name, annotation, default, description, attribute in fields:
            try:
                shape = self.shape(annotation)
            except TypeError as error:
                raise TypeError(f"`{name}`: {error}") from None
            key = _json.key(name) if attribute else name
            schema = properties[key] = dict(shape.schema)
            shapes[key] = name, shape
            if description:
                schema.setdefault("description", description)
            if default is REQUIRED:
                if _nullable(schema) and not self._output:
                    nones[name] = None
                else:
                    required.append(key)
            elif default is not UNSTATED and default is not None:
                schema["default"] = _json.loads(_json.dumps(default))

        schema = {"type": "object", "properties": properties}
        if required:
            schema["required"] = required
        if not self._output:
            schema["additionalProperties"] = False
        steps = [(key, name, shape.decode) for key, (name, shape) in shapes.items()]

        def decode(value: dict[str, Any]) -> dict[str, Any]:
            decoded: dict[str, Any] = nones.copy()
            for key, name, step in steps:
                if key in value:
                    decoded[name] = step(value[key])
            return decoded

        def fits(value: Any) -> bool:
            return (
                isinstance(value, dict)
                and all(key in value for key in required)
                and all(k in shapes and shapes[k][1].fits(v) for k, v in value.items())
            )

        return Shape(schema, decode, fits)

    def _record(self, record: type) -> Shape:
        if record in self._finished:
            return self._finished[record]
        if record in self._unfinished:
            self._recurring.add(record)
            return Shape(
                {"$ref": f"#/$defs/{self._unfinished[record]}"},
                functools.partial(self._recur, record),
                lambda value: self._finished[record].fits(value),
            )
        name = record.__name__
        while name in self._unfinished.values():
            name += "_"
        self._unfinished[record] = name
        fields = self.fields(self._fields_of(record))
        if dataclasses.is_dataclass(record):
            # Filling this cache now spares each call that returns one.
            _json.keys(record)
        shape = fields._replace(decode=lambda value: record(**fields.decode(value)))
        self._finished[record] = shape
        if record in self._recurring:
            self._definitions[name] = shape.schema
        return shape

    def _recur(self, record: type, value: Any) -> Any:
        """The host checks a value only down to where its schema recurs."""
        shape = self._finished[record]
        if not shape.fits(value):
            raise ValueError(f"a nested {record.__name__} doesn't fit its schema")
        return shape.decode(value)

    def _fields_of(self, record: Any) -> Iterable[Field]:
        hints = typing.get_type_hints(record, include_extras=True)
        described = _docstring.parse(record.__doc__).entries
        if typing.is_typeddict(record):
            for name, hint in hints.items():
                # `__required_keys__` misses these marks when annotations are postponed.
                mark = getattr(typing.get_origin(hint), "__name__", None)
                needed = name in record.__required_keys__
                if mark in ("Required", "NotRequired"):
                    needed, hint = mark == "Required", typing.get_args(hint)[0]
                default = REQUIRED if needed else UNSTATED
                yield Field(name, hint, default, described.get(name), attribute=False)
            return
        for field in dataclasses.fields(record):
            if self._output:
                default = REQUIRED
            elif not field.init:
                continue
            elif field.default is not dataclasses.MISSING:
                default = field.default
            elif field.default_factory is not dataclasses.MISSING:
                default = UNSTATED
            else:
                default = REQUIRED
            name = field.name
            yield Field(name, hints[name], default, described.get(name))


@functools.cache
def _decoder(annotation: Any) -> Callable[[Any], Any]:
    return Shaper().shape(annotation).decode


def parse(kind: type[T], json: str) -> T:
    """Reads the host's JSON, which may have fields that `kind` doesn't."""
    annotation: Any = kind
    value: T = _decoder(annotation)(_json.loads(json))
    return value


def prepare(*kinds: Any) -> None:
    """Does the slow part of `parse` at import, which happens once."""
    for kind in kinds:
        _decoder(kind)


def _is(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: type(value) in kinds


def _is_whole(value: Any) -> bool:
    return type(value) is int or (type(value) is float and value.is_integer())


def _text(decode: Callable[[str], object], **keywords: str) -> Shape:
    return Shape({"type": "string", **keywords}, decode, _is(str))


_SCALARS: dict[object, Shape] = {
    str: Shape({"type": "string"}, fits=_is(str)),
    bool: Shape({"type": "boolean"}, fits=_is(bool)),
    # JSON Schema takes 5.0 for an integer, and some clients send it.
    int: Shape({"type": "integer"}, int, _is_whole),
    float: Shape({"type": "number"}, float, _is(int, float)),
    types.NoneType: Shape({"type": "null"}, fits=_is(types.NoneType)),
    bytes: _text(
        lambda text: binascii.a2b_base64(text, strict_mode=True),
        contentEncoding="base64",
    ),
    datetime.date: _text(datetime.date.fromisoformat, format="date"),
    datetime.datetime: _text(datetime.datetime.fromisoformat, format="date-time"),
}


def _annotated(shape: Shape, marks: Iterable[object]) -> Shape:
    schema = dict(shape.schema)
    for mark in marks:
        if isinstance(mark, str):
            schema["description"] = mark
        elif isinstance(mark, Schema):
            schema.update(mark.keywords)
    return shape._replace(schema=schema)


def _nullable(schema: dict[str, Any]) -> bool:
    return {"type": "null"} in schema.get("anyOf", ())


def without_null(schema: dict[str, Any]) -> dict[str, Any]:
    """For the parts of MCP where an optional value is only ever left out."""
    others = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
    if len(others) != 1:
        return schema
    return {**others[0], **{key: schema[key] for key in schema if key != "anyOf"}}


def _one_of(members: Iterable[Any]) -> Shape:
    by_value = {m.value if isinstance(m, enum.Enum) else m: m for m in members}
    values = list(by_value)
    schema: dict[str, Any] = {"enum": values}
    if len(kinds := {_TYPES.get(type(value)) for value in values}) == 1:
        schema = {**_json.given(type=kinds.pop()), **schema}
    return Shape(schema, by_value.__getitem__, values.__contains__)


def _union(shapes: list[Shape]) -> Shape:
    others = [shape for shape in shapes if shape.schema != {"type": "null"}]

    def decode(value: Any) -> Any:
        if value is None:
            return None
        if len(others) == 1:
            return others[0].decode(value)
        for shape in others:
            if shape.fits(value):
                return shape.decode(value)
        raise ValueError("a value fits none of its alternatives")

    return Shape(
        {"anyOf": [shape.schema for shape in shapes]},
        decode,
        lambda value: any(shape.fits(value) for shape in shapes),
    )


def _array(make: Callable[[Iterable[Any]], object], item: Shape) -> Shape:
    schema: dict[str, Any] = {"type": "array", "items": item.schema}
    if make in (set, frozenset):
        schema["uniqueItems"] = True
    return Shape(
        schema,
        lambda value: make(map(item.decode, value)),
        lambda value: isinstance(value, list) and all(map(item.fits, value)),
    )


def _tuple(items: list[Shape]) -> Shape:
    schemas, size = [item.schema for item in items], len(items)
    return Shape(
        {"type": "array", "prefixItems": schemas, "minItems": size, "maxItems": size},
        lambda value: tuple(i.decode(v) for i, v in zip(items, value, strict=True)),
        lambda value: (
            isinstance(value, list)
            and len(value) == size
            and all(i.fits(v) for i, v in zip(items, value, strict=True))
        ),
    )


def _mapping(item: Shape) -> Shape:
    return Shape(
        {"type": "object", "additionalProperties": item.schema or True},
        lambda value: {key: item.decode(each) for key, each in value.items()},
        lambda value: isinstance(value, dict) and all(map(item.fits, value.values())),
    )
