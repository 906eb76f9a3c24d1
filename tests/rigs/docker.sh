#!/bin/sh
# Usage: docker.sh CACHE_DIR COMMAND...
# Runs the command with a Docker engine that has the images haft-test:python and haft-test:node. When no
# engine answers, it installs one, starts it on a private socket, and stops it afterwards.
set -eu
here="$(cd "$(dirname "$0")" && pwd)"
. "$here/packages.sh"
cache="$1"
shift
PATH="$PATH:/usr/sbin:/sbin"
image=haft-test:python

if ! command -v git >/dev/null || ! command -v openssl >/dev/null; then
    install_packages "git openssl" "git openssl" "git openssl" "git openssl"
fi

# Unpacked rather than installed, as its package starts a registry that listens on every address.
mkdir -p "$cache"
PATH="$cache/registry/usr/bin:$PATH"
if command -v apt-get >/dev/null && ! command -v docker-registry >/dev/null; then
    as_root apt-get update -qq
    (cd "$cache" && apt-get download -qq docker-registry && dpkg -x docker-registry_*.deb registry && rm docker-registry_*.deb)
fi

if docker info >/dev/null 2>&1; then
    DOCKER_HOST="${DOCKER_HOST:-$(docker context inspect --format '{{.Endpoints.docker.Host}}')}"
    export DOCKER_HOST
    docker image inspect "$image" >/dev/null 2>&1 || docker build --tag "$image" "$here/../../docs/examples/python"
    docker image inspect haft-test:node >/dev/null 2>&1 || echo "FROM node:22" | docker build --tag haft-test:node -
    exec "$@"
fi

if ! command -v apt-get >/dev/null; then
    echo "No Docker engine answers, and one can be installed here only with apt. Start Docker, and run this again." >&2
    exit 1
fi
command -v dockerd >/dev/null || install_packages "docker.io iptables" "" "" ""
command -v docker >/dev/null || install_packages "docker-cli docker-buildx" "" "" ""
command -v mmdebstrap >/dev/null || install_packages mmdebstrap "" "" ""

# The private engine has no network, so the image is made from the system's own packages.
rootfs="$cache/python-venv-git-node-rootfs.tar"
if [ ! -s "$rootfs" ]; then
    as_root mmdebstrap --quiet --variant=extract \
        --include=base-files,coreutils,dash,grep,git,nodejs,npm,python3,python3-pytest,python3-venv \
        "$(. /etc/os-release && echo "$VERSION_CODENAME")" >"$rootfs.part"
    # So that a container with the host's network can install packages as this machine does.
    tar --append --file "$rootfs.part" --dereference --directory / etc/ssl/certs/ca-certificates.crt
    mv "$rootfs.part" "$rootfs"
fi

dir="$(mktemp -d)"
export DOCKER_HOST="unix://$dir/docker.sock"
stop() {
    if [ -s "$dir/pid" ]; then as_root kill "$(cat "$dir/pid")"; fi
    wait
    as_root umount "$dir/exec/netns/default" 2>/dev/null || true
    as_root rm -rf "$dir"
}
trap stop EXIT
trap 'exit 130' INT TERM
echo '{}' >"$dir/daemon.json"
as_root dockerd --config-file "$dir/daemon.json" --host "$DOCKER_HOST" --group "$(id -gn)" --pidfile "$dir/pid" \
    --data-root "$dir/data" --exec-root "$dir/exec" \
    --bridge none --iptables=false --ip-forward=false --ip-masq=false >"$dir/log" 2>&1 &
tries=0
until docker info >/dev/null 2>&1; do
    if [ $((tries += 1)) -gt 120 ]; then
        cat "$dir/log" >&2
        exit 1
    fi
    sleep 0.5
done
docker import "$rootfs" "$image" >/dev/null
docker tag "$image" haft-test:node
"$@"
