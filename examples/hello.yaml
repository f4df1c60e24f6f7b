# Three containers, each printing one line.
#   bobbin run examples/hello.yaml
name: hello
services:
  greet:
    instances: 3
    priority: 1
    resources: {memory: 128 MiB, vcores: 1}
    script: echo "hello from $BOBBIN_SERVICE $BOBBIN_INDEX"
