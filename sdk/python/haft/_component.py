"""What componentize-py imports. The memory that this import leaves is where every call starts."""

import encodings.idna  # noqa: F401  Every socket address goes through it.
import gc
import os
import sys
from collections.abc import Callable
from typing import Any

from . import _exports, _host, _sources, _traceback
from .errors import Error
from .plugin import Plugin

_types = _host.interface("types")


def _load() -> tuple[Plugin, str]:
    """The project's plugin, and its folder."""
    # Unlike `import_module`, this keeps the import system's frames out of a traceback.
    module = __import__("plugin")
    plugins = {value for value in vars(module).values() if isinstance(value, Plugin)}
    if len(plugins) != 1:
        raise TypeError(
            'plugin.py must have one `Plugin`, as in `plugin = Plugin("name")`.'
        )
    return plugins.pop(), os.path.dirname(module.__file__ or "")


def _export(function: Callable[..., Any]) -> Any:
    def exported(*arguments: str) -> Any:
        try:
            result = function(_plugin, *arguments)
            # The bindings trap on a lone surrogate. This raises instead.
            for text in (result,) if isinstance(result, str) else result:
                if not text.isascii():
                    text.encode()
            return result
        except Error as error:
            code, message = error.code, str(error)
        except BaseException as error:  # noqa: BLE001
            _traceback.show(error)
            code = "failed"
            message = f"the plugin raised {type(error).__name__}: {error}".removesuffix(
                ": "
            )
        raise _host.Err(_types.Error(code, message.encode(errors="replace").decode()))

    return staticmethod(exported)


class Tools:
    @staticmethod
    def manifest() -> str:
        return _manifest

    list_tools = _export(_exports.list_tools)
    call = _export(_exports.call)


class Resources:
    list_resources = _export(_exports.list_resources)
    read = _export(_exports.read)


class Prompts:
    list_prompts = _export(_exports.list_prompts)
    get = _export(_exports.get)


class Completion:
    complete = _export(_exports.complete)


sys.dont_write_bytecode = True
try:
    _plugin, _project = _load()
    _manifest = _exports.manifest(_plugin)
except Exception as _error:  # noqa: BLE001
    _traceback.show(_error)
    sys.stderr.flush()
    raise ImportError("plugin.py can't be imported") from None

# componentize-py imports these after this module, when only the kept sources could be found.
for _name in ("tools", "resources", "prompts", "completion"):
    __import__(f"haft_wit.exports.{_name}")
_sources.Sources().keep(_project)

# A collection would write to every object, and the host must restore each page that a call writes.
gc.collect()
gc.freeze()
