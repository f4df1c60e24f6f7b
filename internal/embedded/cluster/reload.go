package cluster

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/embedded/config"
	"github.com/bobbin/bobbin/internal/embedded/scheduler"
)

const configPoll = 500 * time.Millisecond

// reading is the outcome of loading the config file once.
type reading struct {
	file    config.File
	problem string
}

// watchConfig applies the file's changes until stop is called. It compares contents, because
// editors and symbolic links make modification times unreliable. It acts on a change only after
// reading the same thing twice, so that it ignores a half-written file.
func watchConfig(path string, initial config.File, apply func(scheduler.Config), log hclog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
		ticker := time.NewTicker(configPoll)
		defer ticker.Stop()
		handled := reading{file: initial}
		previous := handled
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			latest := readConfig(path)
			if reflect.DeepEqual(latest, previous) && !reflect.DeepEqual(latest, handled) {
				if handled = latest; latest.problem != "" {
					log.Error("the config file is bad, so the old settings stay", "error", latest.problem)
				} else {
					apply(latest.file.Policy)
					logWarnings(latest.file, log)
					log.Info("reloaded the config file", "path", path)
				}
			}
			previous = latest
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

func readConfig(path string) reading {
	file, err := config.Load(path)
	if err != nil {
		return reading{problem: err.Error()}
	}
	return reading{file: file}
}

// logWarnings names each part of the file that does not take effect as it is written.
func logWarnings(file config.File, log hclog.Logger) {
	for _, warning := range file.Warnings {
		log.Warn(warning.String())
	}
}
