#!/usr/bin/env bash
# Usage: with-java.sh COMMAND [ARG...]
# Runs a command beside a Hadoop cluster of its own, with all that Skein's Java driver needs.
#
# Skein's master listens on every interface, and no setting changes that. So the cluster and the command run in
# a network namespace that has only loopback, which nothing outside can reach. The command can download nothing.
# It needs what testdata/yarn/cluster.sh needs, and unshare and ip.
set -euo pipefail

cluster=$(dirname "${BASH_SOURCE[0]}")/../../../testdata/yarn/cluster.sh
lib=$("$cluster" jars)

if [[ $1 != --inside ]]; then
  as_root=()
  [[ $(id -u) == 0 ]] || as_root=(--map-root-user)
  exec unshare --net "${as_root[@]}" "${BASH_SOURCE[0]}" --inside "$@"
fi
shift
PATH=$PATH:/usr/sbin ip link set lo up

work=$(mktemp -d)
export YARN_DIR=$work/cluster SKEIN_CONFIG=$work/skein
trap '"$cluster" down; rm -rf "$work"' EXIT
settings=$("$cluster" up)
eval "$settings"

# Skein asks the yarn command for its class path.
mkdir "$work/bin"
jars=("$lib"/*.jar)
printf '#!/usr/bin/env bash\necho %q\n' "$(IFS=: && echo "$HADOOP_CONF_DIR:${jars[*]}")" >"$work/bin/yarn"
chmod +x "$work/bin/yarn"

PATH=$work/bin:$PATH "$@"
