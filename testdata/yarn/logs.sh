# How the nodes aggregate and serve logs. Sourced by cluster.sh.

known_variants+=(aggregation)

logs_yarn_site() {
  if has aggregation; then
    under yarn log-aggregation-enable=true "nodemanager.remote-app-log-dir=$dir/aggregated"
  fi
}

# prepare_logs runs before any daemon starts.
prepare_logs() { mkdir -p "$dir/classes"; }
