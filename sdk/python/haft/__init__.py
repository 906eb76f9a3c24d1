"""Write a Haft plugin in Python.

A function under `Plugin.tool` is a tool. Its docstring is the description, its annotations give
the schemas, and each handle among its parameters, such as a `Dir[Read]`, names a slot and the
rights that the tool needs there.

    from haft import Dir, Plugin, Read, Slot

    plugin = Plugin("lines", slots=[Slot("workspace", "The files to count.")])

    @plugin.tool
    def count_lines(workspace: Dir[Read], path: str) -> int:
        '''Count the lines of a text file.'''
        return len(workspace.read_text(path).splitlines())

The module is imported once, when the plugin is built. Every call starts from a copy of the memory
that the import left.
"""

from . import context
from ._shape import Schema
from .client import Client, Elicit, Roots, Sample
from .container import Container, Follow, Probe, Programs, Run, Start
from .content import Audio, Content, Image, Link, Message, Reply, Resource, Text
from .context import Settings
from .dir import Dir
from .errors import (
    ApprovalRequired,
    Conflict,
    Denied,
    Error,
    Failed,
    InvalidArguments,
    NotFound,
    Timeout,
    Unavailable,
)
from .family import Member
from .handle import Items, Read, ReadWrite, Write
from .http import Http
from .keyvalue import KeyValue
from .mailbox import Draft, Inspect, Label, Mailbox, Organize, ReadDraft, Send
from .metrics import Metrics
from .plugin import Limits, Plugin, Slot
from .queries import Queries
from .repository import Branch, Commit, Delete, Push, Repository, Restore
from .tcp import Tcp
from .workflows import StartRuns, Workflows

__all__ = [
    "ApprovalRequired",
    "Audio",
    "Branch",
    "Client",
    "Commit",
    "Conflict",
    "Container",
    "Content",
    "Delete",
    "Denied",
    "Dir",
    "Draft",
    "Elicit",
    "Error",
    "Failed",
    "Follow",
    "Http",
    "Image",
    "Inspect",
    "InvalidArguments",
    "Items",
    "KeyValue",
    "Label",
    "Limits",
    "Link",
    "Mailbox",
    "Member",
    "Message",
    "Metrics",
    "NotFound",
    "Organize",
    "Plugin",
    "Probe",
    "Programs",
    "Push",
    "Queries",
    "Read",
    "ReadDraft",
    "ReadWrite",
    "Reply",
    "Repository",
    "Resource",
    "Restore",
    "Roots",
    "Run",
    "Sample",
    "Schema",
    "Send",
    "Settings",
    "Slot",
    "Start",
    "StartRuns",
    "Tcp",
    "Text",
    "Timeout",
    "Unavailable",
    "Workflows",
    "Write",
    "context",
]
