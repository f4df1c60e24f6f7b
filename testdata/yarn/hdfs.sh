# HDFS's settings and daemons: the name nodes nn1 and nn2, and the data node dn. Sourced by cluster.sh.

known_variants+=(hdfsha nohdfs)

hdfs_core_site() {
  if has nohdfs; then
    echo "fs.defaultFS=file:///"
  elif has hdfsha; then
    echo "fs.defaultFS=hdfs://testfs"
  else
    echo "fs.defaultFS=hdfs://localhost:$(port 1)"
  fi
}

hdfs_site() {
  under dfs replication=1 namenode.safemode.extension=0 heartbeat.interval=1 \
    "datanode.address=127.0.0.1:$(port 10)" "datanode.ipc.address=127.0.0.1:$(port 11)" \
    "datanode.http.address=127.0.0.1:$(port 12)" "datanode.https.address=127.0.0.1:$(port 12)" \
    datanode.hostname=localhost
  if has hdfsha; then
    under dfs nameservices=testfs ha.namenodes.testfs=nn1,nn2 "namenode.shared.edits.dir=file://$dir/edits" \
      client.failover.proxy.provider.testfs=org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider
    namenode_addresses .testfs.nn1 1
    namenode_addresses .testfs.nn2 3
  else
    namenode_addresses "" 1
  fi
  if has https; then echo dfs.http.policy=HTTPS_ONLY; fi
  if has secure; then secure_hdfs_site; fi
  lines "${HDFS_SETTINGS:-}"
}

# namenode_addresses SUFFIX OFFSET
namenode_addresses() {
  under dfs.namenode "rpc-address$1=localhost:$(port "$2")" \
    "http-address$1=localhost:$(port $(($2 + 1)))" "https-address$1=localhost:$(port $(($2 + 1)))"
}

namenode_options() {
  options=(-D "dfs.namenode.name.dir=file://$dir/$1")
  if has hdfsha; then options+=(-D "dfs.ha.namenode.id=$1"); fi
}

start_hdfs_daemon() {
  local options
  case $1 in
    nn[12])
      namenode_options "$1"
      spawn "$1" "${java_command[@]}" $hadoop.hdfs.server.namenode.NameNode "${options[@]}"
      ;;
    dn) spawn dn "${java_command[@]}" $hadoop.hdfs.server.datanode.DataNode ;;
    *) die "unknown daemon $1" ;;
  esac
}

hdfs_daemon_ready() {
  case $1 in
    nn[12]) listening 127.0.0.1 $((2 * ${1: -1} - 1)) ;;
    dn) [[ $(web 2 '/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState') =~ \"NumLiveDataNodes\"\ *:\ *1 ]] ;;
  esac
}

start_hdfs() {
  local options
  namenode_options nn1
  mkdir -p "$dir/edits"
  tool hdfs.server.namenode.NameNode "${options[@]}" -format -force
  if has hdfsha; then
    cp -r "$dir/nn1" "$dir/nn2"
    start_daemon nn2
  fi
  start_daemon nn1
  start_daemon dn
  await_daemon nn1
  if has hdfsha; then await_daemon nn2 && activate nn1; fi
  await_daemon dn
}
