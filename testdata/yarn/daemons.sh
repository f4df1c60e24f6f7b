# Starts, awaits and stops the daemons: kdc, rm1, rm2, nm1, nm2 and those of hdfs.sh. Sourced by cluster.sh.

hadoop=org.apache.hadoop
java_options=(-Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Djava.net.preferIPv4Stack=true)
if needs_java8; then
  java_home=${JAVA8_HOME:-$cache/jdk8}
else
  java_home=${JAVA_HOME:-$(dirname "$(dirname "$(readlink -f "$(command -v java)")")")}
  java_options+=(--add-opens java.base/java.lang=ALL-UNNAMED "-Djdk.net.hosts.file=$conf/hosts")
fi
java_command=(
  env "JAVA_HOME=$java_home" "HADOOP_HOME=$dir" "HADOOP_CONF_DIR=$conf" "KRB5CCNAME=FILE:$dir/krb5/hadoop.cache"
  "$java_home/bin/java" "${java_options[@]}"
  "-Djava.security.krb5.conf=$conf/krb5.conf" "-Djava.io.tmpdir=$dir" -cp "$conf:$dir/classes:$lib/*"
)

run_java() { "${java_command[@]}" "$@"; }

# tool CLASS ARG... runs one of Hadoop's commands, and shows its output only if it fails.
tool() {
  run_java "$hadoop.$1" "${@:2}" >"$dir/logs/tool.log" 2>&1 || {
    tail -n 20 "$dir/logs/tool.log" >&2
    die "failed: $*"
  }
}

# spawn DAEMON COMMAND...
spawn() {
  ! alive "$1" || die "$1 is already running"
  (
    cd "$dir"
    setsid "${@:2}" >>"$dir/logs/$1.log" 2>&1 </dev/null &
    echo $! >"$dir/pids/$1"
  )
}

