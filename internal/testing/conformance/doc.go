// Package conformance checks that the embedded cluster behaves as YARN does. It holds only tests:
// one suite, written against the public library, that runs unchanged on both. Where the two differ,
// the embedded cluster is wrong.
//
// With the build tag yarn, the suite also runs on the cluster that make yarn-up started, and on
// private clusters that have another scheduler or whose daemons it kills. With yarnsecure it runs
// under Kerberos. All nodes are on this machine, so containers report through files in a test's
// folder.
package conformance
