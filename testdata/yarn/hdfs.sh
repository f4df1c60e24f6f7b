# HDFS's settings and daemons: the name nodes nn1 and nn2, the data nodes dn, dn2 and dn3, and the
# key server kms. Sourced by cluster.sh.

known_variants+=(hdfsha nohdfs datanodes batched erasure kms)

# The key server has jars of its own, and one version for every cluster: Maven Central lacks that of 3.5.0.
kms_version=3.4.2
kms_lib=$cache/kms-$kms_version

data_nodes() { if has datanodes || has erasure; then echo dn dn2 dn3; else echo dn; fi; }

# data_node_port DAEMON prints the offset of the first of its three ports.
data_node_port() { case $1 in dn) echo 10 ;; dn2) echo 13 ;; dn3) echo 16 ;; esac }

hdfs_core_site() {
  if has nohdfs; then
    echo "fs.defaultFS=file:///"
  elif has hdfsha; then
    echo "fs.defaultFS=hdfs://testfs"
  else
    echo "fs.defaultFS=hdfs://localhost:$(port 1)"
  fi
  if has kms; then echo "hadoop.security.key.provider.path=kms://http@localhost:$(port 20)/kms"; fi
}

hdfs_site() {
  under dfs "replication=$(data_nodes | wc -w)" namenode.safemode.extension=0 heartbeat.interval=1 datanode.hostname=localhost
  # On a cluster this small, any node at work has twice the average load, and would be passed over.
  under dfs.namenode {redundancy,replication}.considerLoad=false
  if has batched; then under dfs blocksize=1048576 blockreport.incremental.intervalMsec=1000; fi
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
  local options first
  case $1 in
    nn[12])
      namenode_options "$1"
      spawn "$1" "${java_command[@]}" $hadoop.hdfs.server.namenode.NameNode "${options[@]}"
      ;;
    dn | dn[23])
      first=$(data_node_port "$1")
      mapfile -t options < <(under -Ddfs.datanode "data.dir=file://$dir/$1" "address=127.0.0.1:$(port "$first")" \
        "ipc.address=127.0.0.1:$(port $((first + 1)))" {http,https}".address=127.0.0.1:$(port $((first + 2)))")
      spawn "$1" "${java_command[@]}" $hadoop.hdfs.server.datanode.DataNode "${options[@]}"
      ;;
    kms)
      spawn kms "${java_command[@]}" -cp "$conf:$kms_lib/*" "-Dkms.config.dir=$conf" "-Dkms.log.dir=$dir/logs" \
        -Dlog4j.configuration=log4j.properties $hadoop.crypto.key.kms.server.KMSWebServer
      ;;
    *) die "unknown daemon $1" ;;
  esac
}

hdfs_daemon_ready() {
  case $1 in
    nn[12]) listening 127.0.0.1 $((2 * ${1: -1} - 1)) ;;
    dn | dn[23])
      listening 127.0.0.1 $(($(data_node_port "$1") + 1)) &&
        [[ $(web 2 '/jmx?get=Hadoop:service=NameNode,name=NameNodeInfo::LiveNodes') == *":$(port "$(data_node_port "$1")")"* ]]
      ;;
    kms) listening 127.0.0.1 20 ;;
  esac
}

start_hdfs() {
  local options node
  if has kms; then prepare_kms && start_daemon kms; fi
  namenode_options nn1
  mkdir -p "$dir/edits"
  tool hdfs.server.namenode.NameNode "${options[@]}" -format -force
  if has hdfsha; then
    cp -r "$dir/nn1" "$dir/nn2"
    start_daemon nn2
  fi
  start_daemon nn1
  for node in $(data_nodes); do start_daemon "$node"; done
  await_daemon nn1
  if has hdfsha; then await_daemon nn2 && activate nn1; fi
  for node in $(data_nodes); do await_daemon "$node"; done
  if has kms; then create_zone; fi
  if has erasure; then create_erasure_coded_folder; fi
}

# administer PATH OPERATION calls WebHDFS as the user who runs the name node.
administer() { web 2 "/webhdfs/v1$1?op=$2&user.name=$(id -un)" -X PUT >/dev/null; }

# Of Hadoop's own policies, only this one fits on three data nodes.
create_erasure_coded_folder() {
  administer /erasure 'MKDIRS&permission=1777'
  tool hdfs.tools.ECAdmin -enablePolicy -policy XOR-2-1-1024k
  tool hdfs.tools.ECAdmin -setPolicy -policy XOR-2-1-1024k -path /erasure
}

# Everyone may read and write in /zone. Nobody may decrypt the files of /locked.
create_zone() {
  local zone
  await_daemon kms
  for zone in zone locked; do
    administer /$zone 'MKDIRS&permission=1777'
    tool crypto.key.KeyShell create $zone-key
    tool hdfs.tools.CryptoAdmin -createZone -keyName $zone-key -path /$zone
  done
}

prepare_kms() {
  fetch_kms_jars
  kms_site | to_xml >"$conf/kms-site.xml"
  {
    under default.key.acl {MANAGEMENT,GENERATE_EEK,DECRYPT_EEK,READ}'=*'
    under key.acl.locked-key {MANAGEMENT,GENERATE_EEK,READ}'=*'
  } | to_xml >"$conf/kms-acls.xml"
}

kms_site() {
  under hadoop.kms http.host=127.0.0.1 "http.port=$(port 20)" "key.provider.uri=jceks://file@$dir/kms.keystore"
  if has secure; then
    under hadoop.kms.authentication type=kerberos kerberos.principal=HTTP/localhost "kerberos.keytab=$keytab" \
      'kerberos.name.rules=RULE:[1:$1]RULE:[2:$1]DEFAULT'
    under hadoop.kms.proxyuser.gateway 'hosts=*' users=bob
  fi
}

fetch_kms_jars() {
  [[ -d $kms_lib ]] && return
  local partial
  partial=$(mktemp -d "$kms_lib.XXXXXX")
  if ! mvn -B -q -f "$here/pom.xml" -P kms dependency:copy-dependencies -DincludeScope=runtime \
    -Dhadoop.version=$kms_version -DoutputDirectory="$partial" >&2; then
    rm -rf "$partial"
    die "could not fetch the key server of Hadoop $kms_version"
  fi
  mv -T "$partial" "$kms_lib" 2>/dev/null || rm -rf "$partial"
}
