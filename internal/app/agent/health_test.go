package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
)

// watchForAnHour returns what the checks led to, and when. In results, "+" is a try that passes, "-" one
// that fails and "h" one that hangs. The last repeats.
func watchForAnHour(t *testing.T, readyResults, liveResults string) (events []string) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		record := func(format string, args ...any) {
			events = append(events, time.Since(began).String()+" "+fmt.Sprintf(format, args...))
		}
		checkOf := func(results string) (*spec.Check, func(context.Context) error) {
			if results == "" {
				return nil, nil
			}
			check := &spec.Check{Interval: spec.Duration{Duration: time.Second}, Timeout: spec.Duration{Duration: 5 * time.Second}, Failures: 2}
			return check, func(ctx context.Context) error {
				result := results[0]
				results = results[min(1, len(results)-1):]
				switch result {
				case '-':
					return errors.New("refused")
				case 'h':
					<-ctx.Done()
					return context.Cause(ctx)
				}
				return nil
			}
		}
		h := health{note: record, setReady: func(ready bool) { record("READY %t", ready) }, fail: func(string) { record("FAILURE") }}
		h.ready, h.tryReady = checkOf(readyResults)
		h.live, h.tryLive = checkOf(liveResults)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		h.watch(ctx)
	})
	return events
}

func TestTheFirstTriesAreQuickAndQuiet(t *testing.T) {
	assert.Equal(t, []string{"60ms READY true"}, watchForAnHour(t, "--+", ""))
}

func TestEachNewReasonForNotBeingReadyIsNotedOnce(t *testing.T) {
	assert.Equal(t, []string{"30s not ready yet: one try took over 30s", "30.02s not ready yet: refused", "30.14s READY true"},
		watchForAnHour(t, "h--+", ""))
}

func TestReadinessIsLostByFailuresInARowAndRegainedByOnePass(t *testing.T) {
	assert.Equal(t, []string{"0s READY true", "4s READY false", "4s no longer ready: refused", "7s READY true", "7s ready again"},
		watchForAnHour(t, "+-+----+", ""))
}

func TestWithoutAReadyCheckAServerHasIntervalTimesFailuresToComeUp(t *testing.T) {
	assert.Equal(t, []string{"2s FAILURE", "2s the live check failed 2 times in a row: refused"}, watchForAnHour(t, "", "-"))
	assert.Empty(t, watchForAnHour(t, "", "-+-+-+"))
}

func TestTheLiveCheckWaitsForReadinessAndBoundsEachTry(t *testing.T) {
	assert.NotContains(t, strings.Join(watchForAnHour(t, "-", "-"), "\n"), "FAILURE")
	assert.Equal(t, []string{"20ms READY true", "12.02s FAILURE", "12.02s the live check failed 2 times in a row: one try took over 5s"},
		watchForAnHour(t, "-+", "h"))
}

func TestAFailureIsOneValidLineThatFitsAReport(t *testing.T) {
	assert.Equal(t, "it failed: exit 1; its output: a b \uFFFD", sentenceOf("it failed", commandFailure{errors.New("exit 1"), "a\r\n\x00 b\t\xff\n"}))
	for shift := range 3 {
		long := strings.Repeat("x", shift) + strings.Repeat("€", 1000) + strings.Repeat("x", shift)
		for _, err := range []error{errors.New(long), commandFailure{errors.New(long), long + "\nlast"}} {
			sentence := sentenceOf("it failed", err)
			assert.True(t, utf8.ValidString(sentence), sentence)
			assert.InDelta(t, api.MaxFailureBytes-2, len(sentence), 2)
			assert.Regexp(t, `^it failed: x*€+\.\.\.(; its output: \.\.\.€+x* last)?$`, sentence)
		}
	}
}
