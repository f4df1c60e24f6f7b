// Package examples runs the PyTorch and Dask examples as they are shipped, on both clusters, and kills
// their processes in mid-run. Its tests need the tag examples and Linux: run "make test-examples".
package examples
