# The certificate and settings of the variants that use TLS. Sourced by cluster.sh.

known_variants+=(https cnonly strict)

https_yarn_site() {
  if has https; then echo yarn.http.policy=HTTPS_ONLY; fi
  if has strict; then echo yarn.resourcemanager.application-https.policy=STRICT; fi
}

# One self-signed certificate serves every daemon. The stores' password is no secret: they last for one test run.
create_certificate() {
  local keytool=("$java_home/bin/keytool" -storepass testing -alias hadoop -storetype jks -noprompt)
  local names=(-ext "san=dns:localhost,ip:127.0.0.1,ip:$(node_host 2)")
  # This leaves the second node, which is reached by its address, with a certificate for another name.
  if has cnonly; then names=(); fi
  {
    "${keytool[@]}" -genkeypair -keystore "$dir/server.jks" -keypass testing -keyalg RSA -validity 30 \
      -dname CN=localhost "${names[@]}"
    "${keytool[@]}" -exportcert -keystore "$dir/server.jks" -rfc -file "$conf/ca.pem"
    "${keytool[@]}" -importcert -keystore "$conf/truststore.jks" -file "$conf/ca.pem"
  } >"$dir/logs/keytool.log" 2>&1 || die "could not create the certificate; see $dir/logs/keytool.log"
  under ssl.server.keystore "location=$dir/server.jks" password=testing keypassword=testing | to_xml >"$conf/ssl-server.xml"
  under ssl.client.truststore "location=$conf/truststore.jks" password=testing | to_xml >"$conf/ssl-client.xml"
}
