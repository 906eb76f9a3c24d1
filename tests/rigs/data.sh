#!/bin/sh
# Installs PostgreSQL with no cluster of its own, and unpacks Prometheus in $1/prometheus.
# Its package would start a Prometheus that listens on every address.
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
