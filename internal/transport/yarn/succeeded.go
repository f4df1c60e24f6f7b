package yarn

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

// A node forgets an aborted container within moments of its end, sooner than another master can start.
// So container.sh notes a success in a log that the node has already made for its own remarks.
const (
	successLog  = "prelaunch.out"
	successNote = "bobbin: the command succeeded"
	// maxSuccessLog is far more than the few lines that the node writes there.
	maxSuccessLog = 64 << 10
)

var errNotEnded = errors.New("the container has not ended")

func (n *nm) Succeeded(ctx context.Context, container records.Container) (bool, error) {
	var remarks []byte
	again := func(err error) bool { return errors.Is(err, errNotEnded) || errors.Is(err, records.ErrUnavailable) }
	err := retry.Policy{First: 20 * time.Millisecond, Longest: 200 * time.Millisecond, While: again}.Do(ctx, func() error {
		if ended, err := n.logs.Ended(ctx, container); err != nil {
			return err
		} else if !ended {
			return errNotEnded
		}
		log, err := n.logs.ReadLog(ctx, container, successLog, 0)
		if err != nil {
			return err
		}
		defer log.Close()
		remarks, err = io.ReadAll(io.LimitReader(log, maxSuccessLog))
		return err
	})
	if errors.Is(err, records.ErrNotFound) { // It was never started.
		return false, nil
	}
	return err == nil && bytes.Contains(remarks, []byte(successNote)), err
}
