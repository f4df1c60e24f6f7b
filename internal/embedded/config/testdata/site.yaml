# This says the same as fair-scheduler.xml.
pools:
  "*": &leaf {max: {memory: 8 GiB}, max_applications: 50, master_share: 0.25, memory_only: true}
  root: {max: 100%, max_applications: 50}
  eng:
    weight: 3
    min: {memory: 4 GiB, vcores: 2}
    max: {memory: 75%, vcores: 50%, named: {"*": 0%}}
    max_applications: 10
    memory_only: true
    preemption: {below_min: 5s}
  eng.*: *leaf
  eng.batch: {<<: *leaf, order: fifo, max_container: {memory: 2 GiB, vcores: 2}, master_share: any}
  eng.café:
    <<: *leaf
    weight: 0
    min: {memory: 1 GiB, gpus: 1}
    preemption: {below_share: 10s, threshold: 0.8, exempt: true}
  users: {max: {memory: 8 GiB}, max_applications: 50, memory_only: true}
  users.*: {<<: *leaf, max: {memory: 2 GiB, vcores: 2, named: {"*": 0%}}}
preemption: {below_min: 1m, below_share: 2m, threshold: 0.6}
