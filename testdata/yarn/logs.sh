# How the nodes aggregate and serve logs. Sourced by cluster.sh.

known_variants+=(aggregation ifile rolling)

logs_yarn_site() {
  if has aggregation || has ifile || has rolling; then
    under yarn log-aggregation-enable=true "nodemanager.remote-app-log-dir=$dir/aggregated"
  fi
  # A site names its formats as it likes. The first is the one that nodes write.
  if has ifile; then
    under yarn.log-aggregation file-formats=Indexed,TFile "Indexed.remote-app-log-dir=$dir/indexed" \
      file-controller.Indexed.class=org.apache.hadoop.yarn.logaggregation.filecontroller.ifile.LogAggregationIndexedFileController
    echo yarn.nodemanager.log-aggregation.compression-type=gz
  fi
  # The shortest interval is an hour, unless .min lowers it or, in older releases, debug-enabled does.
  if has rolling; then
    under yarn.nodemanager.log-aggregation roll-monitoring-interval-seconds{,.min}=2 debug-enabled=true
  fi
}

# prepare_logs runs before any daemon starts.
prepare_logs() {
  mkdir -p "$dir/classes"
  if has secure; then "$java_home/bin/javac" -d "$dir/classes" "$here/SecureIOUtils.java"; fi
}
