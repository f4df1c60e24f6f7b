package yarnjson

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func withContainer(spec string) []byte {
	return []byte(`{"application-id":"application_1_0001","am-container-spec":{"commands":{"command":"true"},` + spec + `}}`)
}

func TestSubmissionsThatCannotBeHonouredAreRefused(t *testing.T) {
	for cause, body := range map[string][]byte{
		"PATTERN":      withContainer(`"local-resources":{"entry":{"key":"a","value":{"resource":"file:///a","type":"PATTERN"}}}`),
		"cannot name":  withContainer(`"environment":{"entry":{"key":"A B","value":""}}`),
		"the limit is": withContainer(`"environment":{"entry":{"key":"A","value":"` + strings.Repeat("x", maxScript) + `"}}`),
		"one label":    []byte(`{"application-id":"application_1_0001","am-container-node-label-expression":"gpu"}`),
		"memory":       []byte(`{"application-id":"application_1_0001","resource":{"memory":1.5}}`),
	} {
		_, err := ParseSubmission(body)
		assert.ErrorContains(t, err, cause)
	}
}

func TestVariablesThatMentionEachOtherAreExportedOnce(t *testing.T) {
	submission, err := ParseSubmission(withContainer(
		`"environment":{"entry":[{"key":"A","value":"$B"},{"key":"B","value":"${A}:$B"}]}`))
	require.NoError(t, err)
	assert.Equal(t, "unset BOBBIN_LAUNCH_SCRIPT\nexport B=\"${A}:$B\"\nexport A=\"$B\"\nexec bash -c \"true\"", submission.Launch.Env[scriptVariable])
}

func FuzzParseSubmission(f *testing.F) {
	f.Add(withContainer(`"environment":{"entry":[{"key":"A","value":"{{B}}"}]},"local-resources":{"entry":null}`))
	f.Add([]byte(`{"application-id":"application_1_0001","unmanaged-AM":"true","application-tags":{"tag":["a"]}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if submission, err := ParseSubmission(body); err == nil {
			assert.False(t, submission.ID.IsZero())
			assert.Equal(t, submission.Unmanaged, len(submission.Launch.Command) == 0)
		}
	})
}
