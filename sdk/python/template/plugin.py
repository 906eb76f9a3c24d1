from dataclasses import dataclass

from haft import Dir, Plugin, Read, Slot

plugin = Plugin(
    "__NAME__",
    version="0.1.0",
    description="Counts lines.",
    slots=[Slot("workspace", "The files to count.")],
)


@dataclass
class LineCount:
    lines: int


@plugin.tool
def count_lines(workspace: Dir[Read], path: str) -> LineCount:
    """Count the lines of a text file.

    Args:
        path: The file to count.
    """
    return LineCount(lines=len(workspace.read_text(path).splitlines()))
