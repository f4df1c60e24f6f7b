// Command master is Bobbin's side of make bench-scale. ScaleMaster.java does the same with Hadoop's
// client, and the comment of package scalebench's main.go describes the work.
//
// Usage: master CONTAINERS
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

const (
	mostWaiting = 2_000
	cancelEvery = 5_000
)

// work is touched only by callbacks, which run one at a time, and by main before the first of them.
type work struct {
	master *am.Master
	kinds  []records.Request
	// started holds back the callbacks until the first requests have been made.
	started, done chan struct{}

	total, asked, cancelled, received, ended int
}

func (w *work) askForMore() {
	for ; w.asked-w.cancelled < min(w.total, w.received+mostWaiting); w.asked++ {
		w.master.Request(w.kinds[w.asked%len(w.kinds)])
	}
}

func (w *work) allocated(c *am.Container) {
	<-w.started
	c.Release()
	if w.received++; w.received%cancelEvery == 0 {
		w.cancelled += w.master.CancelTagged(w.kinds[w.received/cancelEvery%len(w.kinds)].Tag, mostWaiting)
	}
	w.askForMore()
}

func (w *work) completed(callbacks.Exit) {
	if w.ended++; w.ended == w.total {
		fmt.Println("done", w.received, w.cancelled)
		close(w.done)
	}
}

func run(ctx context.Context, total int) error {
	w := &work{total: total, started: make(chan struct{}), done: make(chan struct{})}
	for i := range 12 {
		w.kinds = append(w.kinds, records.Request{
			Resource: records.Resource{MemoryMiB: 512 << (i % 4), VCores: 1 + i%2}, Priority: records.Priority(1 + i%3), Tag: strconv.Itoa(i),
		})
	}
	rm, err := rmclient.New(rmclient.Options{Cluster: "yarn"})
	if err != nil {
		return err
	}
	defer rm.Close()
	w.master, err = am.Unmanaged(ctx, rm, am.Application{Name: "scale"}, am.Options{Callbacks: am.Callbacks{Allocated: w.allocated, Completed: w.completed}})
	if err != nil {
		return err
	}
	fmt.Println("registered")
	w.askForMore()
	close(w.started)
	select {
	case <-w.done:
	case <-w.master.Done():
		return w.master.Err()
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, w.master.Finish(ctx, records.Succeeded, ""))
}

func main() {
	total, err := strconv.Atoi(os.Args[1])
	if err == nil {
		err = run(context.Background(), total)
	}
	if err != nil {
		log.Fatal(err)
	}
}
