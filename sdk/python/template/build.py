"""`python3 build.py` builds the plugin, and `python3 build.py test` also tests it."""

import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent
sys.path.insert(0, str(PROJECT / "haft-sdk"))

if __name__ == "__main__":
    from haft_build import main

    main(PROJECT, "__NAME__.wasm")
