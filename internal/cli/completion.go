package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/plaintext"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// completionTimeout keeps a slow cluster from freezing the shell.
const completionTimeout = 2 * time.Second

// completer suggests the argument that follows args.
type completer func(ctx context.Context, args []string) ([]cobra.Completion, error)

var specSuffixes = []cobra.Completion{"yaml", "yml", "json"}

func completeSpec(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 || cmd.ArgsLenAtDash() > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return specSuffixes, cobra.ShellCompDirectiveFilterFileExt
}

// suggest asks the cluster for completions, and offers none if it cannot.
func suggest(complete completer) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		suggestions, err := complete(ctx, args)
		if err != nil {
			cobra.CompDebugln(err.Error(), false)
		}
		return suggestions, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// completeApplication suggests the newest applications, by id and by name, for the first argument,
// and leaves the others to rest, which may be nil.
func (c *cli) completeApplication(rest completer) cobra.CompletionFunc {
	return suggest(func(ctx context.Context, args []string) ([]cobra.Completion, error) {
		switch {
		case len(args) == 0:
			return c.recentApplications(ctx)
		case rest != nil:
			return rest(ctx, args)
		}
		return nil, nil
	})
}

func (c *cli) completeNodes(ctx context.Context, _ []string) ([]cobra.Completion, error) {
	nodes, err := c.listNodes(ctx)
	var hosts []cobra.Completion
	for _, node := range nodes {
		hosts = append(hosts, cobra.CompletionWithDesc(node.ID.Host(), node.State.Word()))
	}
	return hosts, err
}

func (c *cli) recentApplications(ctx context.Context) ([]cobra.Completion, error) {
	const most = 50
	apps, err := c.listApplications(ctx, records.ApplicationFilter{})
	var suggestions []cobra.Completion
	for _, app := range apps[:min(most, len(apps))] {
		suggestions = append(suggestions, cobra.CompletionWithDesc(app.ID.String(), plaintext.OneLine(app.Name)+", "+ending.StateOf(app)))
	}
	if err != nil {
		return nil, err
	}
	user, err := staging.User(site.Config(c.rm.Options()))
	return append(suggestions, usableNames(apps, user, most)...), err
}

// usableNames returns the first few names that would mean exactly one of a user's applications.
func usableNames(apps []records.ApplicationReport, user string, most int) (suggestions []cobra.Completion) {
	apps = slices.DeleteFunc(slices.Clone(apps), func(app records.ApplicationReport) bool { return user != "" && app.User != user })
	running, all := map[string]int{}, map[string]int{}
	for _, app := range apps {
		if all[app.Name]++; !app.State.Ended() {
			running[app.Name]++
		}
	}
	for _, app := range apps {
		meant := all[app.Name] == 1 || (running[app.Name] == 1 && !app.State.Ended())
		// A shell's completion cannot carry a tab or a line break.
		if meant && app.Name == plaintext.OneLine(app.Name) && len(suggestions) < most {
			suggestions = append(suggestions, cobra.CompletionWithDesc(app.Name, app.ID.String()+", "+ending.StateOf(app)))
		}
	}
	return suggestions
}

func (c *cli) completeServices(ctx context.Context, args []string) ([]cobra.Completion, error) {
	master, err := c.master(ctx, args[0])
	if err != nil || len(args) > 1 {
		return nil, err
	}
	status, err := master.Status(ctx)
	var names []cobra.Completion
	for _, service := range status.Services {
		names = append(names, service.Name)
	}
	return names, err
}

func (c *cli) completeContainers(ctx context.Context, args []string) ([]cobra.Completion, error) {
	master, err := c.master(ctx, args[0])
	if err != nil {
		return nil, err
	}
	containers, err := master.Containers(ctx, "", false)
	var names []cobra.Completion
	for _, container := range containers {
		names = append(names, cobra.CompletionWithDesc(container.Name, container.ID))
	}
	return names, err
}

func (c *cli) completeContainersAndServices(ctx context.Context, args []string) ([]cobra.Completion, error) {
	containers, err := c.completeContainers(ctx, args)
	if err != nil {
		return nil, err
	}
	services, err := c.completeServices(ctx, args[:1])
	return append(containers, services...), err
}

// completeInstances suggests the instances of the service that follows the application.
func (c *cli) completeInstances(ctx context.Context, args []string) ([]cobra.Completion, error) {
	containers, err := c.completeContainers(ctx, args)
	return slices.DeleteFunc(containers, func(name cobra.Completion) bool { return len(args) > 1 && !strings.HasPrefix(name, args[1]+"_") }), err
}

func (c *cli) completeKeys(ctx context.Context, args []string) ([]cobra.Completion, error) {
	master, err := c.master(ctx, args[0])
	if err != nil || len(args) > 1 {
		return nil, err
	}
	return master.Keys(ctx, "")
}
