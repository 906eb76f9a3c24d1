"""What the tests add to the manual's plugin, to reach the rest of the SDK."""

import io
import random
import time
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from haft import (
    Audio,
    Client,
    Delete,
    Dir,
    Elicit,
    Http,
    InvalidArguments,
    Items,
    KeyValue,
    Link,
    Message,
    Metrics,
    Queries,
    Read,
    ReadWrite,
    Repository,
    Resource,
    Restore,
    Roots,
    Sample,
    Settings,
    Tcp,
    context,
)
from haft.repository import MergeBase, ParentOf, Uncommitted
from plugin import Config, plugin


class Local(Read, Restore, Delete):
    pass


class Anything(Elicit, Sample, Roots):
    pass


@plugin.validate
def not_white(settings: Settings[Config]) -> None:
    if settings.colour == "white":
        raise InvalidArguments("white bars can't be seen.")


@plugin.tool
def tidy(scratch: Dir[ReadWrite]) -> dict[str, Any]:
    """Save, move and remove files, in a way that `untidy` reverts."""
    saved = scratch.save("tidy/run", b"1", executable=True)
    scratch.save("tidy/run", b"2", expected=b"1")
    changed = [
        scratch.set_executable("tidy/run"),
        scratch.set_executable("tidy/run", False),
    ]
    listing = scratch.look("tidy", sizes=True)
    scratch.rename("tidy/a", "tidy/b")
    removed = scratch.remove("tidy/old", recursive=True)
    return {"saved": saved, "changed": changed, "listing": listing, "removed": removed}


@plugin.tool
def untidy(scratch: Dir[ReadWrite]) -> dict[str, Any]:
    """Revert the last change."""
    return {"undone": scratch.undo()}


@plugin.tool
def files(scratch: Dir[ReadWrite], spare: Dir[Read] | None) -> dict[str, Any]:
    """Use each operation on files."""
    new = [
        scratch.mkdir("a"),
        scratch.write_text("a/x", "one\ntwo\n"),
        scratch.mkdir("a"),
    ]
    scratch.replace("a/x", b"one\ntwo\n", "één\ntwee\n".encode())
    scratch.rename("a/x", "a/y")
    with scratch.open("a/y") as file:
        file.seek(-5, io.SEEK_END)
        end = file.read().decode()
    scratch.write_bytes("large", bytes(17 << 20))
    return {
        "new": new,
        "end": end,
        "lines": list(io.TextIOWrapper(scratch.open("a/y"), "utf-8")),
        "entries": scratch.list("a", sizes=True),
        "recent": abs(scratch.stat("a/y").modified - time.time()) < 60,
        "writable": scratch.roots()[0].writable,
        "large": len(scratch.read_bytes("large")),
        "spare": spare,
    }


@plugin.tool
def slip(scratch: Dir[ReadWrite], how: str) -> Any:
    """Make a mistake that the bindings would trap on."""
    if how == "type":
        scratch.write_bytes("x", "text")
    if how == "path":
        scratch.stat("\ud800")
    if how == "exit":
        raise SystemExit(3)
    return "\ud800" if how == "result" else {"ratio": float("nan")}


@plugin.tool
def surroundings() -> dict[str, Any]:
    """Use what a snapshot could have frozen or left out."""
    context.log("Looking around.", "warning")
    return {
        "random": random.random(),
        "gbk": "中".encode("gbk").hex(),
        "year": datetime.strptime("2026 +0000", "%Y %z").year,
        "budget": context.result_budget(),
        "time_left": context.time_left(),
        "trace": context.trace(),
    }


@plugin.tool
def media() -> list[Audio | Resource | Link]:
    """Return content blocks."""
    return [
        Audio(b"RIFF", "audio/wav"),
        Resource("x://y", b"\xff"),
        Link("notes://a", "a"),
    ]


