#!/usr/bin/env bash
# Usage: fetch.sh VERSION
# Caches that Hadoop's jars from Maven Central, picks a JDK that can run it, and compiles the test applications.
set -euo pipefail
version=$1
here=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/yreap
target=$cache/hadoop-$version
mkdir -p "$target"

case $version in
  2.*)
    [ -x "$cache/jdk8/bin/javac" ] || micromamba create -q -y -p "$cache/jdk8" -c conda-forge openjdk=8
    jdk=$cache/jdk8
    # Relative, because the tests see the cache at another path.
    ln -sfn ../jdk8 "$target/jdk"
    ;;
  *)
    jdk=$(echo /usr/lib/jvm/java-17-openjdk-* | cut -d' ' -f1)
    [ -x "$jdk/bin/javac" ] || jdk=${JAVA_HOME:?Hadoop $version needs JDK 17: install it, or set JAVA_HOME}
    ln -sfn "$jdk" "$target/jdk"
    ;;
esac

if ! cmp -s "$here/pom.xml" "$target/pom.xml"; then
  rm -rf "$target/lib"
  mvn -q -B -f "$here/pom.xml" -Dhadoop.version="$version" -P "hadoop-${version%%.*}" \
    org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
    -DincludeScope=runtime -DoutputDirectory="$target/lib"
  cp "$here/pom.xml" "$target/"
fi
mkdir -p "$target/classes"
"$jdk/bin/javac" -proc:none -nowarn -cp "$target/lib/*" -d "$target/classes" "$here"/lab/*.java
chmod a+rx "$cache"
chmod -R a+rX "$target"
