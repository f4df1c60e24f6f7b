//go:build yarn

package conf

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
)

func TestSettingsAreReadAsYARNReadsThem(t *testing.T) {
	cases := slices.Clone(readings)
	for key := range defaults {
		cases = append(cases, reading{files: core(property("k", "${"+key+"}")), reader: "text", key: "k"})
	}
	for current, former := range formerNames {
		// Hadoop's defaults for HDFS come after core-site.xml, so these go in the last file.
		for _, names := range [][2]string{{current, former}, {former, current}} {
			cases = append(cases, reading{files: map[string]string{"yarn-site.xml": document(property(names[0], "set"))}, reader: "text", key: names[1]})
		}
	}
	args := []string{"testdata/Settings.java"}
	for _, r := range cases {
		args = append(args, folder(t, r.files), r.reader, r.key)
	}
	java := yarntest.Shared(t).Java(args...)
	var stderr bytes.Buffer
	java.Stderr = &stderr
	output, err := java.Output()
	require.NoError(t, err, stderr.String())
	answers := strings.Split(strings.TrimSuffix(string(output), "\n"), "\n")
	require.Len(t, answers, len(cases))
	for i, r := range cases {
		assert.Equal(t, answers[i], r.byBobbin(t), "%s in %s", r.key, r.files)
	}
}
