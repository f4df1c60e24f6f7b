#!/usr/bin/env bash
# Runs Apache Hadoop's own daemons on loopback, from Maven Central's jars.
# README.md, beside this file, lists the commands, settings and variants.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
dir=${YARN_DIR:-${TMPDIR:-/tmp}/bobbin-yarn-$(id -u)}
conf=$dir/conf

# A running cluster keeps the settings it was started with.
if [[ ${1:-} != up && ${1:-} != jars && -f $dir/settings ]]; then
  source "$dir/settings"
fi
version=${HADOOP_VERSION:-3.5.0}
base=${YARN_PORT:-18000}
variants=${YARN_VARIANTS:-}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/bobbin-test
lib=$cache/hadoop-$version

needs_java8() { [[ $version == 2.* || $version == 3.[012].* ]]; }

known_variants=()
for part in site hdfs logs https secure daemons; do source "$here/$part.sh"; done

die() {
  echo "cluster.sh: $*" >&2
  exit 1
}

# has VARIANT
has() { [[ " ${variants//,/ } " == *" $1 "* ]]; }

fetch_jars() {
  [[ -d $lib ]] && return
  command -v mvn >/dev/null || die "Maven is needed to fetch Hadoop $version"
  echo "fetching Hadoop $version into $lib" >&2
  mkdir -p "$(dirname "$lib")"
  local partial
  partial=$(mktemp -d "$lib.XXXXXX")
  if ! mvn -B -q -f "$here/pom.xml" dependency:copy-dependencies -DincludeScope=runtime \
    -Dhadoop.version="$version" -DoutputDirectory="$partial" >&2; then
    rm -rf "$partial"
    die "could not fetch Hadoop $version"
  fi
  # Another run may have finished first.
  mv -T "$partial" "$lib" 2>/dev/null || rm -rf "$partial"
}

fetch_java8() {
  if ! needs_java8 || [[ -x $java_home/bin/java ]]; then return; fi
  command -v micromamba >/dev/null || die "Hadoop $version needs JDK 8: set JAVA8_HOME, or install micromamba to fetch one"
  echo "fetching JDK 8 into $java_home" >&2
  micromamba create -q -y -p "$java_home" -c conda-forge openjdk=8 >&2
}

check_variants() {
  local known=" ${known_variants[*]} " v
  for v in ${variants//,/ }; do
    [[ $known == *" $v "* ]] || die "unknown variant $v; choose from$known"
  done
  if has integrity || has privacy; then variants+=" secure"; fi
  if has large; then variants+=" nohdfs"; fi
  if has ha; then variants+=" recovery"; fi
  if has nonexclusive; then variants+=" labels"; fi
  if has distributed; then variants+=" opportunistic"; fi
}

up() {
  check_variants
  fetch_jars
  fetch_java8
  down
  mkdir -p "$dir"/{pids,logs} "$conf"/webapps/{hdfs,datanode,static}
  printf 'HADOOP_VERSION=%q\nYARN_PORT=%q\nYARN_VARIANTS=%q\n' "$version" "$base" "$variants" >"$dir/settings"
  trap 'stop_everything' EXIT
  write_site
  prepare_logs
  if has secure; then create_realm; fi
  if has https; then create_certificate; fi
  start_everything
  trap - EXIT
  print_env
}

# The settings file marks the folder as ours, so no other folder is ever removed.
down() {
  if [[ -f $dir/settings ]]; then
    stop_everything
    chmod -R u+w "$dir"
    rm -rf "$dir"
  elif [[ -n $(ls -A "$dir" 2>/dev/null) ]]; then
    die "$dir is not empty and holds no test cluster"
  fi
}

print_env() {
  printf 'export HADOOP_CONF_DIR=%q\n' "$conf"
  if has secure; then
    printf 'export KRB5_CONFIG=%q\nexport KRB5CCNAME=%q\n' "$conf/krb5.conf" "FILE:$dir/krb5/alice.cache"
  fi
}

case ${1:-} in
  up | down) "$1" ;;
  jars) fetch_jars && fetch_java8 && echo "$lib" ;;
  env | start | kill | activate | java)
    [[ -f $dir/settings ]] || die "no cluster in $dir; start one with: make yarn-up"
    case $1 in
      env) print_env ;;
      start) start_daemon "$2" && await_daemon "$2" ;;
      kill) kill_daemon "$2" ;;
      activate) activate "$2" ;;
      java) run_java "${@:2}" ;;
    esac
    ;;
  *) die "usage: cluster.sh up | down | env | jars | start DAEMON | kill DAEMON | activate DAEMON | java CLASS [ARG...]" ;;
esac
