#!/bin/sh
# Starts a throw-away MariaDB on a private socket, and prints its URL. It stops when stdin ends.
set -eu
dir="$(mktemp -d)"
cd "$dir"
stop() {
    [ -z "${server:-}" ] || { kill -9 "$server" && wait "$server"; } 2>/dev/null || true
    rm -rf "$dir"
}
trap stop EXIT
mariadb-install-db --no-defaults --user="$(id -un)" --datadir="$dir/data" --skip-name-resolve --innodb-log-file-size=8M \
    --innodb-flush-log-at-trx-commit=0 --tmpdir="$dir" >log 2>&1 </dev/null || { cat log >&2 && exit 1; }
# It checks no passwords, as only its owner can reach the socket.
/usr/sbin/mariadbd --no-defaults --user="$(id -un)" --datadir="$dir/data" --socket="$dir/socket" --skip-networking \
    --skip-grant-tables --default-time-zone=+13:00 --character-set-server=utf8mb4 --innodb-log-file-size=8M \
    --innodb-flush-log-at-trx-commit=0 --tmpdir="$dir" >log 2>&1 </dev/null &
server=$!
until mariadb --no-defaults --socket="$dir/socket" --execute 'SELECT 1' >/dev/null 2>&1 </dev/null; do
    kill -0 "$server" || { cat log >&2 && exit 1; }
    sleep 0.05
done
echo "mysql://test@localhost/test?socket=$dir/socket"
cat >/dev/null
