# What the tests need. Debian's packages are installed where apt is at hand; elsewhere, what is missing is named.
# The tests make their own namespaces, accounts and cgroups, and for that they need root.

missing() {
  echo "$0: needs $*" >&2
  exit 1
}

if [ "$(id -u)" != 0 ]; then
  command -v sudo >/dev/null || missing "root, or sudo"
  # sudo drops what says how to reach the registries, and the tests' own settings. By name, so that ps shows no proxy's login.
  kept=$(compgen -e | grep -iE '_proxy$|^(SSL_CERT|PIP|CHAOS)_|_CA_BUNDLE$|^(JAVA_HOME|HADOOP_VERSION|RUSTUP_TOOLCHAIN)$' | paste -sd,) || true
  exec sudo ${kept:+"--preserve-env=$kept"} -H env "PATH=$PATH:$HOME/.cargo/bin" "RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup}" \
    CARGO_TARGET_DIR=/root/.cache/yreap/target "$script" "$@"
fi

cache=${XDG_CACHE_HOME:-$HOME/.cache}/yreap
PATH=$cache/venv/bin:$PATH:$HOME/.cargo/bin:$cache/tools/bin:/usr/sbin:/sbin

# Root's files in the checkout would break its owner's next build.
give_back() {
  [ -z "${SUDO_UID:-}" ] || chown -hR --from=0 --reference=. .
}
trap give_back EXIT

# Each argument is PROGRAM:PACKAGE.
need() {
  local pair packages=()
  for pair in "$@"; do
    compgen -G "${pair%:*}" >/dev/null || command -v "${pair%:*}" >/dev/null || packages+=("${pair#*:}")
  done
  [ ${#packages[@]} = 0 ] && return
  command -v apt-get >/dev/null || missing "${packages[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
}

need_rust() {
  need cc:gcc
  cargo clippy --version >/dev/null 2>&1 && cargo fmt --version >/dev/null 2>&1 && return
  if command -v rustup >/dev/null; then
    rustup component add clippy rustfmt
  elif command -v micromamba >/dev/null; then
    [ -x "$cache/rust/bin/cargo" ] || micromamba create -q -y -p "$cache/rust" -c conda-forge rust
    PATH=$cache/rust/bin:$PATH
  else
    missing "Rust with clippy and rustfmt: install it with rustup"
  fi
}

need_common() {
  need_rust
  need unshare:util-linux setpriv:util-linux script:bsdutils mount:mount mvn:maven perl:perl visudo:sudo systemctl:systemd
  need '/usr/lib*/*/libgssapi_krb5.so.2:libgssapi-krb5-2' /usr/share/zoneinfo/Asia:tzdata
  [ -n "${JAVA_HOME:-}" ] || need '/usr/lib/jvm/java-17-openjdk-*/bin/javac:openjdk-17-jdk-headless'
  tests/lab/kerberos/fetch.sh
}

need_slow() {
  command -v micromamba >/dev/null || missing "micromamba, for JDK 8, glibc 2.17 and Rust for Arm from conda-forge"
  need rpm:rpm systemd-analyze:systemd man:man-db curl:curl ssh:openssh-client git:git /usr/lib/python3/dist-packages/apt:python3-apt \
    '/usr/lib/python3*/ensurepip:python3-venv' qemu-aarch64:qemu-user c++:g++

  # Unpacked and not installed, because installing them would start them as services of this machine.
  if [ ! -x "$cache/debs/usr/sbin/sshd" ]; then
    need '/usr/lib/*/libwrap.so.0:libwrap0'
    mkdir -p "$cache/debs"
    apt-get update -qq
    (
      cd "$cache/debs"
      apt-get download prometheus prometheus-node-exporter openssh-server
      apt-get download promtool 2>/dev/null || echo "promtool is part of the prometheus package here"
      for package in *.deb; do dpkg -x "$package" .; done
    )
  fi
  [ -d "$cache/sysroot/aarch64-conda-linux-gnu" ] ||
    micromamba create -q -y -p "$cache/sysroot" -c conda-forge sysroot_linux-64=2.17 sysroot_linux-aarch64=2.17
  # A compiler of its own, because a library for another target works only with the very compiler that built it.
  [ -x "$cache/rust-cross/bin/cargo" ] ||
    micromamba create -q -y -p "$cache/rust-cross" -c conda-forge rust=1.94.0 rust-std-aarch64-unknown-linux-gnu=1.94.0
  [ -x "$cache/venv/bin/pip" ] || /usr/bin/python3 -m venv "$cache/venv"
  "$cache/venv/bin/pip" install -q pyspark==3.5.7 ansible-core cargo-zigbuild ziglang
  cargo install -q --locked --root "$cache/tools" cargo-deb cargo-generate-rpm cargo-fuzz
}
