"""The object that a plugin's functions are registered with."""

import re
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, TypedDict, TypeVar, Unpack, overload

from . import _output
from ._function import Function, defining
from ._json import given
from ._shape import without_null
from .family import Family, Member

F = TypeVar("F", bound=Callable[..., Any])


@dataclass
class Slot:
    """What the operator is told about a slot. Its kind and rights come from the tools that use it.

    Attributes:
        many: Lets the operator put several grants in it.
    """

    name: str
    reason: str
    _: KW_ONLY
    many: bool = False


class Limits(TypedDict, total=False):
    """A function's default limits, written as in the config: `timeout="10s"`, `memory="64MiB"`."""

    timeout: str
    fuel: int
    memory: str
    handles: int
    output: str
    result: int


class Offer(NamedTuple):
    """A tool, a resource or a prompt."""

    function: Function
    declaration: dict[str, Any]


class Plugin:
    """`plugin.py` makes one of these. Each decorator returns its function unchanged."""

    def __init__(
        self,
        name: str,
        *,
        version: str = "0.1.0",
        description: str = "",
        slots: Iterable[Slot] = (),
    ) -> None:
        self.name = name
        self.version = version
        self.description = description
        self.slots = {slot.name: slot for slot in slots}
        self.tools: dict[str, Offer] = {}
        self.resources: dict[str, Offer] = {}
        self.prompts: dict[str, Offer] = {}
        self.families: list[Family] = []
        self.completers: dict[tuple[str, str], Function] = {}
        self.validators: list[Function] = []

    @overload
    def tool(self, function: F, /) -> F: ...

    @overload
    def tool(
        self,
        /,
        *,
        name: str | None = None,
        title: str | None = None,
        compat: bool = False,
        **limits: Unpack[Limits],
    ) -> Callable[[F], F]: ...

    def tool(
        self,
        function: F | None = None,
        /,
        *,
        name: str | None = None,
        title: str | None = None,
        compat: bool = False,
        **limits: Unpack[Limits],
    ) -> F | Callable[[F], F]:
        """Makes a function a tool. A `compat` tool is an alias, offered only on request."""

        def register(function: F) -> F:
            with defining(function):
                tool = Function(function)
                if not tool.description:
                    raise TypeError(
                        "a tool needs a docstring, which tells a model when to use it"
                    )
                self._offer(
                    self.tools,
                    tool,
                    name,
                    limits,
                    title=title,
                    inputSchema=tool.input_schema,
                    outputSchema=_output.schema(tool.returns),
                    media=_output.has_media(tool.returns),
                    compat=compat or None,
                )
            return function

        return register if function is None else register(function)

    def family(
        self,
        members: Callable[[dict[str, Any]], Iterable[Member]],
        **limits: Unpack[Limits],
    ) -> Callable[[F], F]:
        """Makes a function one tool for each of the `members` of a grant's description.

        It takes one handle, and may take the tool's name as `item` and a dict as `arguments`.
        """

        def register(function: F) -> F:
            with defining(function):
                family = Family(function, members, _checked(limits))
                if any(other.use.slot == family.use.slot for other in self.families):
                    raise TypeError(
                        f"the slot `{family.use.slot}` has a family already"
                    )
            self.families.append(family)
            return function

        return register

    def resource(
        self,
        uri: str,
        *,
        name: str | None = None,
        title: str | None = None,
        mime_type: str | None = None,
        **limits: Unpack[Limits],
    ) -> Callable[[F], F]:
        """Makes a function a resource. Each `{variable}` or `{+variable}` in `uri` is a parameter.

        It returns text, bytes, one or more `Resource`s, or any other value for its JSON.
        """
        if not isinstance(uri, str):
            raise TypeError(
                'a resource needs a URI: `@plugin.resource("notes://{name}")`.'
            )

        def register(function: F) -> F:
            with defining(function):
                resource = _taking_strings(function)
                variables = set(re.findall(r"\{\+?([^}]*)\}", uri))
                if odd := variables ^ set(resource.arguments):
                    raise TypeError(
                        f"`{min(odd)}` must be both a parameter and a variable of {uri}"
                    )
                self._offer(
                    self.resources,
                    resource,
                    name,
                    limits,
                    title=title,
                    uri=uri,
                    mimeType=mime_type,
                )
            return function

        return register

    @overload
    def prompt(self, function: F, /) -> F: ...

    @overload
    def prompt(
        self,
        /,
        *,
        name: str | None = None,
        title: str | None = None,
        **limits: Unpack[Limits],
    ) -> Callable[[F], F]: ...

    def prompt(
        self,
        function: F | None = None,
        /,
        *,
        name: str | None = None,
        title: str | None = None,
        **limits: Unpack[Limits],
    ) -> F | Callable[[F], F]:
        """Makes a function a prompt. It returns text, content, a `Message`, or a list of those."""

        def register(function: F) -> F:
            with defining(function):
                prompt = _taking_strings(function)
                self._offer(
                    self.prompts,
                    prompt,
                    name,
                    limits,
                    title=title,
                    inputSchema=prompt.input_schema,
                )
            return function

        return register if function is None else register(function)

    def completion(self, target: Callable[..., Any], argument: str) -> Callable[[F], F]:
        """Makes a function suggest strings for an argument of the prompt or resource `target`.

        It may take the text so far as `typed`, a dict of the other arguments as `others`, and
        the handles that `target` has. A `Literal` or an `Enum` completes without one.
        """

        def register(function: F) -> F:
            with defining(function):
                completer = Function(function, given=("typed", "others"))
                offers = {**self.resources, **self.prompts}
                names = [
                    n
                    for n, offer in offers.items()
                    if offer.function.function is target
                ]
                if not names:
                    raise TypeError(
                        f"`{target.__name__}` is neither a prompt nor a resource"
                    )
                completed = offers[names[0]].function
                if argument not in completed.arguments:
                    raise TypeError(f"`{target.__name__}` has no argument `{argument}`")
                if completer.arguments or not _rights(completer) <= _rights(completed):
                    raise TypeError(
                        "it may take only `typed`, `others`, settings and the handles of "
                        f"`{target.__name__}`"
                    )
            self.completers.update({(name, argument): completer for name in names})
            return function

        return register

    def validate(self, function: F) -> F:
        """Runs a function as the plugin loads, which an error prevents.

        It may take settings, and as `grants` a dict from each slot to its grants' descriptions.
        """
        with defining(function):
            validator = Function(function, given=("grants",))
            if validator.uses or validator.arguments:
                raise TypeError("it may take only `grants` and settings")
        self.validators.append(validator)
        return function

    def _offer(
        self,
        offers: dict[str, Offer],
        function: Function,
        name: str | None,
        limits: Limits,
        **fields: object,
    ) -> None:
        name = name or function.function.__name__
        if not re.fullmatch(r"[a-zA-Z][a-zA-Z0-9_-]*", name):
            raise TypeError(
                "a name has only ASCII letters, digits, `_` and `-`, and starts with a letter. Give it one with `name=`"
            )
        if name in self.tools or name in self.resources or name in self.prompts:
            raise TypeError(f"the name `{name}` is taken. Give it another with `name=`")
        declaration = given(
            name=name,
            description=function.description or None,
            uses=function.declared_uses(),
            limits=_checked(limits),
            **fields,
        )
        offers[name] = Offer(function, declaration)


def _checked(limits: Limits) -> Limits | None:
    if unknown := set(limits) - Limits.__optional_keys__:
        known = ", ".join(sorted(Limits.__optional_keys__))
        raise TypeError(f"there is no option `{min(unknown)}`. The limits are {known}")
    return limits or None


def _rights(function: Function) -> set[tuple[str, str]]:
    return {(use.slot, right) for use in function.uses for right in use.rights}


def _taking_strings(function: Callable[..., Any]) -> Function:
    """MCP gives prompts and resources only strings, and leaves out an argument that has none."""
    result = Function(function)
    properties = result.input_schema["properties"]
    for name in properties:
        properties[name] = without_null(properties[name])
        if properties[name].get("type") != "string":
            raise TypeError(f"`{name}` must be a str, or a Literal or Enum of strings")
    return result
