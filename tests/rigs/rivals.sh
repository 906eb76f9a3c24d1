#!/bin/sh
# Gets what the benchmarks compare Haft with: ripgrep, the official TypeScript SDK and the reference filesystem server.
set -eu
here="$(cd "$(dirname "$0")" && pwd)"
. "$here/packages.sh"
command -v rg >/dev/null || install_packages ripgrep ripgrep ripgrep ripgrep
install_node_project "$here/../bench/rivals"
