#!/bin/sh
# Installs Dovecot 2.3's core, and puts its IMAP and POP3 programs and a Chinese font in $1/mail.
# Those are unpacked rather than installed, or the system's Dovecot would listen on every address.
set -eu
. "$(dirname "$0")/packages.sh"
root="$1/mail"
if ! command -v apt-get >/dev/null; then
    echo "The mail tests get Dovecot with apt, which isn't here. Run them on Debian 12 or Ubuntu 24.04." >&2
    exit 1
fi
if [ ! -x /usr/sbin/dovecot ] || ! command -v openssl >/dev/null; then
    install_packages "dovecot-core openssl" "" "" ""
fi
version="$(dpkg-query --show --showformat '${Version}' dovecot-core)"
if [ "$(cat "$root/version" 2>/dev/null)" = "$version" ]; then exit; fi

as_root apt-get update -qq
rm -rf "$root"
mkdir -p "$root"
cd "$root"
apt-get download -qq "dovecot-imapd=$version" "dovecot-pop3d=$version" fonts-droid-fallback
for package in ./*.deb; do dpkg -x "$package" . && rm "$package"; done
echo "$version" >version
