//go:build yarn

package cli

import "testing"

func TestDownloadsOnYARN(t *testing.T) { checkDownloads(t, yarnEnv(t)) }
