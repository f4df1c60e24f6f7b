// Package records is Bobbin's vocabulary: resources, requests, containers,
// nodes and applications, with YARN's meanings. The same values describe the
// embedded cluster and a Hadoop one.
//
// Structs here may gain fields, so fill them in by name.
package records
