#!/bin/sh
# Usage: postgres.sh [SETTING=VALUE]...
# Starts a throw-away PostgreSQL on a private socket, and prints its URL. It stops when stdin ends.
set -eu
for bin in /usr/lib/postgresql/*/bin; do :; done
dir="$(mktemp -d)"
cd "$dir"
as=""
# It won't run as root.
if [ "$(id -u)" = 0 ]; then
    chown nobody "$dir"
    as="setpriv --reuid=nobody --regid=$(id -g nobody) --clear-groups"
fi
stop() {
    $as "$bin/pg_ctl" --pgdata data --mode immediate stop >/dev/null 2>&1 || true
    rm -rf "$dir"
}
trap stop EXIT
$as "$bin/initdb" --pgdata data --username test --auth trust --encoding UTF8 --locale C --no-sync >/dev/null
# Autovacuum would count as a write at a moment of its own choosing.
printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$dir'" fsync=off autovacuum=off "timezone = 'Pacific/Auckland'" "$@" >>data/postgresql.conf
$as "$bin/pg_ctl" --pgdata data --log log --wait start >/dev/null </dev/null
echo "postgres:///postgres?host=$dir&user=test"
cat >/dev/null
