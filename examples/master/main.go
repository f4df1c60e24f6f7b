// Command master is a complete application master: it runs a command in three
// containers. Build it, then: bobbin run --master ./master
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/records"
)

func main() {
	ctx := context.Background()
	master, err := am.Connect(ctx, am.Options{})
	if err == nil {
		err = run(ctx, master)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, master *am.Master) error {
	results := make(chan error, 3)
	for i := range 3 {
		go func() { results <- work(ctx, master, i) }()
	}
	if err := errors.Join(<-results, <-results, <-results); err != nil {
		return master.Finish(ctx, records.Failed, err.Error())
	}
	return master.Finish(ctx, records.Succeeded, "")
}

func work(ctx context.Context, master *am.Master, i int) error {
	container, err := master.Request(records.Request{Resource: records.Resource{MemoryMiB: 128}}).Wait(ctx)
	if err != nil {
		return err
	}
	container.Launch(records.Launch{Command: []string{"echo", fmt.Sprint("hello from worker ", i)}})
	exit, err := container.Exit().Wait(ctx)
	return errors.Join(err, exit.Err())
}
