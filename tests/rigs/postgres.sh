#!/bin/sh
# Usage: postgres.sh [SETTING=VALUE]...
# Starts a throw-away PostgreSQL on a private socket, and prints its URL. It stops when stdin ends.
# Each line of stdin is `crash`, `start` or SQL, and is answered with `done`. The user `guarded` needs a password.
# If PGBOUNCER names that program, the URL is that of a PgBouncer before it, which pools by transaction.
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
    [ -z "${pooler:-}" ] || kill -9 "$pooler" || true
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
port=""
if [ -n "${PGBOUNCER:-}" ]; then
    echo '"test" ""' >users
    # Taking the sessions in turn shows up whatever counts on keeping one.
    printf '%s\n' "[databases]" "postgres = host=$dir" "[pgbouncer]" "unix_socket_dir = $dir" "auth_type = trust" \
        "auth_file = users" "pool_mode = transaction" "server_round_robin = 1" "min_pool_size = 4" >pgbouncer.ini
    cp "$PGBOUNCER" pgbouncer
    $as ./pgbouncer pgbouncer.ini >pgbouncer.log 2>&1 </dev/null &
    pooler=$!
    until [ -S .s.PGSQL.6432 ]; do
        kill -0 "$pooler" || { cat pgbouncer.log >&2 && exit 1; }
        sleep 0.05
    done
    port="&port=6432"
fi
echo "postgres:///postgres?host=$dir&user=test$port"
while read -r order; do
    case "$order" in
    crash) $as "$bin/pg_ctl" --pgdata data --mode immediate stop ;;
    start) start ;;
    *) "$bin/psql" --host "$dir" --username test --dbname template1 --command "$order" ;;
    esac >/dev/null </dev/null
    echo done
done
