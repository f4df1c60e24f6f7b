package main

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// runLimit ends a run that hangs.
const runLimit = 20 * time.Minute

//go:embed skein_run.py
var skeinScript string

// The next three return commands that run `true` in n containers of 128 MiB, under a master of 512 MiB.

func (b *bench) bobbinContainers(n int) []string {
	return b.bobbinRun("-n", strconv.Itoa(n), "--", "true")
}

func (b *bench) skein(n int) []string { return []string{b.python, "-c", skeinScript, strconv.Itoa(n)} }

func (b *bench) distributedShell(n int) []string {
	return []string{
		"java", "-cp", b.shellClasspath + ":" + b.shellJar, "org.apache.hadoop.yarn.applications.distributedshell.Client",
		"-jar", b.shellJar, "-shell_command", "true", "-num_containers", strconv.Itoa(n),
		"-container_memory", "128", "-master_memory", "512", "-timeout", strconv.FormatInt(runLimit.Milliseconds(), 10),
	}
}

func (b *bench) bobbinRun(args ...string) []string {
	return append([]string{b.bobbin, "run", "--cluster", "yarn", "--quiet", "--memory", "128MiB", "--master-memory", "512MiB"}, args...)
}

// execute runs a command that must succeed, and returns its standard output.
func execute(ctx context.Context, stdin string, command ...string) (string, error) {
	const shownOnFailure = 4000
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		output := stdout.String() + stderr.String()
		return "", fmt.Errorf("%s: %w\n%s", command[0], err, output[max(0, len(output)-shownOnFailure):])
	}
	return stdout.String(), nil
}
