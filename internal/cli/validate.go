package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v4"

	"github.com/bobbin/bobbin/internal/app/master"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

const varUsage = "fill in the spec's ${{ NAME }}, as `NAME=VALUE` (repeatable)"

func (c *cli) validateCommand() *cobra.Command {
	var vars []string
	cmd := &cobra.Command{
		Use:               "validate SPEC",
		Short:             "Check a spec, and print it with defaults and sizes resolved",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: completeSpec,
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := c.loadSpec(args[0], vars)
			if err == nil {
				err = c.checkAsSubmitWould(cmd.Context(), s)
			}
			if problems, bad := errors.AsType[yamlfile.Problems](err); bad && c.json {
				return errors.Join(c.print(struct {
					Problems yamlfile.Problems `json:"problems"`
				}{problems}, nil), err)
			}
			if err != nil {
				return err
			}
			if c.json {
				return c.print(s, nil)
			}
			text, err := yaml.Dump(s, yaml.WithLineWidth(-1))
			if err == nil {
				_, err = c.stdout.Write(text)
			}
			return err
		},
	}
	cmd.Flags().StringArrayVar(&vars, "var", nil, varUsage)
	return c.withJSON(cmd)
}

// checkAsSubmitWould makes the checks that need more than the spec: the cluster's limits on tags, and
// the content of scripts, archives and files of tasks.
func (c *cli) checkAsSubmitWould(ctx context.Context, s *spec.Spec) error {
	c.warnOfScripts(s)
	_, tasksErr := master.Application(s)
	var all yamlfile.Problems
	for _, err := range []error{c.checkTags(ctx, s.Tags), specfile.CheckArchives(ctx, s), tasksErr} {
		problems, are := errors.AsType[yamlfile.Problems](err)
		if err != nil && !are {
			return err
		}
		all = append(all, problems...)
	}
	if len(all) > 0 {
		return all
	}
	return nil
}

// loadSpec reads the spec at path, or on standard input for "-", and prints its warnings.
func (c *cli) loadSpec(path string, varFlags []string) (*spec.Spec, error) {
	vars, err := assignments("var", varFlags)
	if err != nil {
		return nil, err
	}
	var s *spec.Spec
	var warnings []yamlfile.Problem
	if path == "-" {
		s, warnings, err = specfile.Parse(c.stdin, specfile.Options{Name: "stdin", Vars: vars})
	} else {
		s, warnings, err = specfile.Load(path, vars)
	}
	for _, warning := range warnings {
		fmt.Fprintln(c.stderr, "warning:", printable(warning.String()))
	}
	if pathErr, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return nil, usagef("cannot read the spec %s: %w", path, pathErr.Err)
	}
	return s, err
}
