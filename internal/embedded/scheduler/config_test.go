package scheduler_test

import (
	"github.com/bobbin/bobbin/internal/embedded/config"
	"github.com/bobbin/bobbin/internal/embedded/scheduler"
)

func init() { scheduler.ParseConfig = config.Parse }
