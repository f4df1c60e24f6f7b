// Package hdfspb holds the protobuf messages of HDFS that Bobbin uses. As in package pb, whose test
// compares them with Hadoop's jars, messages have only the fields that it reads or writes, and those
// that Hadoop requires.
package hdfspb

//go:generate go run -C ../../../../tools ./protogen ../internal/hadoop/pb/hdfspb
