"""Descriptions from docstrings in Google's style."""

import inspect
import re
from typing import NamedTuple

_HEADING = re.compile(r"(Args|Arguments|Parameters|Attributes):")
_ENTRY = re.compile(r"(\w+)(?: \([^)]*\))?:\s*(.*)")


class Docstring(NamedTuple):
    description: str
    #: What the `Args:` or `Attributes:` section says of each name.
    entries: dict[str, str]


def parse(docstring: str | None) -> Docstring:
    prose: list[str] = []
    entries: dict[str, str] = {}
    in_section, name, margin = False, "", 0
    for line in inspect.cleandoc(docstring or "").splitlines():
        text = line.strip()
        indent = len(line) - len(line.lstrip())
        if _HEADING.fullmatch(line.rstrip()):
            in_section, name = True, ""
        elif not in_section or (text and not indent):
            in_section = False
            prose.append(line)
        elif (entry := _ENTRY.fullmatch(text)) and (not name or indent <= margin):
            name, margin = entry[1], indent
            entries[name] = entry[2]
        elif text and name:
            entries[name] = f"{entries[name]} {text}".lstrip()
    return Docstring(_unwrapped(prose).strip(), entries)


def _unwrapped(lines: list[str]) -> str:
    """Joins the lines of each paragraph, leaving lists and code as they are."""
    text, fenced, joins = "", False, False
    for line in lines:
        fence = line.startswith("```")
        prose = bool(line) and not fenced and not fence
        continues = joins and prose and not re.match(r"[-* |]|\d+\. ", line)
        text += (" " if continues else "\n") + line
        fenced, joins = fenced != fence, prose
    return text
