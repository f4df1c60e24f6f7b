package yarn

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTagsAreHeldToTheManagersOwnLimits(t *testing.T) {
	twelve, long := strings.Split("abcdefghijkl", ""), []string{strings.Repeat("x", 101)}
	usual := map[string]string{maxTagsKey: "10", maxTagLengthKey: "100"}
	raised := map[string]string{maxTagsKey: "12", maxTagLengthKey: "101"}
	for name, test := range map[string]struct {
		served  map[string]string
		tags    []string
		refusal string
	}{
		"too many":      {usual, twelve, "there are 12, over the cluster's limit of 10"},
		"too long":      {usual, long, "has 101 characters, over the cluster's limit of 100"},
		"count raised":  {raised, twelve, ""},
		"length raised": {raised, long, ""},
		"not served":    {nil, twelve, ""},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newPair(t, nil)
			cluster.serveWeb(func(_ string, request *http.Request) string {
				if value := test.served[request.URL.Query().Get("name")]; value != "" {
					return `{"property":{"value":"` + value + `"}}`
				}
				return ""
			})
			if err := CheckTags(t.Context(), cluster.config, test.tags); test.refusal == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, test.refusal)
			}
		})
	}
}
