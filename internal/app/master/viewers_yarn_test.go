//go:build yarn

package master_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/rmclient"
)

// Without Kerberos, one logs in to YARN's web proxy with user.name in the query.
func TestUIUsersOnYARN(t *testing.T) {
	rm, err := rmclient.New(rmclient.Options{Cluster: rmclient.YARN, HadoopConfDir: yarntest.Shared(t).ConfDir})
	require.NoError(t, err)
	t.Cleanup(func() { rm.Close() })
	owner, get := submitWithACLs(t, rm, "{enable: true, ui_users: [alice]}")
	for _, test := range []struct {
		relative string
		status   int
		want     string
	}{
		{"?user.name=" + owner, http.StatusOK, "steady"},
		{"?user.name=alice", http.StatusOK, "steady"},
		{"metrics?user.name=alice", http.StatusOK, "bobbin_master_info"},
		{"?user.name=mallory", http.StatusForbidden, `knows you as "mallory"`},
		{"metrics", http.StatusForbidden, `knows you as "dr.who"`},
		{"healthz", http.StatusOK, "ok"},
	} {
		status, body := get(test.relative)
		assert.Equal(t, test.status, status, test.relative)
		assert.Contains(t, body, test.want, test.relative)
	}
}
