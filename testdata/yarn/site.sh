# Writes the cluster's Hadoop configuration. Sourced by cluster.sh.

known_variants+=(fair recovery ha vmem rollover resources labels nonexclusive opportunistic amrmproxy distributed named attributes large)

# port OFFSET. A cluster uses the hundred ports from $base.
port() { echo $((base + $1)); }

# The second node has its own host name, so that locality and blacklists can tell the two apart.
node_host() {
  if [[ $1 != 1 ]]; then echo "127.0.0.$1"; elif has named; then echo node1.test; else echo localhost; fi
}

web_scheme() { if has https; then echo https; else echo http; fi; }

# to_xml turns KEY=VALUE lines into a Hadoop configuration file. The last value of a key wins.
to_xml() {
  local key value
  echo '<?xml version="1.0"?>'
  echo '<configuration>'
  sed 's/&/\&amp;/g; s/</\&lt;/g' | while IFS='=' read -r key value; do
    [[ -z $key ]] || echo "  <property><name>$key</name><value>$value</value></property>"
  done
  echo '</configuration>'
}

# under PREFIX SETTING...
under() {
  local setting
  for setting in "${@:2}"; do echo "$1.$setting"; done
}

# lines WORDS prints each word on a line of its own.
lines() { tr ' ' '\n' <<<"$1"; }

write_site() {
  core_site | to_xml >"$conf/core-site.xml"
  hdfs_site | to_xml >"$conf/hdfs-site.xml"
  yarn_site | to_xml >"$conf/yarn-site.xml"
  capacity_scheduler | to_xml >"$conf/capacity-scheduler.xml"
  if has resources; then echo yarn.resource-types=yarn.io/gpu | to_xml >"$conf/resource-types.xml"; fi
  cp "$here/fair-scheduler.xml" "$here/log4j.properties" "$conf/"
  if has large; then sed -i s/=INFO,/=ERROR,/ "$conf/log4j.properties"; fi
  # The JVMs resolve names from these files alone, and so never ask DNS. The RMs have their own, so
  # that a test can take a name away from them. JDK 8 ignores both.
  echo "127.0.0.1 $(node_host 1) localhost $(hostname)" | tee "$conf/rm-hosts" >"$conf/hosts"
}

core_site() {
  echo "hadoop.tmp.dir=$dir/tmp"
  hdfs_core_site
  under hadoop.proxyuser.gateway 'hosts=*' users=bob
  if has secure; then secure_core_site; fi
  lines "${CORE_SETTINGS:-}"
}

# rm_addresses SUFFIX OFFSET
rm_addresses() {
  under yarn.resourcemanager "hostname$1=localhost" "address$1=localhost:$(port $(($2 + 2)))" \
    "scheduler.address$1=localhost:$(port "$2")" "resource-tracker.address$1=localhost:$(port $(($2 + 1)))" \
    "admin.address$1=localhost:$(port $(($2 + 3)))" \
    "webapp.address$1=localhost:$(port $(($2 + 8)))" "webapp.https.address$1=localhost:$(port $(($2 + 8)))"
}

yarn_site() {
  under yarn scheduler.minimum-allocation-mb=128 "application.classpath=$conf,$lib/*"
  under yarn.resourcemanager bind-host=127.0.0.1 connect.retry-interval.ms=1000
  under yarn.nodemanager resource.memory-mb=8192 resource.cpu-vcores=8 \
    disk-health-checker.max-disk-utilization-per-disk-percentage=100
  if has ha; then
    under yarn.resourcemanager ha.enabled=true ha.rm-ids=rm1,rm2 cluster-id=test ha.automatic-failover.enabled=false
    rm_addresses .rm1 30
    rm_addresses .rm2 40
  else
    rm_addresses "" 30
  fi
  yarn_variants
  logs_yarn_site
  https_yarn_site
  if has secure; then secure_yarn_site; fi
  lines "${YARN_SETTINGS:-}"
}

yarn_variants() {
  local rm=org.apache.hadoop.yarn.server.resourcemanager
  if has recovery; then
    under yarn.resourcemanager recovery.enabled=true "store.class=$rm.recovery.FileSystemRMStateStore" \
      "fs.state-store.uri=file://$dir/rm-state" work-preserving-recovery.scheduling-wait-ms=2000
  fi
  if has fair; then
    echo "yarn.resourcemanager.scheduler.class=$rm.scheduler.fair.FairScheduler"
    under yarn.scheduler fair.assignmultiple=true "fair.allocation.file=$conf/fair-scheduler.xml" increment-allocation-mb=128
  fi
  if has vmem; then
    under yarn.nodemanager resource.memory.enforced=false resource-monitor.interval-ms=500
  fi
  # The RM refuses to roll a key sooner than three times the expiry of its holders.
  if has rollover; then
    under yarn am.liveness-monitor.expiry-interval-ms=10000 resourcemanager.am-rm-tokens.master-key-rolling-interval-secs=31
  fi
  if has resources; then echo yarn.nodemanager.resource-type.yarn.io/gpu=2; fi
  if has labels; then
    under yarn.node-labels enabled=true "fs-store.root-dir=file://$dir/labels"
  fi
  if has attributes; then
    # A node reads its attributes from the file alone, so its host comes from a property of its JVM.
    under yarn.nodemanager.node-attributes provider=config "provider.configured-node-attributes=host,STRING,\${node.host}"
    echo "yarn.node-attribute.fs-store.root-dir=file://$dir/attributes"
  fi
  if has opportunistic; then
    echo yarn.resourcemanager.opportunistic-container-allocation.enabled=true
    # With a queue, a node also makes guaranteed containers wait for vcores, which Capacity does not count.
    under yarn.nodemanager opportunistic-containers-max-queue-length=10 resource.cpu-vcores=64
  fi
  if has amrmproxy || has distributed; then echo "yarn.nodemanager.amrmproxy.address=0.0.0.0:$(port 80)"; fi
  if has distributed; then echo yarn.nodemanager.distributed-scheduling.enabled=true; fi
}

capacity_scheduler() {
  under yarn.scheduler.capacity maximum-am-resource-percent=0.5 root.queues=default,batch \
    root.default.{capacity=90,maximum-capacity=100,user-limit-factor=10} \
    root.batch.{capacity=10,maximum-capacity=100,user-limit-factor=10}
  if has resources; then
    echo yarn.scheduler.capacity.resource-calculator=org.apache.hadoop.yarn.util.resource.DominantResourceCalculator
  fi
  # By default a node's heartbeat places one container that names no host, which would hold any master to a container a second for each node.
  if has large; then echo yarn.scheduler.capacity.per-node-heartbeat.maximum-offswitch-assignments=20; fi
  # By default everyone administers every queue, and so may kill any application.
  if has secure; then echo yarn.scheduler.capacity.root.acl_administer_queue=hadoop; fi
  if has labels; then
    under yarn.scheduler.capacity root.accessible-node-labels.fast.capacity=100 \
      root.{default,batch}.accessible-node-labels.fast.capacity=50 root.batch.default-node-label-expression=fast
  fi
}
