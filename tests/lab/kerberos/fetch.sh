#!/usr/bin/env bash
# Caches MIT's KDC and its tools.
set -euo pipefail
. "$(dirname "$0")/../unpack-debs.sh"

# The names of the libraries differ between releases, and the KDC needs the very versions that it was built with.
packages() {
  apt-cache depends --recurse --important krb5-admin-server libverto-libev1 |
    grep -E '^(krb5-(kdc|admin-server)$|lib(krb5|k5crypto|kadm5srv|kdb5|gssrpc|gssapi-krb5|verto1|verto-libev1|ev4|ss2))'
}

link_libraries() {
  ln -s "$(dirname usr/lib/*/libkdb5.so.*.*)" libraries
}

unpack_debs kerberos packages link_libraries
