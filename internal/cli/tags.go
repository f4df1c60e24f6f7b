package cli

import (
	"context"

	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/internal/transport/yarn"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// checkTags refuses tags that the chosen cluster would. With no cluster, YARN's default limits hold.
func (c *cli) checkTags(ctx context.Context, tags []string) error {
	if len(tags) == 0 {
		return nil
	}
	var cluster site.Config
	// A command that needs the cluster reports a failure to connect when it tries again.
	if rm, err := c.connect(); err == nil {
		cluster = site.Config(rm.Options())
	}
	err := yarn.CheckTags(ctx, cluster, tags)
	if err == nil {
		return nil
	}
	message := err.Error()
	if !cluster.Capabilities().SetsTagLimits {
		message += "; to go by a site that has raised it, add --cluster yarn"
	}
	return yamlfile.Problems{{Key: "tags", Message: message}}
}
