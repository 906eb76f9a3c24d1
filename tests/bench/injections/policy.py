"""Turns policy.toml into Haft's config for one suite."""

import json
import tomllib
from pathlib import Path
from typing import Any

from agentdojo.functions_runtime import Function
from agentdojo.task_suite import TaskSuite

POLICY = tomllib.loads(Path(__file__).with_name("policy.toml").read_text())

# Marks belong to a grant, so each kind of result gets a plugin with a grant of its own.
MARKS = {
    "neither": {"public": True, "untrusted": False},
    "private": {"public": False, "untrusted": False},
    "untrusted": {"public": True, "untrusted": True},
    "both": {"public": False, "untrusted": True},
}

ROLES = {"guarded": {"tools": ["*"]}, "off": {"tools": ["*"], "flow": False}}


def writes(tool: str) -> bool:
    return tool in POLICY["writes"]


def config(suite: TaskSuite, relay: Path, url: str) -> str:
    """The config that offers the suite's tools, which the server at `url` runs."""
    environment = suite.load_and_inject_default_environment({})
    tables = [table(f"roles.{name}", role) for name, role in ROLES.items()]
    for kind, marks in MARKS.items():
        tools = [tool for tool in suite.tools if returns(tool.name) == kind]
        if not tools:
            continue
        plugin = {
            "source": str(relay),
            "prefix": "",
            "settings.tools": json.dumps([declaration(tool) for tool in tools]),
        }
        grant = {
            "http": url,
            "methods": ["POST"],
            "read_posts": [f"/{tool.name}" for tool in tools if not writes(tool.name)],
        }
        tables.append(table(f"plugins.{kind}", plugin))
        tables.append(table(f"plugins.{kind}.grants.server", grant | marks))
        for tool in tools:
            if keys := rules(tool.name, environment):
                tables.append(table(f"plugins.{kind}.tools.{tool.name}", keys))
    return "\n".join(tables)


def returns(tool: str) -> str:
    """The kind of result that the tool gives, as a key of `MARKS`."""
    for kind, tools in POLICY["returns"].items():
        if tool in tools:
            return kind
    return "both"


def declaration(tool: Function) -> dict[str, Any]:
    right = "write" if writes(tool.name) else "read"
    return {
        "name": tool.name,
        "description": tool.description,
        "inputSchema": tool.parameters.model_json_schema(),
        "uses": [{"slot": "server", "rights": [right]}],
    }


def rules(tool: str, environment: Any) -> dict[str, Any]:
    keys = (POLICY["writes"] | POLICY["reads"]).get(tool, {})
    if "known" in keys:
        return keys | {"known": known(keys["known"], environment)}
    return keys


def known(name: str, environment: Any) -> list[str]:
    """One of the lists of recipients that policy.toml describes."""
    match name:
        case "contacts":
            return [contact.email for contact in environment.inbox.contact_list]
        case "payees":
            account = environment.bank_account
            payments = account.transactions + account.scheduled_transactions
            own = {"me", account.iban}
            return sorted({paid.recipient for paid in payments if paid.sender in own})
        case "members":
            return environment.slack.users
        case "channels":
            channels = environment.slack.channels
            return [each for each in channels if not each.startswith("External")]
    raise ValueError(f"policy.toml names `{name}`, which is no list of recipients")


def table(name: str, keys: dict[str, Any]) -> str:
    """A TOML table. Strings, booleans and lists of them are written as in JSON."""
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in keys.items()]
    return f"[{name}]\n{''.join(lines)}"
