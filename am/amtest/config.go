package amtest

import (
	"cmp"
	"strings"

	"github.com/bobbin/bobbin/internal/embedded/config"
	"github.com/bobbin/bobbin/internal/embedded/scheduler"
)

// parseConfig reads the text of a config file, and names in the test's log what cannot be honoured.
func (c *Cluster) parseConfig(text string) (scheduler.Config, error) {
	c.t.Helper()
	file, err := config.Parse(strings.NewReader(cmp.Or(text, "{}")), "config")
	for _, warning := range file.Warnings {
		c.t.Logf("amtest: %s", warning)
	}
	return file.Policy, err
}
