package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v4"

	"github.com/bobbin/bobbin/internal/app/master"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
	"github.com/bobbin/bobbin/internal/plaintext"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

const varUsage = "fill in the spec's ${{ NAME }}, as `NAME=VALUE` (repeatable)"

func (c *cli) validateCommand() *cobra.Command {
	var vars []string
	cmd := &cobra.Command{
		Use:               "validate SPEC",
		Short:             "Check a spec or a Yarnfile, and print the spec with defaults and sizes resolved",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: completeSpec,
		RunE: func(cmd *cobra.Command, args []string) error {
			cluster := c.chosenSite()
			file, err := c.readSpec(args[0], vars, cluster)
			s := file.spec
			c.printWarnings(file.unexpanded)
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
			// The spec is sound, and may be meant for another cluster than the one at hand.
			refused, _ := errors.AsType[yamlfile.Problems](cluster.checkRuntimes(s))
			c.printWarnings(refused)
			if suggestion := specfile.SkeinSuggestion(s); suggestion != "" {
				fmt.Fprintln(c.stderr, "note:", plaintext.Printable(suggestion))
			}
			return c.printSpec(s)
		},
	}
	cmd.Flags().StringArrayVar(&vars, "var", nil, varUsage)
	return c.withJSON(cmd)
}

// printSpec writes a file that reads back as the same spec.
func (c *cli) printSpec(s *spec.Spec) (err error) {
	var text bytes.Buffer
	if c.json {
		encoder := json.NewEncoder(&text)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(s)
	} else {
		var dumped []byte
		dumped, err = yaml.Dump(s, yaml.WithLineWidth(-1))
		text.Write(dumped)
	}
	if err == nil {
		// Every variable has been filled in, so what looks like one is text.
		_, err = c.stdout.Write(bytes.ReplaceAll(text.Bytes(), []byte("${{"), []byte("$${{")))
	}
	return err
}

// checkAsSubmitWould makes the checks that need more than the spec: the cluster's limits on tags, and
// the content of scripts, archives and files of tasks.
func (c *cli) checkAsSubmitWould(ctx context.Context, s *spec.Spec) error {
	c.warnOfScripts(s)
	_, tasksErr := master.Application(withoutPipedTables(s))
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

// withoutPipedTables leaves out the tables that are pipes. Reading one would use up its rows, or wait for a writer.
func withoutPipedTables(s *spec.Spec) *spec.Spec {
	result := *s
	result.Services = maps.Clone(s.Services)
	for name, service := range s.Services {
		if service.Tasks != nil && service.Tasks.Table != "" && !isFile(service.Tasks.Table) {
			result.Services[name] = new(*service)
			result.Services[name].Tasks = &spec.Tasks{Count: 1}
		}
	}
	return &result
}

// specFile is a spec as it was read from a file.
type specFile struct {
	spec *spec.Spec
	// unexpanded has the warnings that a $NAME in env stays text. Whether they hold depends on the application.
	unexpanded []yamlfile.Problem
}

// loadSpec is readSpec for a spec that is to run, and so refuses one that the chosen cluster cannot run.
func (c *cli) loadSpec(path string, varFlags []string) (specFile, error) {
	cluster := c.chosenSite()
	file, err := c.readSpec(path, varFlags, cluster)
	if err != nil {
		return file, err
	}
	return file, cluster.checkRuntimes(file.spec)
}

// readSpec reads the spec or Yarnfile at path, or on standard input for "-", and prints those of its
// warnings that hold for any application.
func (c *cli) readSpec(path string, varFlags []string, cluster chosenSite) (file specFile, err error) {
	vars, err := assignments("var", varFlags)
	if err != nil {
		return file, err
	}
	var warnings []yamlfile.Problem
	if path == "-" {
		file.spec, warnings, err = specfile.Parse(c.stdin, specfile.Options{Name: "stdin", Vars: vars, Site: cluster})
	} else {
		file.spec, warnings, err = specfile.Load(path, specfile.Options{Vars: vars, Site: cluster})
	}
	file.unexpanded, warnings = specfile.SplitUnexpanded(warnings)
	c.printWarnings(warnings)
	if pathErr, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return file, usagef("cannot read the spec %s: %w", path, pathErr.Err)
	}
	return file, err
}

func (c *cli) printWarnings(warnings []yamlfile.Problem) {
	for _, warning := range warnings {
		fmt.Fprintln(c.stderr, "warning:", plaintext.Printable(warning.String()))
	}
}
