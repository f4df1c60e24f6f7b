//go:build yarn

package cli

import (
	"testing"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
)

func init() { pythonIsRequired = true }

func yarnEnv(t *testing.T) []string {
	return append(userEnv(t), "BOBBIN_CLUSTER=yarn", "HADOOP_CONF_DIR="+yarntest.Shared(t).ConfDir)
}

// TestYARN runs the same scripts as TestEmbedded.
func TestYARN(t *testing.T) { runScripts(t, "cluster", yarnEnv(t)) }

func TestExamplesOnYARN(t *testing.T) { runExamples(t, yarnEnv(t)) }

func TestDriverOnYARN(t *testing.T) { runDriver(t, yarnEnv(t)) }

func TestReadmeOnYARN(t *testing.T) { runReadme(t, "sh yarn", yarnEnv(t)) }
