package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/plaintext"
)

func (c *cli) eventsCommand() *cobra.Command {
	var after *int64
	var follow bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "events APP",
		Short: "Print what has happened to a running application's containers, requests and rollouts",
		Long: `Print what has happened to a running application's containers, requests and rollouts, a line an event.
Each begins with its number, which --after takes, even if the master has been replaced since.`,
		Example:           "  bobbin events $app -f --json",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, _ []string) error {
			ctx, cancel := withTimeout(ctx, timeout)
			defer cancel()
			return explainEnd(ctx, c.printEvents(ctx, master, after, follow), "waiting for events")
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the application ends")
	cmd.Flags().Func("after", "begin after event `N` (default with the oldest that is kept)", func(text string) error {
		n, err := parseCount(text)
		after = new(int64(n))
		return err
	})
	timeoutFlag(cmd, &timeout, "give up after this long")
	return c.withJSON(cmd)
}

func (c *cli) printEvents(ctx context.Context, master *client.Client, after *int64, follow bool) error {
	for {
		list, err := master.Events(ctx, after, follow)
		if errors.Is(err, client.ErrEnded) && after != nil {
			return fmt.Errorf("the events after %d cannot be read, since %w", *after, err)
		} else if err != nil {
			return err
		}
		if after == nil && len(list.Events) > 0 && list.Events[0].Number > 1 {
			fmt.Fprintf(c.stderr, "The master no longer has the events before %d.\n", list.Events[0].Number)
		}
		for _, event := range list.Events {
			if err := c.printEvent(event); err != nil || event.Type == api.EventEnded {
				return err
			}
		}
		if after = &list.Cursor; !follow && len(list.Events) < api.EventsPerReply {
			return nil
		}
	}
}

func (c *cli) printEvent(event api.Event) error {
	if c.json {
		return json.NewEncoder(c.stdout).Encode(event)
	}
	_, err := fmt.Fprintln(c.stdout, event.Number, event.Time.Local().Format(time.TimeOnly), event.Type, plaintext.OneLine(eventDetails(event)))
	return err
}

func eventDetails(event api.Event) string {
	asker := fmt.Sprint("request ", event.Request)
	if event.Service != "" {
		asker = "service " + event.Service
	}
	switch container := event.Container; {
	case event.Rollout != nil:
		rollout := event.Rollout
		text := fmt.Sprintf("%d %s %s, revision %d to %d", rollout.Number, rollout.Kind, rollout.State, rollout.From, rollout.To)
		return strings.TrimSuffix(text+": "+rollout.Reason, ": ")
	case event.Type == api.EventGangRestarted && container != nil:
		return fmt.Sprintf("%s, for %s %s, fault %s: %s", asker, container.ID, container.Name, event.Fault, event.Reason)
	case event.Type == api.EventGangRestarted:
		return fmt.Sprintf("%s, fault %s: %s", asker, event.Fault, event.Reason)
	case container != nil && event.Type == api.EventExited:
		return fmt.Sprintf("%s %s %s, fault %s: %s", container.ID, container.Name, container.State, event.Fault, container.Diagnostics)
	case container != nil:
		return fmt.Sprintf("%s %s on %s", container.ID, container.Name, container.Node)
	case event.Outcome != nil:
		return fmt.Sprint(event.Outcome.Status, " ", event.Outcome.Diagnostics)
	case event.Reason != "":
		return fmt.Sprintf("%s of %s: %s", counted(event.Count, "container"), asker, event.Reason)
	}
	return fmt.Sprintf("%s of %s", counted(event.Count, "container"), asker)
}
