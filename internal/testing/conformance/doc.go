// Package conformance holds tests only: one suite, written against the public library, that runs
// unchanged on the embedded cluster and on real YARN. Where the two differ, the embedded cluster is
// wrong.
//
// With the tag yarn the suite also runs on the cluster that make yarn-up started, and on private
// ones with other schedulers, and with daemons killed under it. With yarnsecure it runs under
// Kerberos. All nodes are on this machine, so containers report through files in a test's folder.
package conformance
