//go:build yarn

package master_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/rmclient"
)

func TestTrackingURLOnYARN(t *testing.T) {
	rm, err := rmclient.New(rmclient.Options{Cluster: rmclient.YARN, HadoopConfDir: yarntest.Shared(t).ConfDir})
	require.NoError(t, err)
	t.Cleanup(func() { rm.Close() })
	trackingURLShowsThePublicView(t, rm)
}