# ours PID guards against a process id that has been used again: all that we start works under $dir.
ours() { [[ $(readlink "/proc/$1/cwd" 2>/dev/null)/ == "$(readlink -f "$dir")"/* ]]; }

alive() { [[ -f $dir/pids/$1 ]] && ours "$(<"$dir/pids/$1")"; }

start_daemon() {
  local n=${1: -1} options=() runner=() tuning=() host
  case $1 in
    kdc) spawn kdc "${realm_env[@]}" krb5kdc -n ;;
    rm[12])
      if has ha; then options=(-D "yarn.resourcemanager.ha.id=$1"); fi
      if has large; then tuning=(-Xmx2g -XX:TieredStopAtLevel=4); fi
      spawn "$1" "${java_command[@]}" "${tuning[@]}" "-Djdk.net.hosts.file=$conf/rm-hosts" -Dsun.net.inetaddr{,.negative}.ttl=0 \
        $hadoop.yarn.server.resourcemanager.ResourceManager "${options[@]}"
      ;;
    nm[12])
      host=$(node_host "$n")
      mapfile -t options < <(under -Dyarn.nodemanager "hostname=$host" "bind-host=127.0.0.$n" \
        "address=$host:$(port $((50 + n)))" "localizer.address=$host:$(port $((60 + n)))" \
        "webapp.address=$host:$(port $((70 + n)))" "webapp.https.address=$host:$(port $((70 + n)))" \
        "local-dirs=$dir/$1/local" "log-dirs=$dir/$1/logs" "amrmproxy.address=127.0.0.$n:$(port 80)")
      # Only the nodes are told, as on a site whose clients have files of their own.
      if has amrmproxy; then options+=(-Dyarn.nodemanager.amrmproxy.enabled=true); fi
      # After an RM's restart, a node of Hadoop 2 starts its heartbeat thread just before it clears the flag
      # that stops that thread. On one processor, and with no preemption by a new thread, it gets there first.
      if [[ $version == 2.* ]] && has recovery; then
        runner=(chrt --batch 0 taskset --cpu-list "$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)")
      fi
      spawn "$1" "${runner[@]}" "${java_command[@]}" "-Dnode.host=$host" $hadoop.yarn.server.nodemanager.NodeManager "${options[@]}"
      ;;
    *) start_hdfs_daemon "$1" ;;
  esac
}

listening() { (exec 3<>"/dev/tcp/$1/$(port "$2")") 2>/dev/null; }

# web OFFSET PATH [CURL OPTION...]
web() {
  local options=("${@:3}")
  if has secure; then options+=(--negotiate -u :); fi
  if has https; then options+=(--cacert "$conf/ca.pem"); fi
  KRB5_CONFIG=$conf/krb5.conf KRB5CCNAME=FILE:$dir/krb5/hadoop.cache \
    curl -sf --noproxy '*' --max-time 10 -H 'Accept: application/json' "${options[@]}" "$(web_scheme)://localhost:$(port "$1")$2"
}

# either_rm PATH. A standby answers with a redirect, which is not followed.
either_rm() {
  web 38 "$1" || true
  if has ha; then web 48 "$1" || true; fi
}

ready() {
  local n=${1: -1}
  case $1 in
    kdc) listening 127.0.0.1 88 ;;
    rm[12])
      listening 127.0.0.1 $((23 + 10 * n)) && web $((28 + 10 * n)) /ws/v1/cluster/info >/dev/null || return
      # An RM that is alone opens its other ports a little later, and the clients' last.
      has ha || listening 127.0.0.1 32
      ;;
    nm[12]) [[ $(either_rm '/ws/v1/cluster/nodes?states=RUNNING') == *":$(port $((50 + n)))\""* ]] && listening "127.0.0.$n" $((70 + n)) ;;
    *) hdfs_daemon_ready "$1" ;;
  esac
}

await_daemon() {
  local deadline=$((SECONDS + ${YARN_TIMEOUT:-300}))
  until ready "$1"; do
    if ! alive "$1" || ((SECONDS > deadline)); then
      tail -n 30 "$dir/logs/$1.log" >&2
      die "$1 did not start; its log is $dir/logs/$1.log"
    fi
    sleep 0.5
  done
}

# activate DAEMON makes one of an HA pair active, and the other, if it runs, standby.
activate() {
  local other=${1%?}$((3 - ${1: -1})) admin=yarn.client.cli.RMAdminCLI
  if [[ $1 == nn* ]]; then admin=hdfs.tools.DFSHAAdmin; fi
  if [[ -f $dir/active-${1%?} ]] && alive "$other"; then tool $admin -transitionToStandby "$other"; fi
  tool $admin -transitionToActive --forceactive "$1"
  touch "$dir/active-${1%?}"
}

start_everything() {
  if has secure; then start_realm; fi
  start_daemon rm1
  if has large; then await_daemon rm1 && return; fi
  if has ha; then start_daemon rm2; fi
  start_daemon nm1
  start_daemon nm2
  if ! has nohdfs; then start_hdfs; fi
  await_daemon rm1
  if has ha; then await_daemon rm2 && activate rm1; fi
  await_daemon nm1
  await_daemon nm2
  if has labels; then
    tool yarn.client.cli.RMAdminCLI -addToClusterNodeLabels "fast(exclusive=$(has nonexclusive && echo false || echo true))"
    tool yarn.client.cli.RMAdminCLI -replaceLabelsOnNode "$(node_host 2)=fast"
  fi
  if has secure && ! has nohdfs; then create_homes; fi
}

# kill_daemon DAEMON is a crash: no clean-up runs, and a node's containers live on.
kill_daemon() {
  alive "$1" || return 0
  kill -KILL "$(<"$dir/pids/$1")"
  while alive "$1"; do sleep 0.05; done
}

stop_everything() {
  local file pid
  for file in "$dir"/pids/*; do kill_daemon "${file##*/}"; done
  # Each container leads a process group, whose id its node wrote down.
  for file in "$dir"/nm?/local/nmPrivate/*/*/*.pid; do
    [[ -f $file ]] || continue
    pid=$(<"$file")
    if ours "$pid"; then kill -KILL -- "-$pid" 2>/dev/null || true; fi
  done
}
