# Sourced by the fetch scripts. Packages are unpacked and not installed, which would start them as services of this machine.

# Usage: unpack_debs FOLDER LIST [FINISH]
# Fills that folder of the cache, once, with the packages that the function LIST prints. FINISH runs in it afterwards.
unpack_debs() {
  local cache=${XDG_CACHE_HOME:-$HOME/.cache}/yreap
  local target=$cache/$1
  [ -e "$target/complete" ] && return

  rm -rf "$target"
  mkdir -p "$target"
  cd "$target"
  apt-get update -qq
  "$2" | xargs apt-get download -qq
  for package in *.deb; do dpkg -x "$package" .; done
  rm ./*.deb
  "${3:-true}"
  chmod a+rx "$cache"
  chmod -R a+rX .
  touch complete
}
