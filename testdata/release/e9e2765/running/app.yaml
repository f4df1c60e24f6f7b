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
