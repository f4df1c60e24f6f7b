#!/usr/bin/env bash
# Measures Bobbin beside DistributedShell and Skein, on a Hadoop cluster of its own.
# Usage: bench.sh BOBBIN [FLAG...], where the flags are those of main.go.
# It needs what ../skein/with-java.sh needs, and Python 3 with venv.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cluster=$here/../../../testdata/yarn/cluster.sh
cache=${XDG_CACHE_HOME:-$HOME/.cache}/bobbin-test

# Maven Central has no DistributedShell for 3.5.0, so it runs on the jars of 3.4.2.
shell_version=3.4.2
shell_lib=$(HADOOP_VERSION=$shell_version "$cluster" jars)
shell_jar=$cache/hadoop-yarn-applications-distributedshell-$shell_version.jar

# with-java.sh runs this script again beside the cluster, where nothing can be downloaded.
if [[ $1 == --beside-cluster ]]; then
  work=$2
  # DistributedShell's client tells its master which jars to use.
  cp -r "$HADOOP_CONF_DIR" "$work/shell-conf"
  sed -i "s|$("$cluster" jars)/|$shell_lib/|" "$work/shell-conf/yarn-site.xml"
  exec "$work/yarnbench" -shell-jar "$shell_jar" -shell-classpath "$work/shell-conf:$shell_lib/*" "${@:3}"
fi

bobbin=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
if [[ ! -f $shell_jar ]]; then
  (cd "$work" && mvn -B -q dependency:copy -DoutputDirectory="$cache" \
    -Dartifact="org.apache.hadoop:hadoop-yarn-applications-distributedshell:$shell_version") >&2
fi
skein=$("$here/../skein/python.sh")
go build -C "$here" -o "$work/yarnbench"
"$here/../skein/with-java.sh" "$here/bench.sh" --beside-cluster "$work" -bobbin "$bobbin" -python "$skein/bin/python" "${@:2}"
