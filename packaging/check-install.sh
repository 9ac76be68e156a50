#!/usr/bin/env bash
# Checks that `cargo install --locked` works from a git URL and from the packaged crate, and that the installed
# binary runs with its source gone. It installs what is committed.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}/install-check

git clone --quiet . "$scratch/source"
cargo install --quiet --locked --debug --git "file://$scratch/source" --root "$scratch/from-git"
cargo package --quiet --locked --no-verify -p yreap --manifest-path "$scratch/source/Cargo.toml"
tar -xf "$CARGO_TARGET_DIR"/package/yreap-*.crate -C "$scratch/source" --one-top-level=crate --strip-components=1
mv "$scratch/source/crate" "$scratch/crate"
cargo install --quiet --locked --debug --path "$scratch/crate" --root "$scratch/from-crate"
rm -rf "$scratch/source" "$scratch/crate"

for root in from-git from-crate; do
  (cd / && "$scratch/$root/bin/yreap" --report) | grep '^{"schema_version":1,' >/dev/null
  echo "installed $root"
done
