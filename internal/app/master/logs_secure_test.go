//go:build yarnsecure

package master_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/rmclient"
)

// masterReadsLogsOnlyWithAKeytab takes an application that was submitted with a ticket, and whose
// service steady runs. The nodes' web service demands SPNEGO over HTTPS.
func masterReadsLogsOnlyWithAKeytab(t *testing.T, cluster *yarntest.Cluster, withTicket *app) {
	err := withTicket.CopyLog(withTicket.ctx, io.Discard, client.Log{Container: "steady_0", File: "stdout"}, false)
	assert.ErrorContains(t, err, `run "bobbin logs `+withTicket.id.String())

	rm, err := rmclient.New(rmclient.Options{Cluster: rmclient.YARN, Keytab: cluster.Keytab("alice")})
	require.NoError(t, err)
	t.Cleanup(func() { rm.Close() })
	// The cluster's certificate fits only the first node.
	withKeytab := submit(t, rm, `services: {job: {SIZE, nodes: [localhost], script: "echo hello; bobbin kv put current written yes; sleep 600"}}`)
	withKeytab.value("written")
	var out strings.Builder
	require.NoError(t, withKeytab.CopyLog(withKeytab.ctx, &out, client.Log{Container: "job_0", File: "stdout"}, false))
	assert.Equal(t, "hello\n", out.String())
}
