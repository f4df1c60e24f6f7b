//go:build yarn && unix

package logs_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/logs/rotation"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

func init() { roles["rotating master"], roles["rotating worker"] = rotatingMaster, rotatingWorker }

// roundOfOutput fills a few files.
func roundOfOutput(round int) string {
	var text strings.Builder
	for i := range 2000 {
		fmt.Fprintln(&text, round, i)
	}
	return text.String()
}

// passGate makes one file in the folder that is the process's second argument, and waits for another.
func passGate(ctx context.Context, made, awaited string) error {
	err := os.WriteFile(filepath.Join(os.Args[2], made), nil, 0o600)
	for ; err == nil; err = clock.Sleep(ctx, 50*time.Millisecond) {
		if _, err := os.Stat(filepath.Join(os.Args[2], awaited)); err == nil {
			break
		}
	}
	return err
}

func rotatingWorker(ctx context.Context) error {
	w, err := rotation.Open(os.Getenv("LOG_DIRS"), "stdout", 4096, 100)
	if err != nil {
		return err
	}
	if _, err := io.WriteString(w, roundOfOutput(1)); err != nil {
		return err
	}
	if err := passGate(ctx, os.Args[3], "write again"); err != nil {
		return err
	}
	_, err = io.WriteString(w, roundOfOutput(2))
	fmt.Println("a remark")
	return errors.Join(err, w.Close())
}

// rotatingMaster runs a worker on each node, and outlives them.
func rotatingMaster(ctx context.Context) error {
	m, err := am.Connect(ctx, am.Options{})
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var workers []*am.Container
	for _, host := range []string{yarntest.Host1, yarntest.Host2} {
		worker, err := m.Request(records.Request{Resource: records.Resource{MemoryMiB: 1024}, Hosts: []string{host}, Strict: true}).Wait(ctx)
		if err != nil {
			return err
		}
		worker.Launch(records.Launch{Name: host, Command: []string{self, "rotating worker", os.Args[2], host}, Env: map[string]string{"LOGS_TEST_MASTER": "1"}})
		workers = append(workers, worker)
	}
	for _, worker := range workers {
		if _, err := worker.Exit().Wait(ctx); err != nil {
			return err
		}
	}
	return errors.Join(passGate(ctx, "workers ended", "finish"), m.Finish(ctx, records.Succeeded, ""))
}

// checkRotation reads rotated logs in each place that they pass through, from both formats of upload.
func checkRotation(t *testing.T, cluster *yarntest.Cluster) {
	w, gates := connect(t, onYARN), t.TempDir()
	var err error
	w.id, err = am.Submit(w.ctx, w.rm, am.Application{
		Name: t.Name(), Env: map[string]string{"LOGS_TEST_MASTER": "1"}, Args: []string{"rotating master", gates},
		Resource: records.Resource{MemoryMiB: 1024, VCores: 1}, RollingAggregation: true,
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, w.rm.Kill(context.Background(), w.id, "the test has ended")) })
	followed := make(chan map[string]string, 1)
	go func() { followed <- w.readRotated(true) }()
	onBoth := func(text string) map[string]string {
		return map[string]string{yarntest.Host1: text, yarntest.Host2: text}
	}
	await := func(gate string) {
		require.Eventually(t, func() bool { _, err := os.Stat(filepath.Join(gates, gate)); return err == nil }, 2*time.Minute, 100*time.Millisecond)
	}

	await(yarntest.Host1)
	await(yarntest.Host2)
	w.awaitTaken(cluster, "stdout.000000000000000")
	want := onBoth(roundOfOutput(1))
	assert.Equal(t, want, w.readRotated(false))
	assert.Equal(t, want, w.readAsMaster())
	current, err := filepath.Glob(filepath.Join(cluster.Dir, "nm*", "logs", w.id.String(), "*", "stdout.*.current"))
	require.NoError(t, err)
	assert.Len(t, current, 2, "no node takes a file that is being written")

	require.NoError(t, os.WriteFile(filepath.Join(gates, "write again"), nil, 0o600))
	await("workers ended")
	w.awaitTaken(cluster, "stdout")
	want = onBoth(roundOfOutput(1) + roundOfOutput(2) + "a remark\n")
	assert.Equal(t, want, w.readRotated(false))
	assert.Equal(t, want, w.readAsMaster())
	notes, err := filepath.Glob(filepath.Join(cluster.Dir, "nm*", "logs", w.id.String(), "*", "prelaunch.out"))
	require.NoError(t, err)
	assert.Len(t, notes, 3, "the notes of success stay for the next master")

	require.NoError(t, os.WriteFile(filepath.Join(gates, "finish"), nil, 0o600))
	assert.Equal(t, want, <-followed)
	w.awaitDeletion(cluster)
	assert.Equal(t, want, w.readRotated(false))
}

// awaitTaken returns when the node that writes TFiles has uploaded a file of its worker's, and deleted it.
func (w workload) awaitTaken(cluster *yarntest.Cluster, name string) {
	containers, err := w.open().Containers(w.ctx)
	require.NoError(w, err)
	path := filepath.Join(cluster.Dir, "nm2", "logs", w.id.String(), containers[2].ID.String(), name)
	require.Eventually(w, func() bool { _, err := os.Stat(path); return errors.Is(err, fs.ErrNotExist) }, 2*time.Minute, 100*time.Millisecond, path)
}

func (w workload) readRotated(follow bool) map[string]string {
	text := map[string]string{}
	assert.NoError(w, w.open().Stream(w.ctx, logs.Options{
		Follow: follow, Files: []string{"stdout"},
		Select:  func(c logs.Container) bool { return !c.Master },
		Missing: func(err error) { assert.NoError(w, err) },
		Write: func(chunk logs.Chunk) error {
			text[chunk.Container.Name] += string(chunk.Data)
			return nil
		},
	}))
	return text
}

func (w workload) readAsMaster() map[string]string {
	containers, err := w.open().Containers(w.ctx)
	require.NoError(w, err)
	// A master's site is as its manifest gives it, and not resolved.
	text, reader := map[string]string{}, logs.NewNodeReader(site.Config{Cluster: site.YARN, HadoopConf: w.rm.Options().HadoopConf}, w.nm, w.id)
	for _, container := range containers[1:] {
		listing, err := reader.List(w.ctx, container)
		require.NoError(w, err)
		var sent strings.Builder
		assert.NoError(w, listing.Send(w.ctx, "stdout", 0, func(int64) io.Writer { return &sent }))
		listing.Close()
		text[container.Name] = sent.String()
	}
	return text
}
