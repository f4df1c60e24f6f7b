package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/records"
)

// ErrCutOff is a write that failed for a reason that may pass. It also matches records.ErrUnavailable.
var ErrCutOff = fmt.Errorf("the filesystem is %w", records.ErrUnavailable)

// errProtocol is a data node's answer that makes no sense. Another node may do better.
var errProtocol = errors.New("not valid HDFS data transfer")

// final marks an error of our own that no further try would change.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

var exceptionKinds = map[string]error{
	"FileNotFoundException":            fs.ErrNotExist,
	"FileAlreadyExistsException":       fs.ErrExist,
	"AlreadyBeingCreatedException":     fs.ErrExist,
	"AccessControlException":           fs.ErrPermission,
	"InvalidPathException":             fs.ErrInvalid,
	"HadoopIllegalArgumentException":   fs.ErrInvalid,
	"ParentNotDirectoryException":      syscall.ENOTDIR,
	"PathIsNotEmptyDirectoryException": syscall.ENOTEMPTY,
	"AuthorizationException":           records.ErrDenied,
	"InvalidToken":                     records.ErrDenied,
}

// exception returns the name of the Java exception in err, or nothing.
func exception(err error) string {
	if remote, ok := errors.AsType[*ipc.RemoteError](err); ok {
		return remote.Name()
	}
	return ""
}

// isUnanswered reports whether another name node of the group might do better.
func isUnanswered(err error) bool {
	if _, isFinal := errors.AsType[final](err); err == nil || isFinal || errors.Is(err, records.ErrDenied) {
		return false
	}
	switch exception(err) {
	case "", "StandbyException", "ObserverRetryOnActiveException", "RetriableException":
		return true
	}
	return false
}

// IsPassing reports whether a later try might succeed. It is for the policy of Options.Server.
func IsPassing(err error) bool {
	switch exception(err) {
	case "SafeModeException", "NotReplicatedYetException", "RecoveryInProgressException", "RetryStartFileException":
		return !errors.Is(err, records.ErrDenied)
	}
	return isUnanswered(err) || lacksDataNodes(err)
}

// lacksDataNodes recognises a name node that has nowhere to put a block, which has no exception of
// its own.
func lacksDataNodes(err error) bool {
	remote, ok := errors.AsType[*ipc.RemoteError](err)
	return ok && remote.Name() == "IOException" && strings.Contains(remote.Message, "could only be ")
}

// explain gives an error its kind. A fault that may pass matches records.ErrUnavailable and nothing
// else, since a broken connection's io.EOF must not pass for the end of a file.
func (c *Client) explain(ctx context.Context, op, name string, err error) error {
	switch {
	case err == nil:
		return nil
	case IsPassing(err) && ctx.Err() != nil:
		return context.Cause(ctx)
	case IsPassing(err):
		return fmt.Errorf("%s is %w: %s", c.options.Server.Name, records.ErrUnavailable, strings.ReplaceAll(err.Error(), "\n", "; "))
	case errors.Is(err, records.ErrDenied):
		return err
	}
	if kind := kindOf(err); kind != nil {
		err = fmt.Errorf("%w: %w", kind, err)
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

func kindOf(err error) error {
	remote, ok := errors.AsType[*ipc.RemoteError](err)
	switch {
	case !ok:
		return nil
	case strings.HasPrefix(remote.Message, "Path is not a file"): // It comes as FileNotFoundException.
		return fs.ErrInvalid
	case strings.HasPrefix(remote.Message, "SIMPLE authentication is not enabled"): // It comes as AccessControlException.
		return records.ErrDenied
	case strings.HasPrefix(remote.Message, "rename destination directory is not empty"):
		return syscall.ENOTEMPTY
	}
	return exceptionKinds[remote.Name()]
}

// cutOff is explain for a write, which only the caller can make again.
func (c *Client) cutOff(name string, err error) error {
	if IsPassing(err) {
		return fmt.Errorf("%w: writing %s: %s", ErrCutOff, name, strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return c.explain(context.Background(), "write", name, err)
}
