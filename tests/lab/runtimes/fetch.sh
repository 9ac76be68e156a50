#!/usr/bin/env bash
# Caches Docker, containerd and runC.
set -euo pipefail
. "$(dirname "$0")/../unpack-debs.sh"

packages() {
  echo docker.io containerd runc
  # From Debian 13 on, the client is a package of its own.
  if apt-cache show docker-cli > /dev/null 2>&1; then echo docker-cli; fi
}

unpack_debs runtimes packages
