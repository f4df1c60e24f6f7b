# Two stages, from input files to a merged result. The first sums up each station's
# made-up temperatures, and the second puts the lines in order of their mean.
#   bobbin run examples/batch/weather.yaml
#   cat examples/batch/out/merge/0/report.tsv
#   bobbin results examples/batch/out summarise --csv
# Add a row to stations.csv and a file to readings, and this runs only that row and the merge:
#   bobbin run examples/batch/weather.yaml --resume
name: weather
deadline: 10m
results: ./out
services:
  summarise:
    tasks: {table: stations.csv, timeout: 1m}
    instances: 2
    resources: {memory: 128 MiB}
    files: ["readings/*.txt"]
    collect: [summary.tsv]
    script: |
      awk '{ sum += $1; if (NR == 1 || $1 > most) most = $1 }
        END { printf "%s\t%.1f\t%.1f\n", ENVIRON["station"], sum / NR, most }' "./$file" >summary.tsv
  merge:
    after: [summarise]
    resources: {memory: 128 MiB}
    collect: [report.tsv]
    script: |
      set -e
      bobbin results current summarise --to in
      printf 'station\tmean\thighest\n' >report.tsv
      LC_ALL=C sort -t $'\t' -k 2,2n in/summarise/*/summary.tsv >>report.tsv
      cat report.tsv
