package scheduler_test

import (
	"io"

	"github.com/bobbin/bobbin/internal/embedded/config"
	"github.com/bobbin/bobbin/internal/embedded/scheduler"
)

func init() {
	scheduler.ParseConfig = func(source io.Reader, name string) (scheduler.Config, error) {
		file, err := config.Parse(source, name)
		return file.Policy, err
	}
}
