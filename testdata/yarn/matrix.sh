#!/usr/bin/env bash
# Runs the conformance suite, the commands' scripts and the pages' tests on each release of Hadoop that
# is named, and prints a verdict for each last.
set -uo pipefail
cd "$(dirname "$0")/../.."

export YARN_DIR=${YARN_DIR:-${TMPDIR:-/tmp}/bobbin-yarn-matrix-$(id -u)} YARN_PORT=${YARN_PORT:-18100}
trap 'testdata/yarn/cluster.sh down' EXIT

verdicts=() status=0
for HADOOP_VERSION in "$@"; do
  export HADOOP_VERSION
  echo "=== Hadoop $HADOOP_VERSION"
  if testdata/yarn/cluster.sh up >/dev/null &&
    go test -tags yarn -count 1 -p 1 -timeout 40m -run YARN ./internal/testing/conformance ./internal/cli ./internal/logs ./internal/testing/pages; then
    verdicts+=("Hadoop $HADOOP_VERSION: passed")
  else
    verdicts+=("Hadoop $HADOOP_VERSION: FAILED") status=1
  fi
done
printf '%s\n' "${verdicts[@]}"
exit $status
