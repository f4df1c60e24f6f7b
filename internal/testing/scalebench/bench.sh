#!/usr/bin/env bash
# Measures Bobbin beside Hadoop's Java client, on a resource manager of its own with simulated nodes.
# Usage: bench.sh [FLAG...], where the flags are those of main.go.
# It needs what testdata/yarn/cluster.sh needs.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")"
cluster=$(realpath ../../../testdata/yarn/cluster.sh)
work=$(mktemp -d)
export YARN_DIR=$work/cluster YARN_PORT=${YARN_PORT:-18800} YARN_VARIANTS=large
trap '"$cluster" down; rm -rf "$work"' EXIT

lib=$("$cluster" jars)
javac -proc:none -cp "$lib/*" -d "$work/classes" ScaleMaster.java
CGO_ENABLED=0 go build -o "$work/" . ./master
settings=$("$cluster" up)
eval "$settings"

"$work/scalebench" -master "$work/master" -java-classpath "$HADOOP_CONF_DIR:$work/classes:$lib/*" \
  -cluster-script "$cluster" -cluster-dir "$YARN_DIR" "$@"
