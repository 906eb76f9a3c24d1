#!/bin/sh
# Usage: docker.sh CACHE_DIR podman.sh COMMAND...
# Runs the command with DOCKER_HOST at a Podman service that has a socket and storage of its own, and
# stops it afterwards. The image haft-test:python is copied from the engine that docker.sh provides.
set -eu
. "$(dirname "$0")/packages.sh"
PATH="$PATH:/usr/sbin:/sbin"
image=haft-test:python

if [ "$(uname)" != Linux ]; then
    echo "Podman's service runs only on Linux, so the container guards were not run on it." >&2
    exit 0
fi
if ! command -v podman >/dev/null || ! command -v runc >/dev/null; then
    install_packages "podman runc catatonit" "podman runc catatonit" "podman runc catatonit" ""
fi

dir="$(mktemp -d)"
# runc, as crun refuses a system that has both versions of cgroups.
cat >"$dir/containers.conf" <<CONF
[containers]
default_ulimits = []
netns = "none"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
tmp_dir = "$dir/tmp"
[network]
network_config_dir = "$dir/networks"
CONF
podman() {
    as_root env CONTAINERS_CONF="$dir/containers.conf" podman --root "$dir/data" --runroot "$dir/run" "$@"
}
stop() {
    # One at a time and newest first, as a relay can be removed only after the container that uses it.
    for container in $(podman ps --all --quiet --sort created | tac); do
        podman rm --force --time 0 "$container" >/dev/null || true
    done
    podman rm --all --force --time 0 >/dev/null || true
    if [ -s "$dir/pid" ]; then as_root kill "$(cat "$dir/pid")"; fi
    wait
    # A container that Podman was cleaning up by itself may have left its mounts.
    for point in $(cut -d ' ' -f 2 /proc/mounts | grep "^$dir/" | sort -r); do
        as_root umount --lazy "$point" 2>/dev/null || true
    done
    as_root rm -rf "$dir"
}
trap stop EXIT
trap 'exit 130' INT TERM

docker save "$image" | podman load --quiet >/dev/null
podman tag "$image" haft-test:node
export DOCKER_HOST="unix://$dir/podman.sock"
# shellcheck disable=SC2016
as_root env CONTAINERS_CONF="$dir/containers.conf" sh -c 'echo $$ >"$0/pid"; exec "$@"' "$dir" \
    podman --root "$dir/data" --runroot "$dir/run" system service --time 0 "$DOCKER_HOST" >"$dir/log" 2>&1 &
tries=0
until as_root chown "$(id -u)" "$dir/podman.sock" 2>/dev/null && docker version >/dev/null 2>&1; do
    if [ $((tries += 1)) -gt 120 ]; then
        cat "$dir/log" >&2
        exit 1
    fi
    sleep 0.5
done
"$@"
