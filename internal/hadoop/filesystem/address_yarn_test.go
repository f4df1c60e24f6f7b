//go:build yarn

package filesystem

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
)

func TestAddressesLeadWhereYARNFindsThem(t *testing.T) {
	var input, stderr bytes.Buffer
	var cases, wants []string
	for name, site := range sites {
		for address := range site.leads {
			cases, wants = append(cases, name+": "+address), append(wants, leadsTo(site.hadoop, address))
			input.WriteString(address)
			for key, value := range site.hadoop {
				fmt.Fprintf(&input, "\t%s\t%s", key, strings.ReplaceAll(value, "\n", " "))
			}
			input.WriteString("\n")
		}
	}
	java := yarntest.Shared(t).Java("testdata/Addresses.java")
	java.Stdin, java.Stderr = &input, &stderr
	output, err := java.Output()
	require.NoError(t, err, stderr.String())
	t.Log(stderr.String())
	answers := strings.Split(strings.TrimSuffix(string(output), "\n"), "\n")
	require.Len(t, answers, len(cases))
	for i, name := range cases {
		assert.Equal(t, answers[i], wants[i], name)
	}
}
