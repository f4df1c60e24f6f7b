# The Kerberos realm of the secure variants. Sourced by cluster.sh.

known_variants+=(secure integrity privacy shorttokens replacedtokens)

realm=BOBBIN.TEST
realm_env=(env "PATH=$PATH:/usr/sbin" "KRB5_CONFIG=$conf/krb5.conf" "KRB5_KDC_PROFILE=$dir/krb5/kdc.conf")
service=hadoop/localhost@$realm
keytab=$dir/krb5/hadoop.keytab
# Under shorttokens, a delegation token ends after a minute, or sooner if it is not renewed.
short_lives=(max-lifetime=60000 renew-interval=25000)

protection() {
  if has privacy; then echo privacy; elif has integrity; then echo integrity; else echo authentication; fi
}

secure_core_site() {
  under hadoop security.authentication=kerberos "rpc.protection=$(protection)" \
    'security.auth_to_local=RULE:[1:$1]RULE:[2:$1]DEFAULT' \
    http.filter.initializers=org.apache.hadoop.security.authentication.server.ProxyUserAuthenticationFilterInitializer
  under hadoop.http.authentication type=kerberos 'kerberos.principal=*' "kerberos.keytab=$keytab" \
    "signature.secret.file=$dir/krb5/cookie-secret"
  # The RM may act for alice alone, so bob sees what a site without replacedtokens does.
  if has replacedtokens; then under hadoop.proxyuser.hadoop 'hosts=*' users=alice; fi
}

secure_hdfs_site() {
  under dfs {namenode,datanode}.kerberos.principal=hadoop/_HOST@$realm {namenode,datanode}."keytab.file=$keytab" \
    "web.authentication.kerberos."{principal=HTTP/localhost@$realm,"keytab=$keytab"} \
    block.access.token.enable=true "data.transfer.protection=$(protection)"
  # Lets the DataNode start without root's ports, with or without HTTPS.
  echo ignore.secure.ports.for.testing=true
  if has shorttokens; then under dfs.namenode.delegation.token "${short_lives[@]}"; fi
}

secure_yarn_site() {
  under yarn resourcemanager.principal=hadoop/_HOST@$realm "nodemanager.principal=$service" \
    {resourcemanager,nodemanager}."keytab=$keytab" acl.enable=true admin.acl=hadoop
  if has shorttokens; then under yarn.resourcemanager.delegation.token "${short_lives[@]}"; fi
  # The RM replaces a token at the first renewal after which less than this is left of its life.
  if has replacedtokens; then
    under yarn.resourcemanager proxy-user-privileges.enabled=true system-credentials.valid-time-remaining=10000
  fi
}

create_realm() {
  "${realm_env[@]}" sh -c 'command -v krb5kdc kadmin.local kinit' >/dev/null ||
    die "the secure variants need MIT Kerberos: krb5-kdc, krb5-admin-server and krb5-user on Debian"
  mkdir -m 700 "$dir/krb5"
  head -c 24 /dev/urandom | base64 >"$dir/krb5/cookie-secret"
  cat >"$conf/krb5.conf" <<EOF
[libdefaults]
  default_realm = $realm
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  qualify_shortname = ""
  rdns = false
  udp_preference_limit = 1
[realms]
  $realm = {
    kdc = 127.0.0.1:$(port 88)
  }
EOF
  cat >"$dir/krb5/kdc.conf" <<EOF
[kdcdefaults]
  kdc_listen = 127.0.0.1:$(port 88)
  kdc_tcp_listen = 127.0.0.1:$(port 88)
[realms]
  $realm = {
    database_name = $dir/krb5/principals
    key_stash_file = $dir/krb5/stash
    max_renewable_life = 7d
  }
[logging]
  kdc = STDERR
EOF
  {
    # The database's master password is random and never needed again.
    "${realm_env[@]}" kdb5_util create -s -r $realm < <(cat "$dir/krb5/cookie-secret"{,})
    add_principals hadoop hadoop/localhost HTTP/localhost "HTTP/$(node_host 2)"
    local user
    for user in alice bob gateway; do add_principals $user $user; done
  } >"$dir/logs/realm.log" 2>&1 || die "could not create the realm; see $dir/logs/realm.log"
}

# add_principals KEYTAB PRINCIPAL...
add_principals() {
  local principal
  for principal in "${@:2}"; do
    "${realm_env[@]}" kadmin.local addprinc -randkey "$principal"
    "${realm_env[@]}" kadmin.local ktadd -k "$dir/krb5/$1.keytab" "$principal"
  done
}

start_realm() {
  start_daemon kdc
  await_daemon kdc
  "${realm_env[@]}" kinit -c "$dir/krb5/hadoop.cache" -kt "$keytab" "$service"
  "${realm_env[@]}" kinit -c "$dir/krb5/alice.cache" -kt "$dir/krb5/alice.keytab" alice
}

# HDFS checks permissions, so each user needs a home, as on a real cluster.
create_homes() {
  local user
  for user in alice bob; do
    web 2 "/webhdfs/v1/user/$user?op=MKDIRS" -X PUT >/dev/null
    web 2 "/webhdfs/v1/user/$user?op=SETOWNER&owner=$user" -X PUT >/dev/null
  done
}
