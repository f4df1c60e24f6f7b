package cli

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// exampleOutputs is what the examples are known to print, beyond succeeding.
var exampleOutputs = map[string]string{
	"driver.yaml":             `^((9|16|their sum is 25)\n){3}$`,
	"hello.yaml":              `^(hello from greet [012]\n){3}$`,
	"server-and-workers.yaml": `^2 squared is 4\n3 squared is 9\n4 squared is 16\n$`,
	"skein.yaml":              `^hello from producer_0\n$`,
	"wordcount.yaml":          `^license appears 35 times\n$`,
}

// exampleErrors is what the examples are known to print on standard error.
var exampleErrors = map[string]string{
	// The workers got their answers although the server was replaced.
	"server-and-workers.yaml": `(?s)server_0\| listening on \S+:\d+\n.*server_0\| listening on \S+:\d+\n`,
}

// shell runs a script at the top of the repository, stopping at the first command that fails.
func shell(t *testing.T, env []string, script string) string {
	return shellWithStderr(t, env, script, t.Output())
}

func shellWithStderr(t *testing.T, env []string, script string, stderr io.Writer) string {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = repository, env, stderr, patience
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s", script, out)
	return string(out)
}

// runExamples runs each example spec with the command that its comment gives, or else plainly.
func runExamples(t *testing.T, env []string) {
	specs, err := filepath.Glob(filepath.Join(repository, "examples", "*.yaml"))
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(specs), len(exampleOutputs))
	t.Run("batch", func(t *testing.T) {
		t.Parallel()
		runBatchExample(t, env)
	})
	for _, path := range specs {
		name := filepath.Base(path)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			if name == "driver.yaml" {
				needPython(t)
			}
			command := "bobbin run examples/" + name
			if given := regexp.MustCompile(`(?m)^#\s+(` + regexp.QuoteMeta(command) + `.*)`).FindSubmatch(text); given != nil {
				command = string(given[1])
			}
			var stderr strings.Builder
			out := shellWithStderr(t, env, command, io.MultiWriter(t.Output(), &stderr))
			if want, known := exampleErrors[name]; known {
				assert.Regexp(t, want, stderr.String())
			}
			if want, known := exampleOutputs[name]; known {
				assert.Regexp(t, want, out)
			}
		})
	}
}

// runBatchExample follows the example's comment, in a copy of its folder.
func runBatchExample(t *testing.T, env []string) {
	const report = "station\tmean\thighest\nHill top\t6.9\t9.8\nAirfield\t12.1\t16.4\nHarbour\t12.7\t14.1\n"
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS(filepath.Join(repository, "examples", "batch"))))
	require.NoError(t, os.RemoveAll(filepath.Join(folder, "out")))
	run := func(script string) string {
		return shell(t, slices.Concat(env, []string{"FOLDER=" + folder}), `cd "$FOLDER"; `+script)
	}
	assert.Equal(t, report+report, run("bobbin run weather.yaml; cat out/merge/0/report.tsv"))
	before := run("bobbin results out summarise --csv")

	run("echo Quay,quay.txt >>stations.csv; echo 20 >readings/quay.txt; bobbin run weather.yaml --resume")
	assert.Equal(t, report+"Quay\t20.0\t20.0\n", run("cat out/merge/0/report.tsv"))
	added, kept := strings.CutPrefix(run("bobbin results out summarise --csv"), before)
	assert.True(t, kept, "the first three rows have not run again")
	assert.Contains(t, added, "Quay")
}

func TestExamples(t *testing.T) {
	t.Parallel()
	runExamples(t, userEnv(t))
}

// TestEveryCommandIsInTheManual keeps docs/cli.md in step with the commands and their flags.
func TestEveryCommandIsInTheManual(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(repository, "docs", "cli.md"))
	require.NoError(t, err)
	manual := string(data)
	var check func(cmd *cobra.Command)
	check = func(cmd *cobra.Command) {
		if cmd.Hidden {
			return
		}
		if name := strings.TrimPrefix(cmd.CommandPath(), "bobbin "); cmd.Runnable() {
			assert.True(t, strings.Contains(manual, "`"+name), "the command %q is missing", name)
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			assert.True(t, regexp.MustCompile("--"+flag.Name+`[^\w-]`).MatchString(manual), "%s --%s is missing", cmd.CommandPath(), flag.Name)
		})
		for _, child := range cmd.Commands() {
			check(child)
		}
	}
	check(new(cli).rootCommand())
}
