#!/bin/sh
# Gets what the benchmarks compare Haft with: ripgrep, DuckDB, the official TypeScript SDK and the reference filesystem server.
# $1 is the virtual environment that python.sh made.
set -eu
here="$(cd "$(dirname "$0")" && pwd)"
. "$here/packages.sh"
command -v rg >/dev/null || install_packages ripgrep ripgrep ripgrep ripgrep
install_node_project "$here/../bench/rivals"
"$1/bin/python" -m pip install --quiet "duckdb==2.0.1"
