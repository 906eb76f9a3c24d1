#!/bin/sh
# Usage: postgres.sh [SETTING=VALUE]...
# Starts a throw-away PostgreSQL on a private socket, and prints its URL. It stops when stdin ends.
# Each line of stdin is `crash`, `start` or SQL, and is answered with `done`. The user `guarded` needs a password.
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
printf '%s\n' "local all guarded scram-sha-256" "local all all trust" >data/pg_hba.conf
start() { $as "$bin/pg_ctl" --pgdata data --log log --wait start; }
start >/dev/null </dev/null
echo "postgres:///postgres?host=$dir&user=test"
while read -r order; do
    case "$order" in
    crash) $as "$bin/pg_ctl" --pgdata data --mode immediate stop ;;
    start) start ;;
    *) "$bin/psql" --host "$dir" --username test --dbname template1 --command "$order" ;;
    esac >/dev/null </dev/null
    echo done
done
