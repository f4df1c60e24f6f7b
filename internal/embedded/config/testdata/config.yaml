pools:
  batch: &batch
    weight: 1
    order: fifo
    max: {memory: 12 GiB, vcores: 6}
  nightly:
    <<: *batch
    weight: 0.5
  web:
    weight: 3
    order: fair
    min: {memory: 2 GiB, gpus: 1, named: {licence: 2}}
preemption:
  below_min: 0s
  below_share: 30s
  notice: 2s
  cooldown: 1m
master_share: 0.25
reserve_after: 3s
locality_wait: {node: 1s, rack: 2s}
memory_reserve: 256 MiB
strikes: {limit: 2, window: 1h}
