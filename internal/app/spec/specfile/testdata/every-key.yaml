# Every key, once.
name: café
queue: batch
user: alice
node_label: ssd
tags: [nightly, etl]
file_systems: ["hdfs://other:8020"]
max_attempts: 3
attempt_window: 1h
deadline: 2h
skein: true
acls:
  enable: true
  view_users: ["*"]
  view_groups: [staff]
  modify_users: [bob]
  modify_groups: [ops]
master:
  resources: {memory: 1 GiB, vcores: 2}
  script: sleep 1
  files:
    conf: hdfs:///conf/site.xml
  env: {MODE: lead}
  log_level: DEBUG
  ports: 9000-9100
  security: {cert_file: "hdfs:///keys/skein.crt", key_bytes: PEM}
results: hdfs:///results/nightly
services:
  server:
    instances: 2
    priority: 0
    resources: {memory: 1.5g, vcores: 2, gpus: 1, fpgas: 2, named: {licence: 3}}
    command: [./serve, --port, 8080]
    env:
      PORT: 8080
      RATE: 1.50
    files:
      ./env: hdfs:///envs/py.tar.gz
      data:
        source: hdfs:///data/set.zip
        type: FILE
        visibility: PUBLIC
        size: 10
        timestamp: 1700000000000
    ready: {port: 8080, http: /health, interval: 1s, timeout: 2m}
    max_restarts: -1
    failure_window: 10m
    restart_delay: 3s
    allow_failures: true
    node_label: gpu
    nodes: [a, b]
    racks: [/r1]
    relax_locality: false
    locality_wait: 1s
    anti_affinity: true
    gang: true
    allocation_timeout: 1h30m
  ring:
    resources: {memory: 256}
    script: train
    restart: always
    ports: [peer, admin]
    live: {port: admin, http: /health, interval: 5s, failures: 2}
    stop: {delay: 2s, script: ./drain, signal: SIGUSR1, grace: 30s}
    update: {max_unavailable: 2, timeout: 1m, min_ready: 4s}
    logs: {max_size: 512 KiB, keep: 3}
    gang: {restart: all}
  crunch:
    resources: {memory: 256}
    depends: [server]
    tasks: {count: 1000, retries: 0, timeout: 10m, speculate: true}
    collect: ["part-*.csv", out]
    script: |
      echo "$BOBBIN_TASK"
      echo done
  serve:
    resources: {memory: 256}
    after: [crunch]
    tasks: {open: true, idle: 30s}
    command: [cat]
