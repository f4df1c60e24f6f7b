package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/retry"
)

const (
	// checkTime bounds one try of a ready check.
	checkTime = 30 * time.Second
	// firstPause doubles up to the check's interval, since most servers are up
	// within moments.
	firstPause = 20 * time.Millisecond
)

// health decides when a running command is checked, and what the results mean.
type health struct {
	// ready and live are nil for a check that the service lacks.
	ready, live       *spec.Check
	tryReady, tryLive func(context.Context) error

	setReady func(bool)
	fail     func(why string)
	note     func(format string, args ...any)
}

// watch runs the checks until ctx ends, or none is left to run.
func (h health) watch(ctx context.Context) {
	var checks sync.WaitGroup
	defer checks.Wait()
	if h.ready != nil {
		if h.awaitReady(ctx) != nil {
			return
		}
		h.setReady(true)
		checks.Go(func() { h.keepReady(ctx) })
	}
	if h.live != nil {
		h.keepAlive(ctx)
	}
}

// awaitReady returns once the check passes. After the quick early tries, it
// notes each failure that differs from the one before.
func (h health) awaitReady(ctx context.Context) error {
	began, noted := time.Now(), ""
	policy := retry.Policy{First: firstPause, Longest: h.ready.Interval.Duration, Notify: func(err error) {
		if time.Since(began)+firstPause >= h.ready.Interval.Duration && err.Error() != noted {
			noted = err.Error()
			h.note("not ready yet: %v", err)
		}
	}}
	return policy.Do(ctx, func() error { return tryFor(ctx, checkTime, h.tryReady) })
}

func (h health) keepReady(ctx context.Context) {
	for failures := 0; clock.Sleep(ctx, h.ready.Interval.Duration) == nil; {
		err := tryFor(ctx, checkTime, h.tryReady)
		switch wasReady := failures < h.ready.Failures; {
		case ctx.Err() != nil:
		case err == nil:
			if failures = 0; !wasReady {
				h.setReady(true)
				h.note("ready again")
			}
		case wasReady:
			if failures++; failures == h.ready.Failures {
				h.setReady(false)
				h.note("%s", sentenceOf("no longer ready", err))
			}
		}
	}
}

// keepAlive waits before the first try too, which gives a server interval times failures to come up.
func (h health) keepAlive(ctx context.Context) {
	for failures := 0; clock.Sleep(ctx, h.live.Interval.Duration) == nil; {
		err := tryFor(ctx, h.live.Timeout.Duration, h.tryLive)
		if err == nil || ctx.Err() != nil {
			failures = 0
		} else if failures++; failures == h.live.Failures {
			what := api.LiveCheckFailed
			if failures > 1 {
				what += fmt.Sprintf(" %d times in a row", failures)
			}
			why := sentenceOf(what, err)
			h.fail(why)
			h.note("%s", why)
			return
		}
	}
}

func tryFor(ctx context.Context, limit time.Duration, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, tooSlow(limit))
	defer cancel()
	return try(ctx)
}

// tooSlow is the failure of a try that has had this much time.
type tooSlow time.Duration

func (limit tooSlow) Error() string { return fmt.Sprintf("one try took over %s", time.Duration(limit)) }

// sentenceOf tells of a failed check in one line that fits a report. Of a command's output it keeps the end.
func sentenceOf(what string, err error) string {
	const ellipsis, before = "...", api.BeforeCheckOutput
	sentence, output := what+": "+oneLine(err.Error()), ""
	if failure, ok := errors.AsType[commandFailure](err); ok {
		output = oneLine(failure.output)
	}
	room := api.MaxFailureBytes
	if output != "" {
		room /= 2
	}
	if len(sentence) > room {
		sentence = strings.ToValidUTF8(sentence[:room-len(ellipsis)], "") + ellipsis
	}
	if output == "" {
		return sentence
	}
	if room = api.MaxFailureBytes - len(sentence) - len(before); len(output) > room {
		output = ellipsis + strings.ToValidUTF8(output[len(output)-room+len(ellipsis):], "")
	}
	return sentence + before + output
}

// oneLine returns valid UTF-8, with one space for each run of spaces and control characters.
func oneLine(text string) string {
	isGap := func(char rune) bool { return unicode.IsSpace(char) || unicode.IsControl(char) }
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "\uFFFD"), isGap), " ")
}
