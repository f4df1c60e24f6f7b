// Package am lets a Go program be an application master: the process that gets containers from a
// cluster and runs commands in them. The same program runs on the embedded cluster and on Hadoop
// YARN.
//
// A container is a share of one machine's memory and cores. The master requests it from the
// resource manager, which grants it when there is room. The master then has that machine's node
// manager launch a command in it:
//
//	container, err := master.Request(request).Wait(ctx)
//	if err != nil {
//		return err
//	}
//	container.Launch(records.Launch{Command: []string{"uname", "-a"}})
//	exit, err := container.Exit().Wait(ctx)
//
// There are three ways to get a Master. Submit ships a program to the cluster, and inside that
// program Connect returns it. Unmanaged makes the calling process a master. Package amtest starts a
// cluster and a master inside a test.
//
// A master from Submit can outlive its own death: its next attempt finds what it wrote to the Store and,
// with Application.KeepContainers, its containers in Master.Adopted.
//
// A Master promises:
//
//   - Every future settles exactly once, with a value or an error that names
//     the cause. Ending the master settles them all.
//   - Every granted container goes to exactly one request, or back to the
//     resource manager.
//   - Once no message is in flight, the resource manager's count of what is
//     wanted equals the master's.
//   - A container's end is reported once in an attempt, whatever the resource manager repeats.
//   - An exit says whose fault it was.
//   - A slow node or callback delays no heartbeat, no future and no other node.
//   - An impossible request fails at once, and a pending one can say why it waits.
//   - Close and Finish never deadlock on a callback. After Close, no goroutine is
//     left, unless one callback held Close up for a second. In that case the
//     goroutine that runs the callbacks ends when CallbacksDone is closed.
package am
