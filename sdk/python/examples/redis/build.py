"""`python3 build.py` builds the plugin, with the SDK of this repository."""

import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent
sys.path.insert(0, str(PROJECT.parent.parent))

if __name__ == "__main__":
    from haft_build import main

    main(PROJECT, "redis.wasm")
