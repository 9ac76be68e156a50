#!/usr/bin/env bash
# Caches Docker, containerd and runC. They are unpacked and not installed, which would start them as services of this machine.
set -euo pipefail
cache=${XDG_CACHE_HOME:-$HOME/.cache}/yreap
target=$cache/runtimes
[ -e "$target/complete" ] && exit

rm -rf "$target"
mkdir -p "$target"
cd "$target"
apt-get update -qq
apt-get download -qq docker.io containerd runc
# From Debian 13 on, the client is a package of its own.
if apt-cache show docker-cli > /dev/null 2>&1; then apt-get download -qq docker-cli; fi
for package in *.deb; do dpkg -x "$package" .; done
rm ./*.deb
chmod a+rx "$cache"
chmod -R a+rX .
touch complete
