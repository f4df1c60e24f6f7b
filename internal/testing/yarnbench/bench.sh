#!/usr/bin/env bash
# Measures Bobbin beside DistributedShell and Skein, on a Hadoop cluster of its own.
# Usage: bench.sh BOBBIN [FLAG...], where the flags are those of main.go.
# It needs what testdata/yarn/cluster.sh needs, and Python 3 with venv.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cluster=$here/../../../testdata/yarn/cluster.sh
bobbin=$(realpath "$1")
shift
cache=${XDG_CACHE_HOME:-$HOME/.cache}/bobbin-test
work=$(mktemp -d)
export YARN_DIR=$work/cluster YARN_PORT=${YARN_PORT:-18900}
trap '"$cluster" down; rm -rf "$work"' EXIT

# Maven Central has no DistributedShell for 3.5.0, so it runs on the jars of 3.4.2.
shell_version=3.4.2
shell_lib=$(HADOOP_VERSION=$shell_version "$cluster" jars)
shell_jar=$cache/hadoop-yarn-applications-distributedshell-$shell_version.jar
if [[ ! -f $shell_jar ]]; then
  (cd "$work" && mvn -B -q dependency:copy -DoutputDirectory="$cache" \
    -Dartifact="org.apache.hadoop:hadoop-yarn-applications-distributedshell:$shell_version") >&2
fi

skein=$cache/skein-0.8.2
if [[ ! -x $skein/bin/skein ]]; then
  python3 -m venv "$skein"
  "$skein/bin/pip" install -q skein==0.8.2 'protobuf<3.21' >&2
fi

lib=$("$cluster" jars)
settings=$("$cluster" up)
eval "$settings"

# DistributedShell's client tells its master which jars to use.
cp -r "$HADOOP_CONF_DIR" "$work/shell-conf"
sed -i "s|$lib/|$shell_lib/|" "$work/shell-conf/yarn-site.xml"

# Skein asks the yarn command for its class path.
mkdir "$work/bin"
jars=("$lib"/*.jar)
printf '#!/usr/bin/env bash\necho %q\n' "$(IFS=: && echo "$HADOOP_CONF_DIR:${jars[*]}")" >"$work/bin/yarn"
chmod +x "$work/bin/yarn"

cd "$here"
PATH=$work/bin:$PATH SKEIN_CONFIG=$work/skein go run . -bobbin "$bobbin" -cluster-dir "$YARN_DIR" \
  -shell-jar "$shell_jar" -shell-classpath "$work/shell-conf:$shell_lib/*" -python "$skein/bin/python" "$@"
