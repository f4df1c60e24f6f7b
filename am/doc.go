// Package am is an application master: it asks a resource manager for
// containers, matches grants to requests, and starts, stops and releases them.
// The same program runs on the embedded cluster and on Hadoop YARN.
//
// Submit ships a program to the cluster, and inside it Connect returns the
// Master. Unmanaged makes any process a master. Package amtest has a resource
// manager for tests.
//
// A Master promises:
//
//   - Every future settles exactly once, with a value or an error that names
//     the cause. Ending the master settles them all.
//   - Every granted container goes to exactly one request, or back to the
//     resource manager.
//   - At rest, the resource manager's count of what is wanted equals the master's.
//   - A container's end is reported once, whatever the resource manager repeats.
//   - An exit says whose fault it was.
//   - A slow node or callback delays no heartbeat, no future and no other node.
//   - An impossible request fails at once, and a pending one can say why it waits.
//   - After Close, no goroutine is left.
package am
