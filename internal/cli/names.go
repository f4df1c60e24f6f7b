package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// listedMatches is how many applications the refusal of an ambiguous name lists.
const listedMatches = 20

// resolve reads an APP argument: an id, "current" or a name. A name is looked up only once, so that it
// means one application for the whole command.
func (c *cli) resolve(ctx context.Context, name string) (records.ApplicationID, error) {
	id, notAnID := c.applicationID(name)
	if notAnID == nil || isCurrent(name) || name == "" {
		return id, notAnID
	}
	if id, known := c.named[name]; known {
		return id, nil
	}
	rm, err := c.connect()
	if errors.Is(err, rmclient.ErrNoCluster) {
		return id, usagef("%w, and it cannot be looked up as a name: %w", notAnID, err)
	} else if err != nil {
		return id, err
	}
	user, err := staging.User(site.Config(rm.Options()))
	if err != nil {
		return id, err
	}
	matches, err := client.Named(ctx, rm, user, name)
	switch {
	case err != nil:
		return id, fmt.Errorf("looking for an application named %q: %w", name, err)
	case len(matches) == 0:
		return id, usagef(`%w, nor the name of one of your applications; "bobbin ls --all" lists them`, notAnID)
	case len(matches) > 1:
		return id, ambiguous(name, matches)
	}
	c.named = map[string]records.ApplicationID{name: matches[0].ID}
	return matches[0].ID, nil
}

func ambiguous(name string, matches []records.ApplicationReport) error {
	var list strings.Builder
	table := tabwriter.NewWriter(&list, 0, 0, 2, ' ', 0)
	for _, app := range matches[:min(len(matches), listedMatches)] {
		fmt.Fprintf(table, "\n  %s\t%s\tstarted %s", app.ID, ending.StateOf(app), app.Started.Local().Format(time.DateTime))
	}
	table.Flush()
	if more := len(matches) - listedMatches; more > 0 {
		fmt.Fprintf(&list, "\n  and %d older, which \"bobbin ls --all --name\" lists", more)
	}
	if matches[0].State.Ended() {
		return usagef("none of your running applications is named %q, and %d that have ended are; give the id of one:%s", name, len(matches), &list)
	}
	return usagef("%d of your running applications are named %q; give the id of one:%s", len(matches), name, &list)
}
