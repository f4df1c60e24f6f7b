package yarn

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/transport/site"
)

// These are the resource manager's limits on an application's tags, and their defaults.
const (
	maxTagsKey          = "yarn.resourcemanager.application.max-tags"
	maxTagLengthKey     = "yarn.resourcemanager.application.max-tag.length"
	defaultMaxTags      = 10
	defaultMaxTagLength = 100
)

// CheckTags returns why the cluster would refuse an application with these tags. It asks the resource
// manager for its limits only if the tags break those in the client's files. If it gets no answer it
// warns, and leaves the decision to the submit.
func CheckTags(ctx context.Context, config site.Config, tags []string) error {
	if !config.Capabilities().SetsTagLimits {
		return checkTagsAgainst(nil, tags)
	}
	suspicion := checkTagsAgainst(config.HadoopConf, tags)
	if suspicion == nil {
		return nil
	}
	settings, err := servedSettings(ctx, config, maxTagsKey, maxTagLengthKey)
	if err != nil || len(settings) == 0 {
		config.Logger.Debug("cannot read the resource manager's settings", "error", err)
		config.Logger.Warn("unless the site has raised the limit, the resource manager will refuse the tags: " + suspicion.Error())
		return nil
	}
	return checkTagsAgainst(settings, tags)
}

func checkTagsAgainst(settings conf.Conf, tags []string) error {
	// Tags are sent in lower case, and the resource manager keeps them as a set.
	count := len(slices.Compact(slices.Sorted(slices.Values(each(tags, strings.ToLower)))))
	if limit := int(settings.Int(maxTagsKey, defaultMaxTags)); count > limit {
		return fmt.Errorf("there are %d, over the cluster's limit of %d tags (%s)", count, limit, maxTagsKey)
	}
	limit := int(settings.Int(maxTagLengthKey, defaultMaxTagLength))
	if i := slices.IndexFunc(tags, func(tag string) bool { return len(tag) > limit }); i >= 0 {
		return fmt.Errorf("%.20q… has %d characters, over the cluster's limit of %d (%s)", tags[i], len(tags[i]), limit, maxTagLengthKey)
	}
	return nil
}
