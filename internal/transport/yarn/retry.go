package yarn

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/records"
)

// encodeRetry takes a valid retry, whose numbers fit their fields.
func encodeRetry(retry records.Retry) *pb.ContainerRetryContext {
	if retry.Max == 0 {
		return nil
	}
	encoded := &pb.ContainerRetryContext{
		RetryPolicy:   pb.ContainerRetryPolicy_RETRY_ON_ALL_ERRORS.Enum(),
		ErrorCodes:    each(retry.ExitCodes, func(code records.ExitStatus) int32 { return int32(code) }),
		MaxRetries:    new(int32(retry.Max)),
		RetryInterval: new(int32(max(retry.DelaySeconds, 1) * 1000)),
	}
	if len(retry.ExitCodes) > 0 {
		encoded.RetryPolicy = pb.ContainerRetryPolicy_RETRY_ON_SPECIFIC_ERROR_CODES.Enum()
	}
	if retry.WindowSeconds > 0 {
		encoded.FailuresValidityInterval = new(int64(retry.WindowSeconds) * 1000)
	}
	return encoded
}

// checkRetry refuses a window on Hadoop 2, whose nodes would ignore it. Only the resource manager's web
// service tells the release. If that cannot be read, the launch goes ahead.
func (n *nm) checkRetry(ctx context.Context, retry records.Retry) error {
	if retry.WindowSeconds == 0 {
		return nil
	}
	n.learnRelease.Do(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), nodeDialTimeout)
		defer cancel()
		var err error
		if n.release, err = Version(ctx, n.config); err != nil {
			n.config.Logger.Debug("cannot tell whether the nodes honour a retry's window", "error", err)
		}
	})
	if strings.HasPrefix(n.release, "2.") {
		return fmt.Errorf("%w: %w: a retry's window needs Hadoop 3, and this is %s", records.ErrInvalid, errors.ErrUnsupported, n.release)
	}
	return nil
}
