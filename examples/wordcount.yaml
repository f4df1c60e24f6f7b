# Ships a file, takes a value at submit time, and hands results on through the
# key-value store.
#   bobbin run examples/wordcount.yaml --var word=license
name: wordcount
services:
  count:
    instances: 2
    resources: {memory: 128 MiB}
    files: {text: ../LICENSE}
    env:
      WORD: ${{ word }}
    script: |
      n=$(awk -v me="$BOBBIN_INDEX" 'NR % 2 == me' text | grep -oiwF -- "$WORD" | wc -l)
      bobbin kv put current "count/$BOBBIN_INDEX" $n
  sum:
    resources: {memory: 128 MiB}
    env:
      WORD: ${{ word }}
    script: |
      a=$(bobbin kv get current count/0 --wait)
      b=$(bobbin kv get current count/1 --wait)
      echo "$WORD appears $((a + b)) times"
