# Every key, once.
name: café
queue: batch
user: alice
node_label: ssd
tags: [nightly, etl]
file_systems: ["hdfs://other:8020"]
max_attempts: 3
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
  crunch:
    resources: {memory: 256}
    depends: [server]
    tasks: {count: 1000, retries: 0}
    script: |
      echo "$BOBBIN_TASK"
      echo done
