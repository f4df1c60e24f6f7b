//go:build yarn && yarnmatrix

package filesystem

import (
	"testing"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
)

// The data node accepts every level, so the client's setting decides.
func TestMatrixOfTransferProtections(t *testing.T) {
	const key = "dfs.data.transfer.protection"
	cluster := yarntest.Start(t, yarntest.Options{
		Variants:     []yarntest.Variant{yarntest.Secure},
		HDFSSettings: []string{key + "=authentication,integrity,privacy", "dfs.encrypt.data.transfer.cipher.suites=AES/CTR/NoPadding"},
	})
	cluster.Setenv(t)
	for _, level := range []string{"authentication", "integrity", "privacy"} {
		t.Run(level, func(t *testing.T) {
			options := optionsFor(t, cluster)
			options.Login.Conf[key] = level
			checkContract(t, options, "hdfs:///user/alice/"+level)
		})
	}
}
