// Package pb holds the protobuf messages of Hadoop's RPC protocols that Bobbin uses. Messages have
// only the fields that it reads or writes, and a test compares each with the descriptors in
// Hadoop's jars.
//
// The files register as bobbin/NAME.proto in the package bobbin.hadoop, because a user's program
// may hold a library that registers Hadoop's own names, and a clash panics at start-up.
package pb

//go:generate go run -C ../../../tools ./protogen ../internal/hadoop/pb
