package am_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// Any process can be a master. This one runs a command in one container.
func Example() {
	ctx := context.Background()
	rm, err := rmclient.New(rmclient.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer rm.Close()
	master, err := am.Unmanaged(ctx, rm, am.Application{Name: "example"}, am.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer master.Close()

	container, err := master.Request(records.Request{Resource: records.Resource{MemoryMiB: 256}}).Wait(ctx)
	if err != nil {
		log.Print(err)
		return
	}
	container.Launch(records.Launch{Command: []string{"uname", "-a"}})
	exit, err := container.Exit().Wait(ctx)
	if err = errors.Join(err, exit.Err()); err != nil {
		fmt.Println(master.Finish(ctx, records.Failed, err.Error()))
		return
	}
	fmt.Println(master.Finish(ctx, records.Succeeded, ""))
}

// A program can submit itself, and be the master when the cluster runs it.
func ExampleSubmit() {
	ctx := context.Background()
	master, err := am.Connect(ctx, am.Options{})
	if err == nil {
		fmt.Println(master.Finish(ctx, records.Succeeded, "nothing to do"))
		return
	}
	if !errors.Is(err, am.ErrNotSubmitted) {
		log.Fatal(err)
	}
	rm, err := rmclient.New(rmclient.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer rm.Close()
	fmt.Println(am.Submit(ctx, rm, am.Application{Name: "example"}))
}

// Callbacks keep ten workers running, with no goroutine for each.
func ExampleOptions_callbacks() {
	worker := records.Request{Resource: records.Resource{MemoryMiB: 512}}
	var master *am.Master
	master, err := am.Connect(context.Background(), am.Options{Callbacks: am.Callbacks{
		Allocated: func(container *am.Container) {
			container.Launch(records.Launch{Command: []string{"sleep", "3600"}})
		},
		Completed: func(exit callbacks.Exit) {
			if exit.Fault == callbacks.ClusterFault {
				master.Request(worker)
			}
		},
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer master.Close()
	for range 10 {
		master.Request(worker)
	}
	<-master.Done()
}

// slogSink passes what an hclog logger is given on to log/slog.
type slogSink struct{ to *slog.Logger }

func (s slogSink) Accept(_ string, level hclog.Level, message string, args ...any) {
	// From Trace to Error, hclog's levels are one apart and slog's four.
	s.to.Log(context.Background(), slog.Level(4*(level-hclog.Info)), message, args...)
}

// Bobbin logs through hclog, which can hand every line to log/slog.
func ExampleOptions_slog() {
	withoutTime := func(_ []string, attribute slog.Attr) slog.Attr {
		if attribute.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attribute
	}
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard})
	logger.RegisterSink(slogSink{slog.New(slog.NewJSONHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: withoutTime}))})

	options := am.Options{Logger: logger} // rmclient.Options takes it too.
	options.Logger.Debug("below the handler's level")
	options.Logger.Warn("no answer; trying again", "tries", 2)
	// Output: {"level":"WARN","msg":"no answer; trying again","tries":2}
}
