// Package trackerpb holds the messages of YARN's ResourceTracker protocol, which nodes speak. It
// stands apart from package pb so that they stay out of the product.
package trackerpb

//go:generate go run -C ../../../../tools ./protogen ../internal/testing/scalebench/trackerpb
