// Package records holds the types that all of Bobbin's packages share. They have YARN's meanings,
// and the same values describe the embedded cluster and a Hadoop one.
//
// A cluster has one resource manager and many nodes. An application is one job on it. The
// application's master is the process that directs the job, and each run of the master is an
// Attempt. The master makes a Request for some Resource, is granted a Container on a Node, and
// starts a command in it with a Launch.
//
// Structs here may gain fields, so fill them in by name.
package records
