#!/bin/sh
# Makes a virtual environment in $1 with AgentDojo, for the `injections` benchmark.
set -eu
requirement="agentdojo==0.1.35"

if [ "$(cat "$1/installed" 2>/dev/null)" = "$requirement" ] && "$1/bin/python" -c 'import agentdojo'; then exit; fi
python3 -m venv --clear "$1"
"$1/bin/python" -m pip install --quiet "$requirement"
echo "$requirement" >"$1/installed"
