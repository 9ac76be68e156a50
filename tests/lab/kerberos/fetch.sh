#!/usr/bin/env bash
# Caches MIT's KDC and its tools. They are unpacked and not installed, which would start them as services of this machine.
set -euo pipefail
cache=${XDG_CACHE_HOME:-$HOME/.cache}/yreap
target=$cache/kerberos
[ -e "$target/complete" ] && exit

rm -rf "$target"
mkdir -p "$target"
cd "$target"
apt-get update -qq
# The names of the libraries differ between releases, and the KDC needs the very versions that it was built with.
apt-cache depends --recurse --important krb5-admin-server libverto-libev1 |
  grep -E '^(krb5-(kdc|admin-server)$|lib(krb5|k5crypto|kadm5srv|kdb5|gssrpc|gssapi-krb5|verto1|verto-libev1|ev4|ss2))' |
  xargs apt-get download -qq
for package in *.deb; do dpkg -x "$package" .; done
rm ./*.deb
ln -s "$(dirname usr/lib/*/libkdb5.so.*.*)" libraries
chmod a+rx "$cache"
chmod -R a+rX .
touch complete
