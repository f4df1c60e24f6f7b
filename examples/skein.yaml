# A spec as Skein's users write it, with the older "commands" list and the
# skein command. It runs unchanged.
#   bobbin run examples/skein.yaml
name: skein-style
services:
  producer:
    resources: {memory: 128 MiB, vcores: 1}
    commands:
      - skein kv put current --key greeting --value "hello from $SKEIN_CONTAINER_ID"
      - skein kv get current --key thanks --wait >/dev/null
  consumer:
    resources: {memory: 128 MiB, vcores: 1}
    depends: [producer]
    script: |
      skein kv get current --key greeting --wait
      skein kv put current --key thanks --value yes
