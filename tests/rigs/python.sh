#!/bin/sh
# Makes a virtual environment in $1 with the official MCP client, the Python linter and type checker, an SMTP server, and
# libraries that write documents.
set -eu
here="$(dirname "$0")"
. "$here/packages.sh"
requirements="$here/../python/requirements.txt"

if cmp -s "$requirements" "$1/requirements.txt" && "$1/bin/python" -c 'import mcp'; then exit; fi
if ! python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    install_packages "python3 python3-venv" python3 python python
fi
python3 -m venv --clear "$1"
"$1/bin/python" -m pip install --quiet --requirement "$requirements"
cp "$requirements" "$1/requirements.txt"
