package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/plaintext"
)

func (c *cli) endpointsCommand() *cobra.Command {
	var wait, follow bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "endpoints APP [SERVICE]",
		Short: "List the addresses of the instances that are ready",
		Long: `List the addresses of the instances that are ready, a line for each of a service's ports:

  web_0 http HOST:PORT

With --follow, the whole list is printed again whenever it changes, and an empty line ends each list.`,
		Example:           "  bobbin endpoints current db --wait | cut -d' ' -f3\n  bobbin endpoints $app web -f --json",
		Args:              argumentCount(1, 2),
		ValidArgsFunction: c.completeApplication(c.completeServices),
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, args []string) error {
			ctx, cancel := withTimeout(ctx, timeout)
			defer cancel()
			return c.printEndpoints(ctx, master, strings.Join(args, ""), wait, follow)
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "first wait until every instance is ready")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the application ends")
	timeoutFlag(cmd, &timeout, "give up after this long")
	return c.withJSON(cmd)
}

func (c *cli) printEndpoints(ctx context.Context, master *client.Client, service string, wait, follow bool) error {
	if !wait && !follow {
		list, err := master.NextEndpoints(ctx, service, 0)
		if err != nil {
			return explainEnd(ctx, err, "waiting for the master")
		}
		return c.printEndpointList(list)
	}
	var printed *api.EndpointList
	doing := "waiting for endpoints"
	for list, err := range master.FollowEndpoints(ctx, service) {
		switch {
		case errors.Is(err, client.ErrEnded) && printed != nil:
			// A reader must not be left with the addresses of an application that was killed.
			if len(printed.Endpoints) == 0 {
				return nil
			}
			return c.printNextEndpoints(api.EndpointList{Endpoints: []api.Endpoint{}})
		case err != nil:
			return explainEnd(ctx, err, doing)
		case wait && printed == nil && list.Missing > 0:
			doing = fmt.Sprintf("waiting for %s to be ready", counted(list.Missing, "more instance"))
		case !follow:
			return c.printEndpointList(list)
		case c.json || printed == nil || !slices.Equal(printed.Endpoints, list.Endpoints):
			printed, doing = &list, "while following the endpoints"
			if err := c.printNextEndpoints(list); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *cli) printEndpointList(list api.EndpointList) error {
	return c.print(list, func(w io.Writer) { fmt.Fprint(w, endpointLines(list)) })
}

// printNextEndpoints prints one of many lists, in a single write.
func (c *cli) printNextEndpoints(list api.EndpointList) error {
	if c.json {
		return json.NewEncoder(c.stdout).Encode(list)
	}
	_, err := io.WriteString(c.stdout, endpointLines(list)+"\n")
	return err
}

func endpointLines(list api.EndpointList) string {
	var lines strings.Builder
	for _, e := range list.Endpoints {
		fmt.Fprintln(&lines, e.Instance, e.Name, e.Address())
	}
	return plaintext.Printable(lines.String())
}
