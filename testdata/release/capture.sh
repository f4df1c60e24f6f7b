#!/usr/bin/env bash
# Usage: capture.sh BOBBIN FOLDER
#
# Runs a release's binary on an embedded cluster, and copies into FOLDER the files
# that it stores and what it says about them. It needs curl and jq. The files name
# the user who runs it, so run it as one whose name may be published.
set -euo pipefail
program=$(realpath "$1")
out=$(realpath "$2")
work=/tmp/bobbin-release
mkdir "$work"
cluster=
trap '[ -z "$cluster" ] || stop_cluster; chmod -R u+w "$work"; rm -rf "$work"' EXIT
cd "$work"
cp "$program" bobbin
export HOME=$work XDG_CONFIG_HOME=$work/config PATH=$work:/usr/bin:/bin LANG=C.UTF-8 TZ=UTC
unset BOBBIN_CLUSTER BOBBIN_STAGING

start_cluster() {
	bobbin cluster --listen 127.0.0.1:0 --nodes 2 --node-vcores 16 --dir "$1" >/dev/null 2>>cluster.log &
	cluster=$!
	await bobbin nodes
}

stop_cluster() {
	kill "$cluster"
	wait "$cluster" || true
	cluster=
}

# await repeats a command until it succeeds, for up to half a minute.
await() {
	for _ in $(seq 300); do
		"$@" >/dev/null 2>&1 && return
		sleep 0.1
	done
	echo "gave up on: $*" >&2
	return 1
}

# holds succeeds if a jq condition is true of what a command of bobbin prints.
holds() { bobbin "${@:2}" --json | jq -e "$1"; }

start_cluster cluster

# Three applications end, one in each way. The first leaves results and a key.
printf '%s\n' one 'two words' 'drei ü' >words.txt
bobbin run -q --name words --tag nightly --tasks words.txt -n 1 --results results --once words -- \
	sh -c 'echo "out $BOBBIN_TASK_INPUT"; echo "err $BOBBIN_TASK" >&2' >/dev/null 2>&1
bobbin run -q --name broken -- sh -c 'echo "no such table" >&2; exit 3' 2>/dev/null || true
killed=$(bobbin submit --name unwanted -- sh -c 'echo waiting; exec sleep 600')
await sh -c "bobbin logs $killed main | grep waiting"
bobbin kill "$killed" --diagnostics "no longer needed"

# The fourth is captured while it runs.
printf '%s\n' alpha bad-1 'gamma delta' slow-1 slow-2 epsilon zeta >inputs.txt
echo 'colour = blue' >settings.txt
cat >app.yaml <<'SPEC'
name: mixed
tags: [release, sample]
max_attempts: 3
acls: {enable: true, view_users: [ada], view_groups: [staff], modify_users: [grace], modify_groups: [ops]}
master:
  resources: {memory: 256 MiB}
  env: {ROLE: master}
  log_level: warn
services:
  setup:
    resources: {memory: 32 MiB}
    command: [echo, set up]
  web:
    instances: 2
    priority: 2
    resources: {memory: 64 MiB}
    env: {PORT: "080"}
    files: {settings.txt: settings.txt}
    ready: {command: ["true"], interval: 100ms, timeout: 1m}
    max_restarts: 2
    restart_delay: 10ms
    locality_wait: 2s
    script: |
      if [ "$BOBBIN_INDEX" = 1 ] && ! bobbin kv get current failed-once >/dev/null 2>&1; then
        bobbin kv put current failed-once yes
        exit 7
      fi
      echo "web $BOBBIN_INDEX"
      bobbin kv get current finish --wait
  ring:
    instances: 2
    resources: {memory: 64 MiB, vcores: 2}
    depends: [setup]
    gang: true
    anti_affinity: true
    failure_window: 1h
    allocation_timeout: 10m
    command: [bobbin, kv, get, current, finish, --wait]
  crunch:
    instances: 2
    resources: {memory: 96 MiB}
    tasks: {file: inputs.txt, retries: 0}
    allow_failures: true
    script: |
      echo "task $BOBBIN_TASK: $BOBBIN_TASK_INPUT"
      case $BOBBIN_TASK_INPUT in
        bad*) echo "cannot crunch" >&2; exit 4 ;;
        slow*) bobbin kv get current finish --wait ;;
      esac
SPEC
app=$(bobbin submit app.yaml)
staged=cluster/staging/applications/$app
await sh -c "bobbin logs $app web | grep 'web 1'"
bobbin scale "$app" web 3 >/dev/null
await sh -c "bobbin logs $app web | grep 'web 2'"
await sh -c "bobbin logs $app crunch 2>&1 | grep -c slow | grep 2"
await holds '[.master.services[].ready] | add == 7' status "$app"

# The first request is made with a known idempotency key, so that a test can repeat it.
address=$(jq -r .address "$staged"/address-*.json)
mkdir -p "$out/running"
printf %s '{"resource":{"memoryMiB":32},"count":1,"command":["bobbin","kv","get","current","finish","--wait"]}' >"$out/running/request.json"
curl --silent --show-error --fail --noproxy '*' \
	--cacert <(jq -r .certificate "$staged/application.json") \
	--header @<(jq -r '"Authorization: Bearer " + .secret' "$staged/application.json") \
	--header 'Idempotency-Key: first-request' --data @"$out/running/request.json" \
	--connect-to "bobbin-master:443:$address" \
	https://bobbin-master/bobbin/v1/app/requests >"$out/running/reply.json"
# Each node has room for one container of the second request.
bobbin request "$app" --memory 5GiB --count 4 --priority 5 >/dev/null
await holds '[.[] | select(.name | startswith("request"))] | length == 3' containers "$app"
bobbin cancel "$app" --priority 5 --count 1 >/dev/null

bobbin kv put "$app" db host1:5432
printf '\x00\xff\n' | bobbin kv put "$app" bytes/raw
bobbin kv put "$app" empty ''
bobbin kv put "$app" removed soon
bobbin kv del "$app" removed

bobbin status "$app" --json >"$out/running/status.json"
bobbin containers "$app" --json >"$out/running/containers.json"
bobbin tasks "$app" --json >"$out/running/tasks.json"
bobbin kv ls "$app" --json >"$out/running/keys.json"
cp app.yaml "$out/running/"

# Nothing is changing now, so these copies are what a crash would leave.
mkdir -p "$out/cluster" "$out/registry"
cp -R cluster/applications.db cluster/logs "$out/cluster/"
cp -R "$staged" "$out/staging"
cp -R results cluster/staging/keys "$out/"
cp config/bobbin/clusters/*.json "$out/registry/"
chmod -R u+w,go+rX "$out"
find "$out/staging" -type f -size +1024k -delete
stop_cluster

# The release opens the copy of its own store, and its answers are what later ones must give.
cp -R "$out/cluster" reopened
start_cluster reopened
mkdir "$out/reopened"
bobbin ls --all --json >"$out/reopened/ls.json"
for id in $(jq -r '.[].id' "$out/reopened/ls.json"); do
	name=$(bobbin status "$id" --json | jq -r .name)
	bobbin containers "$id" --json >"$out/reopened/$name.containers.json"
	bobbin logs "$id" --json | jq -s . >"$out/reopened/$name.logs.json"
	case $name in
	words | mixed) bobbin tasks "$id" --json --output | jq . >"$out/reopened/$name.tasks.json" ;;
	esac
done
