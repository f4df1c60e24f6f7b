//go:build yarn

package conformance

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
)

// restRelease is the release to compare with. Others differ in their fields and their refusals.
const restRelease = "3.5.0"

// TestYARNAnswersRESTCallsInTheSameShape makes the same calls to both clusters. Each field of the
// embedded cluster's must be one of Hadoop's, with the same JSON type, and each of Hadoop's that it
// leaves out must be listed in the manual.
func TestYARNAnswersRESTCallsInTheSameShape(t *testing.T) {
	s := newTestEnv(t, reach(yarntest.Shared(t)))
	managers := must(conf.Conf(s.rm.Options().HadoopConf).ResourceManagers())(s)
	hadoop := &restClient{testEnv: s, address: managers[0].Web, isHadoop: true}
	if version := hadoop.send(http.MethodGet, restRoot, "").at("clusterInfo", "hadoopVersion"); version != restRelease {
		t.Skipf("the embedded cluster follows the REST API of Hadoop %s, not %v", restRelease, version)
	}
	hadoop.callEveryRoute()
	embedded := embeddedRESTAnswers(t)
	require.Len(t, embedded, len(hadoop.answers))

	shapes := shapeComparison{leftOut: map[field]bool{}}
	for i, answer := range hadoop.answers {
		shapes.compare("", answer.body, embedded[i].body)
		assert.Empty(t, shapes.differences, answer.call)
		shapes.differences = nil
	}
	for _, listed := range fieldsListedAsLeftOut(t) {
		delete(shapes.leftOut, listed)
	}
	assert.Empty(t, slices.Collect(maps.Keys(shapes.leftOut)), "docs/api.md does not list these fields as left out")
}

// A field is a key, with the key of the object that it is in.
type field struct{ parent, name string }

type shapeComparison struct {
	differences []string
	leftOut     map[field]bool
}

// compare checks two decoded values that were found under the same key.
func (c *shapeComparison) compare(key string, hadoop, embedded any) {
	if fmt.Sprintf("%T", hadoop) != fmt.Sprintf("%T", embedded) {
		c.differences = append(c.differences, fmt.Sprintf("%s is %#v on Hadoop, but %#v on the embedded cluster", key, hadoop, embedded))
		return
	}
	switch hadoop := hadoop.(type) {
	case []any:
		for _, theirs := range hadoop {
			for _, ours := range embedded.([]any) {
				c.compare(key, theirs, ours)
			}
		}
	case map[string]any:
		ours := embedded.(map[string]any)
		for name := range ours {
			c.compare(name, hadoop[name], ours[name])
		}
		for name := range hadoop {
			if _, sent := ours[name]; !sent {
				c.leftOut[field{key, name}] = true
			}
		}
	}
}

// fieldsListedAsLeftOut reads the manual's table, whose rows name an object and then its fields.
func fieldsListedAsLeftOut(t *testing.T) (fields []field) {
	manual, err := os.ReadFile("../../../docs/api.md")
	require.NoError(t, err)
	table := regexp.MustCompile(`(?s)### Fields that are left out\n.*?\n#`).FindString(string(manual))
	quoted := regexp.MustCompile("`(\\w+)`")
	for _, row := range regexp.MustCompile(`(?m)^\|.*`).FindAllString(table, -1) {
		names := quoted.FindAllStringSubmatch(row, -1)
		for i := 1; i < len(names); i++ {
			fields = append(fields, field{names[0][1], names[i][1]})
		}
	}
	return fields
}
