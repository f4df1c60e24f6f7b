// Package skeinpb holds the messages of Skein's gRPC protocol, as its release 0.8.2 sends them. Only the
// numbers and types of fields travel, so the names are our own.
package skeinpb

//go:generate go run -C ../../../../tools ./protogen ../internal/app/skein/skeinpb
