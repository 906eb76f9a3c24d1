"""A function's parameters, sorted into handles, settings and arguments."""

import contextlib
import inspect
import types
import typing
from collections.abc import Callable, Iterator
from typing import Annotated, Any, NamedTuple

from . import _docstring, _host, _json
from ._shape import REQUIRED, Field, Shaper, choices, unalias
from .context import SETTINGS
from .errors import Error, Failed, InvalidArguments
from .handle import Handle, Items, Rights

_context = _host.interface("context")


class Use(NamedTuple):
    """What one parameter needs of a slot."""

    slot: str
    handle: type[Handle[Rights]]
    rights: list[str]
    if_granted: list[str]
    items: list[str]
    optional: bool

    def is_held(self) -> bool:
        return bool(_context.holds(self.slot, self.rights))

    def open(self) -> Handle[Rights] | None:
        if self.optional and not self.is_held():
            return None
        return self.handle._open(self.slot)

    def declarations(self) -> Iterator[dict[str, object]]:
        yield _json.given(
            slot=self.slot,
            rights=self.rights,
            optional=self.optional,
            items=self.items or None,
        )
        for right in self.if_granted:
            yield {"slot": self.slot, "rights": [right], "optional": True}


@contextlib.contextmanager
def defining(function: Callable[..., Any]) -> Iterator[None]:
    """Puts the function's name in the error for a mistake in its definition."""
    try:
        yield
    except TypeError as error:
        raise TypeError(f"`{function.__name__}`: {error}.") from None


class Function:
    """All of this is worked out at import, so a call only follows it."""

    def __init__(
        self, function: Callable[..., Any], given: tuple[str, ...] = ()
    ) -> None:
        """`given` names the parameters that the SDK may fill itself."""
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(
            function
        ):
            raise TypeError(
                "it must be a plain function, neither async nor a generator"
            )
        hints = typing.get_type_hints(function, include_extras=True)
        self.function = function
        self.description, described = _docstring.parse(function.__doc__)
        self.returns = hints.get("return", Any)
        self.uses: list[Use] = []
        self.given: list[str] = []
        self.settings_type: Any = None
        self._settings_name = ""
        fields = []
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (
                parameter.POSITIONAL_OR_KEYWORD,
                parameter.KEYWORD_ONLY,
            ):
                raise TypeError(
                    f"`{name}` must be an ordinary or keyword-only parameter"
                )
            if name in given:
                self.given.append(name)
            elif name not in hints:
                raise TypeError(f"`{name}` needs an annotation, such as `{name}: str`")
            elif SETTINGS in getattr(unalias(hints[name]), "__metadata__", ()):
                self._settings_name = name
                self.settings_type = typing.get_args(unalias(hints[name]))[0]
                self._settings = Shaper().shape(self.settings_type).decode
            elif use := _use(name, hints[name]):
                self.uses.append(use)
            else:
                default = (
                    REQUIRED
                    if parameter.default is parameter.empty
                    else parameter.default
                )
                fields.append(Field(name, hints[name], default, described.get(name)))
        shaper = Shaper()
        shape = shaper.fields(fields)
        self.input_schema = shaper.document(shape)
        self._decode = shape.decode

    @property
    def arguments(self) -> dict[str, Any]:
        """Each argument's schema."""
        return dict(self.input_schema["properties"])

    def declared_uses(self) -> list[dict[str, object]]:
        return [each for use in self.uses for each in use.declarations()]

    def __call__(self, arguments: object, /, **given: object) -> Any:
        try:
            values = self._decode(arguments)
        except Error:
            raise
        except (
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
            OverflowError,
        ) as error:
            # Such as a malformed date, or what a dataclass's own checks refuse.
            message = f"{error}. Correct the arguments and call again."
            raise InvalidArguments(message) from None
        for name in self.given:
            values[name] = given[name]
        if self._settings_name:
            values[self._settings_name] = self._read_settings()
        for use in self.uses:
            values[use.slot] = use.open()
        return self.function(**values)

    def _read_settings(self) -> object:
        try:
            return self._settings(_json.loads(_context.settings()))
        except (ValueError, TypeError) as error:
            raise Failed(
                f"the plugin's settings don't fit it: {error}. Ask the operator to check them."
            ) from None


def _use(slot: str, annotation: Any) -> Use | None:
    items: list[str] = []
    optional = False
    while True:
        annotation = unalias(annotation)
        members = choices(annotation)
        if typing.get_origin(annotation) is Annotated:
            annotation, *marks = typing.get_args(annotation)
            items += [
                n for mark in marks if isinstance(mark, Items) for n in mark.names
            ]
        elif len(members) == 2 and types.NoneType in members:
            annotation, optional = members[members[0] is types.NoneType], True
        else:
            break
    handle = typing.get_origin(annotation) or annotation
    if not (isinstance(handle, type) and issubclass(handle, Handle)):
        return None

    def gather(attribute: str) -> list[str]:
        marks = [
            base
            for mark in typing.get_args(annotation)
            for base in getattr(mark, "__mro__", ())
        ]
        return sorted(
            {right for mark in marks for right in vars(mark).get(attribute, ())}
        )

    rights = list(handle.rights) if len(handle.rights) == 1 else gather("names")
    if not rights or not set(rights) <= set(handle.rights):
        raise TypeError(
            f"`{slot}` must name its rights, as in `{handle.__name__}[{handle.rights[0].title()}]`. "
            f"Those of a {handle.kind} slot are {', '.join(handle.rights)}"
        )
    return Use(slot, handle, rights, gather("if_granted"), items, optional)
