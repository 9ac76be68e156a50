#!/usr/bin/env bash
# Builds the release binary, the .deb and the .rpm into target/packages.
# Needs cargo-zigbuild and ziglang (PyPI), and cargo-deb and cargo-generate-rpm (crates.io).
set -euo pipefail
cd "$(dirname "$0")/.."
target=x86_64-unknown-linux-gnu
out=target/packages
# The package manifests name files under ./target.
export CARGO_TARGET_DIR=$PWD/target

rm -rf "$out" target/assets
mkdir -p "$out"
# Linked dynamically against CentOS 7's glibc. A static binary could not look up users in LDAP.
cargo zigbuild --locked --release --bin yreap --target "$target.2.17"
cp "target/$target/release/yreap" "$out/"
cargo run --locked --quiet --example assets target/assets
gzip -9n target/assets/*.1

cargo deb --locked --no-build --no-strip --target "$target" --output "$out/"
# CentOS 7's rpm cannot read the default zstd.
cargo generate-rpm --payload-compress gzip --output "$out/"
ls -l "$out"
