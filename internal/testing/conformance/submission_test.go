package conformance

import (
	"os"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/records"
)

func tags(s *testEnv) {
	submit := func(tags ...string) (records.ApplicationID, error) {
		id, _, err := s.rm.NewApplication(s.ctx)
		require.NoError(s, err)
		return id, s.rm.Submit(s.ctx, records.Submission{ID: id, Name: s.Name(), Unmanaged: true, Tags: tags})
	}
	type refusal struct {
		tags  []string
		cause string
	}
	refusals := []refusal{
		{strings.Split("abcdefghijk", ""), "10"},
		{[]string{strings.Repeat("x", 101)}, "100"},
		{[]string{"café"}, "ASCII"},
	}
	if !strings.HasPrefix(os.Getenv("HADOOP_VERSION"), "2.") { // Hadoop 2 takes control characters.
		refusals = append(refusals, refusal{[]string{"a\tb"}, "ASCII"}, refusal{[]string{"\x7f"}, "ASCII"})
	}
	for _, refused := range refusals {
		id, err := submit(refused.tags...)
		assert.ErrorIs(s, err, records.ErrInvalid, "%q", refused.tags)
		assert.ErrorContains(s, err, refused.cause)
		_, err = s.rm.Application(s.ctx, id)
		assert.ErrorIs(s, err, records.ErrNotFound)
	}

	// Tags are a set in lower case, and the limits apply to that set.
	most := append(strings.Split("abcdefgh", ""), "a b~", strings.Repeat("x", 100))
	id := must(submit(append([]string{"A", "b"}, most...)...))(s)
	s.killAtEnd(id)
	assert.ElementsMatch(s, most, must(s.rm.Application(s.ctx, id))(s).Tags)
}

func lifetime(s *testEnv) {
	id := s.submit(am.Application{Name: s.Name(), Program: s.write("master", "#!/bin/sh\nexec sleep 600\n"), Lifetime: time.Millisecond})
	report := must(s.rm.Wait(s.ctx, id))(s)
	assert.Equal(s, records.Killed, report.FinalStatus)
	assert.Contains(s, report.Diagnostics, "lifetime")
}

func attemptWindow(s *testEnv) {
	// Each master outlasts the short window, so that no two of its failures can lie within it.
	app := am.Application{Name: s.Name(), Program: s.write("master", "#!/bin/sh\nsleep 0.2\nexit 1\n"), MaxAttempts: 2}
	app.AttemptWindow = 100 * time.Millisecond
	forgiven := s.submit(app)
	app.AttemptWindow = time.Hour
	counted := s.submit(app)

	report := must(s.rm.Application(s.ctx, forgiven))(s)
	for report.Attempt.Number < 3 {
		require.False(s, report.State.Ended(), report.Diagnostics)
		report = must(s.rm.AwaitChange(s.ctx, report))(s)
	}
	require.NoError(s, s.rm.Kill(s.ctx, forgiven, "it has outlived two failures"))
	report = must(s.rm.Wait(s.ctx, counted))(s)
	assert.Equal(s, records.ApplicationFailed, report.State)
	assert.EqualValues(s, 2, report.Attempt.Number)
}
