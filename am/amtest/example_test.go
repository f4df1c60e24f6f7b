package amtest_test

import (
	"testing"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/records"
)

// This is the body of a test, which preempts a container of the master under test.
func Example() {
	var t *testing.T // the test's own

	cluster := amtest.Start(t, amtest.Options{})
	master := cluster.Master(am.Options{})

	container, err := master.Request(records.Request{Resource: records.Resource{MemoryMiB: 256}}).Wait(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	container.Launch(records.Launch{Command: []string{"./serve"}})
	cluster.Preempt(cluster.AwaitRunning(1)[0].ID)

	if exit, err := container.Exit().Wait(t.Context()); err != nil || exit.Status != records.ExitPreempted {
		t.Errorf("got %v, %v", exit, err)
	}
}
