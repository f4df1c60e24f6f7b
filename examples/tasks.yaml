# Runs 200 short tasks in at most 4 containers. Each counts the primes in its own
# range of 500 numbers.
#   bobbin run examples/tasks.yaml
name: primes
services:
  count:
    tasks: 200
    instances: 4
    resources: {memory: 128 MiB}
    script: |
      awk -v from=$((BOBBIN_TASK * 500)) 'BEGIN {
        for (n = from; n < from + 500; n++) {
          for (d = 2; d * d <= n && n % d; d++) {}
          if (n > 1 && d * d > n) primes++
        }
        print from "-" from + 499 ": " primes " primes"
      }'
