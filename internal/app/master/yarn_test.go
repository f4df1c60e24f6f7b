//go:build yarn

package master_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/rmclient"
)

func TestOnYARN(t *testing.T) {
	rm, err := rmclient.New(rmclient.Options{Cluster: rmclient.YARN, HadoopConfDir: yarntest.Shared(t).ConfDir})
	require.NoError(t, err)
	defer rm.Close()
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) { scenario(t, rm) })
	}
}
