#!/bin/sh
# Installs PostgreSQL with no cluster of its own, MariaDB and faketime, and unpacks Prometheus and PgBouncer in $1.
# Their packages would start servers that listen to others.
set -eu
. "$(dirname "$0")/packages.sh"
root="$1/prometheus"

if ! ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1; then
    install_packages postgresql-common "" "" ""
    setting=/etc/postgresql-common/createcluster.d/haft-tests.conf
    as_root mkdir -p "$(dirname "$setting")"
    echo "create_main_cluster = false" | as_root tee "$setting" >/dev/null
    install_packages postgresql "" "" ""
    as_root rm "$setting"
fi
[ -e /usr/share/zoneinfo/Europe/Berlin ] || install_packages tzdata "" "" ""

if [ ! -x "$root/usr/bin/promtool" ]; then
    unpack_packages "$root" prometheus
    # Later releases have it in a package of its own.
    [ -x "$root/usr/bin/promtool" ] || unpack_packages "$root" promtool
fi

# The packages that end in -core have no service.
[ -x /usr/sbin/mariadbd ] || install_packages "mariadb-server-core mariadb-client-core" "" "" ""
[ -x /usr/bin/mariadb ] || install_packages mariadb-client-core "" "" ""

if [ ! -x "$1/pgbouncer/usr/sbin/pgbouncer" ]; then
    # shellcheck disable=SC2046
    install_packages "$(apt-cache depends pgbouncer | sed -n 's/^ *Depends: \(lib.*\)/\1/p')" "" "" ""
    unpack_packages "$1/pgbouncer" pgbouncer
fi

command -v faketime >/dev/null || install_packages faketime libfaketime libfaketime libfaketime
