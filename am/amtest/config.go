package amtest

import (
	"cmp"
	"strings"

	"github.com/bobbin/bobbin/internal/embedded/config"
	"github.com/bobbin/bobbin/internal/embedded/scheduler"
)

func (c *Cluster) parseConfig(text string) (scheduler.Config, error) {
	return config.Parse(strings.NewReader(cmp.Or(text, "{}")), "config")
}
