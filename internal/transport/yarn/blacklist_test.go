package yarn

import (
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/records"
)

func TestAnInheritedBlacklistIsKnownOnlyIfTheWebServiceShowsIt(t *testing.T) {
	attempts := func(list string) string { return `{"appAttempts":{"appAttempt":` + list + `}}` }
	for body, want := range map[string]struct {
		names []string
		known bool
	}{
		attempts(`[{"id":1,"containerId":"c"},{"id":2,"containerId":"c","blacklistedNodes":"b, /rack"}]`): {[]string{"/rack", "b"}, true},
		attempts(`{"id":2,"containerId":"c","blacklistedNodes":""}`):                                      {nil, true},
		attempts(`[{"id":2,"containerId":"","blacklistedNodes":""}]`):                                     {},
		"frozen": {},
	} {
		synctest.Test(t, func(t *testing.T) {
			cluster := newPair(t, nil)
			cluster.serveWeb(func(string, *http.Request) string { return body })
			second := records.AttemptID{Application: someAttempt.Application, Number: 2}
			line := openRM(t, cluster.config).Master(second, records.Token{})
			defer line.Close()
			names, known := line.(*master).inheritedBlacklist(t.Context())
			assert.Equal(t, want.names, names, body)
			assert.Equal(t, want.known, known, body)
		})
	}
}