@plugin.tool
def send(
    api: Http[ReadWrite], method: str, url: str, options: dict[str, Any]
) -> dict[str, Any]:
    """Make a request."""
    response = api.request(method, url, **options)
    return {
        "status": response.status,
        "text": response.text,
        "type": response.header("Content-Type"),
    }


@plugin.tool
def status_line(net: Tcp, port: int) -> str:
    """Speak HTTP over a socket."""
    with net.connect("127.0.0.1", port, timeout=10) as stream:
        stream.sendall(b"GET /v1/latin HTTP/1.0\r\n\r\n")
        return stream.makefile("rb").readline().decode().strip()


@plugin.tool
def values(store: KeyValue[ReadWrite]) -> dict[str, Any]:
    """Use each operation on values."""
    created = store.swap("count", None, "1")
    first = store.get("count")
    swaps = [created, store.swap("count", first, b"2"), store.swap("count", first, "3")]
    store.set("brief", "x", lifetime=60)
    for number in range(205):
        store.set(f"row/{number:03}", "")
    return {
        "swaps": swaps,
        "count": store.get("count").json(),
        "expires_in": store.get("brief").expires_at - time.time(),
        "rows": sum(1 for _ in store.scan("row/", after="row/000")),
        "deleted": [store.delete("count"), store.delete("count")],
    }


@dataclass
class Order:
    size: Literal["small", "large"]
    count: int = 1
    note: str | None = None


@plugin.tool
def interview(user: Client[Anything]) -> dict[str, Any]:
    """Ask each kind of question, and one of them twice."""
    if not user.can("sample"):
        return {"can": False}
    return {
        "orders": [user.elicit("What for?", Order), user.elicit("What for?", Order)],
        "poem": user.sample("A poem.", max_tokens=5, system="Be brief."),
        "roots": user.roots(),
    }


@plugin.tool
def history(git: Repository[Local]) -> dict[str, Any]:
    """Commit the work tree on a new branch."""
    git.create_branch("topic")
    git.checkout("topic")
    unstaged = git.diff().changes
    git.add(".")
    unstaged_again = git.reset()
    git.add("a.txt")
    git.unstage("*.txt")
    git.add("a.txt")
    staged = git.diff("HEAD", Uncommitted.INDEX).changes
    commit = git.commit("Change it")
    git.create_branch("spare")
    return {
        "changes": [
            unstaged,
            unstaged_again,
            staged,
            git.diff(MergeBase("main", "topic"), "topic").changes,
        ],
        "patch": git.diff(ParentOf("HEAD"), "HEAD", paths="a.txt").patches[0],
        "log": [each.message.strip() for each in git.at(".").log(until=commit.time)],
        "deleted": git.delete_branch("spare") == commit.id == git.status().head,
        "branches": [branch.name for branch in git.branches()],
        "by_path": len(git.log(paths="b.txt")),
        "read": [git.read("a.txt", "main") == b"old\n", git.read(".", None)],
        "restored": [git.restore(".", source="main").changes[0].path, git.omissions()],
    }


@plugin.tool
def figures(
    metrics: Metrics, shop: Annotated[Queries, Items("orders_in")]
) -> dict[str, Any]:
    """Read a metric and a statement."""
    answer = metrics.query(
        "revenue", "2026-01", "2026-02", grain="month", group_by="region"
    )
    return {
        "catalog": [outline.name for outline in metrics.catalog()],
        "regions": sorted(metrics.describe("revenue").values[0].commonest),
        "rows": {row.keys[0]: row.value for row in answer.rows},
        "answer": answer,
        "south": shop.run("orders_in", {"region": "south"}).rows,
    }


@plugin.resource("data://logo", mime_type="image/png")
def logo() -> bytes:
    return b"\x89PNG"


@plugin.resource("data://paths/{+path}")
def parts(path: str) -> dict[str, list[str]]:
    return {"parts": path.split("/")}


@plugin.prompt(title="A chat")
def chat(topic: str | None = None) -> list[Message]:
    return [
        Message(f"Talk about {topic or 'anything'}."),
        Message("Gladly.", "assistant"),
    ]
