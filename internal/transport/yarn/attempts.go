package yarn

import (
	"context"
	"errors"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// YARN's limit on attempts is the first of these properties that is set.
const (
	globalAttemptsKey = "yarn.resourcemanager.am.global.max-attempts"
	attemptsKey       = "yarn.resourcemanager.am.max-attempts"
	defaultAttempts   = 2
)

// AttemptLimit returns the number of attempts to which the resource manager silently cuts any
// application's, and the property that sets it. It reads the resource manager's own settings, and
// the client's files only if those are not served.
func AttemptLimit(ctx context.Context, config site.Config) (limit int, property string) {
	settings, err := servedSettings(ctx, config, globalAttemptsKey, attemptsKey)
	if err != nil || len(settings) == 0 {
		config.Logger.Debug("cannot read the resource manager's settings", "error", err)
		settings = config.HadoopConf
	}
	if property = attemptsKey; settings.Get(globalAttemptsKey, "") != "" {
		property = globalAttemptsKey
	}
	return int(settings.Int(property, defaultAttempts)), property
}

// servedSettings returns those of the given properties that the resource manager has set.
func servedSettings(ctx context.Context, config site.Config, keys ...string) (conf.Conf, error) {
	r, err := newRM(config)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	ctx, cancel := context.WithTimeout(ctx, quickLook)
	defer cancel()
	settings := conf.Conf{}
	for _, key := range keys {
		var body struct{ Property struct{ Value string } }
		if err := r.getJSON(ctx, "/conf?name="+key, &body); err == nil {
			settings[key] = body.Property.Value
		} else if !errors.Is(err, records.ErrNotFound) {
			return nil, err
		}
	}
	return settings, nil
}
