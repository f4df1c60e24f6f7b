//go:build yarnsecure

package yarn

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const queueSpec = `services:
  work:
    tasks: {open: true, idle: 30m, retries: 0}
    instances: 1
    resources: {memory: 128 MiB}
    collect: [part]
    script: echo $CONTAINER_ID | tee part
`

// openQueue is an application with a keytab, whose one worker has saved a result and waits for more.
type openQueue struct {
	commandLine
	id string
	// worker is what each of that worker's tasks prints and collects.
	worker string
	// tokensEnd is a time by which the worker's first tokens have ended.
	tokensEnd time.Time
}

func (c secureCluster) startQueue(t *testing.T, results string) *openQueue {
	q := &openQueue{commandLine: commandLine{c, []string{"KRB5CCNAME=absent", "BOBBIN_KEYTAB=" + c.Keytab("bob")}}}
	specFile := filepath.Join(t.TempDir(), "spec.yaml")
	require.NoError(t, os.WriteFile(specFile, []byte(queueSpec), 0o600))
	q.id = strings.TrimSpace(q.run(t, "submit", specFile, "--results", results))
	q.worker = q.run(t, "enqueue", q.id, "work", "early", "--wait")
	require.Contains(t, q.worker, "container_")
	q.tokensEnd = time.Now().Add(time.Minute)
	return q
}

func (q *openQueue) saveLate(t *testing.T) {
	sleepUntil(t, q.tokensEnd)
	q.run(t, "enqueue", q.id, "work", "late", "--close")
	q.run(t, "wait", q.id)
	copies := t.TempDir()
	q.run(t, "results", q.id, "--to", copies)
	for _, task := range []string{"0", "1"} {
		part, err := os.ReadFile(filepath.Join(copies, "work", task, "part"))
		require.NoError(t, err)
		assert.Equal(t, q.worker, string(part), "the first worker ran task "+task)
	}
}
