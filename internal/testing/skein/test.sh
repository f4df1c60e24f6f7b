#!/usr/bin/env bash
# Usage: test.sh BOBBIN {embedded | yarn | java} [PYTEST ARG...]
# Runs this folder's tests against Bobbin on an embedded cluster of their own, against Bobbin on the cluster of
# "make yarn-up", or against Skein's own Java driver and master.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
bobbin=$(realpath "$1")
against=$2
shift 2
python=$("$here/python.sh")
pytest=("$python/bin/pytest" "--against=$against" "--bobbin=$bobbin" "$@")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$here"

# The tests must neither find the user's own cluster and driver, nor be found by the user's commands.
export XDG_CONFIG_HOME=$work/config SKEIN_CONFIG=$work/skein
unset BOBBIN_STAGING

case $against in
  embedded)
    echo 'pools: {default: {weight: 9}, batch: {weight: 1}}' >"$work/pools.yaml"
    exec {output}< <(exec "$bobbin" cluster --listen 127.0.0.1:0 --nodes 2 --dir "$work/cluster" --config "$work/pools.yaml" --log-level warn)
    cluster=$!
    trap 'kill "$cluster"; wait "$cluster"; rm -rf "$work"' EXIT
    read -r -u "$output" url
    BOBBIN_CLUSTER=$url "$bobbin" skein exec -- "${pytest[@]}"
    ;;
  yarn)
    settings=$(../../../testdata/yarn/cluster.sh env)
    eval "$settings"
    BOBBIN_CLUSTER=yarn "$bobbin" skein exec -- "${pytest[@]}"
    ;;
  java)
    # Skein reads logs only once they are aggregated, and only in the folders that older releases of Hadoop use.
    # Those also check virtual memory, of which Skein's master takes four times its grant.
    export HADOOP_VERSION=${HADOOP_VERSION:-2.10.2} YARN_VARIANTS=aggregation YARN_SETTINGS=yarn.nodemanager.vmem-check-enabled=false
    ./with-java.sh "${pytest[@]}"
    ;;
  *)
    echo "usage: test.sh BOBBIN {embedded | yarn | java} [PYTEST ARG...]" >&2
    exit 2
    ;;
esac
