// Package bench holds the benchmarks that cross the whole product on the embedded cluster: the
// library over loopback REST, and the built binary. Each fails if it misses its target.
package bench
