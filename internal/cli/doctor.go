package cli

import (
	"context"
	"io"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/doctor"
)

func (c *cli) doctorCommand() *cobra.Command {
	var options doctor.Options
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check a cluster before the first job",
		Long: `Check a cluster before the first job. Each line passes, or says what to change.
It exits 1 if anything would stop a job. The output holds no secret.`,
		Example:           "  bobbin doctor --cluster yarn\n  bobbin doctor --cluster yarn --queue batch --run",
		Args:              argumentCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Cluster = c.options
			options.Cluster.Logger = c.logger(hclog.Off)
			results := doctor.Check(cmd.Context(), options)
			if err := context.Cause(cmd.Context()); err != nil {
				return err
			}
			build := buildVersion()
			results = slices.Insert(results, 0, doctor.Result{Check: "bobbin", Status: doctor.Passed, Detail: build.Version + " on " + build.Platform})
			err := c.print(results, func(w io.Writer) {
				for _, result := range results {
					row(w, result.Status, result.Check, result.Detail)
				}
			})
			if err == nil && slices.ContainsFunc(results, func(result doctor.Result) bool { return result.Status == doctor.Failed }) {
				return errReported
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&options.Run, "run", false, "also run one small container, and read its output")
	flags.StringVar(&options.Queue, "queue", "default", "the `QUEUE` that your jobs will use")
	flags.StringVar(&options.Binary, "binary", "", "the Linux build of bobbin that your jobs will ship, as a `FILE`")
	return c.withJSON(cmd)
}
