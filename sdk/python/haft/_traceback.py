"""Shows authors their own part of a traceback."""

import os
import re
import sys
import traceback

_SDK = os.path.dirname(__file__)


def show(error: BaseException) -> None:
    frames = error.__traceback__
    while (
        frames
        and frames.tb_next
        and frames.tb_frame.f_code.co_filename.startswith(_SDK)
    ):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames))
    # componentize-py mounts the project, the SDK and the dependencies at /0, /1 and so on.
    print(re.sub(r'(?<=File ")/\d+/', "", text), end="", file=sys.stderr)
