"""The small plugin that is written in each SDK's language, and passes the same tests in all."""

import random
from typing import TypedDict

from haft import Conflict, Dir, Error, Mailbox, Plugin, Read, Slot, Write

plugin = Plugin(
    "twin",
    description="The same small plugin in each language.",
    slots=[
        Slot("workspace", "The files to count, and where subjects are saved."),
        Slot("mailbox", "The messages whose subjects are saved."),
    ],
)


class Echo(TypedDict):
    text: str


class LineCount(TypedDict):
    lines: int


class Subjects(TypedDict):
    subjects: list[str]


class Outcome(TypedDict):
    code: str


class Roll(TypedDict):
    number: float


@plugin.tool
def echo(text: str) -> Echo:
    """Return the text."""
    return {"text": text}


@plugin.tool
def count_lines(workspace: Dir[Read], path: str) -> LineCount:
    """Count the lines of a text file."""
    return {"lines": len(workspace.read_text(path).splitlines())}


@plugin.tool
def save_subjects(
    mailbox: Mailbox[Read], workspace: Dir[Write], path: str, limit: int = 10
) -> Subjects:
    """Write the subjects of the newest messages to a file, one on each line."""
    subjects = [message.subject for message in mailbox.search(limit=limit).messages]
    workspace.write_text(path, "".join(f"{subject}\n" for subject in subjects))
    return {"subjects": subjects}


@plugin.tool
def try_read(workspace: Dir[Read], path: str) -> Outcome:
    """Read a file, and return the error's code, or `ok`."""
    try:
        workspace.read_bytes(path)
    except Error as error:
        return {"code": error.code}
    return {"code": "ok"}


@plugin.tool
def roll() -> Roll:
    """Return a random number from 0 to 1."""
    return {"number": random.random()}


@plugin.tool
def refuse() -> None:
    """Fail with a conflict."""
    raise Conflict("it is taken.")


def explode() -> None:
    raise RuntimeError("boom")


@plugin.tool
def crash() -> None:
    """Raise an ordinary exception."""
    explode()
