package yarn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin/bobbin/records"
)

// meaning maps a Java exception to one of the errors of package records, with optional advice for
// the user. YARN throws one class for several causes, so a phrase in the message must sometimes
// decide. An empty name or phrase matches any.
type meaning struct {
	name, phrase string
	kind         error
	advice       string
}

// The first meaning that matches counts.
var meanings = []meaning{
	{name: "StandbyException", kind: records.ErrUnavailable},
	{name: "RetriableException", kind: records.ErrUnavailable},
	{name: "NMNotYetReadyException", kind: records.ErrUnavailable},
	// A resource manager looks a node's name up to make a token for it.
	{name: "UnknownHostException", kind: records.ErrUnavailable, advice: "the resource manager cannot resolve this node's name"},
	{phrase: "in the process of shutting down", kind: records.ErrUnavailable},

	{name: "ApplicationMasterNotRegisteredException", kind: records.ErrNotRegistered},
	{name: "InvalidApplicationMasterRequestException", phrase: "already registered", kind: records.ErrAlreadyRegistered},
	{name: "InvalidApplicationMasterRequestException", phrase: "Invalid responseId", kind: records.ErrOutOfSync},
	{name: "InvalidApplicationMasterRequestException", phrase: "doesn't exist in cache", kind: records.ErrAttemptEnded},
	{name: "ApplicationAttemptNotFoundException", phrase: "ApplicationMasterService cache", kind: records.ErrAttemptEnded},
	{phrase: "not found in AMRMTokenSecretManager", kind: records.ErrAttemptEnded},

	{phrase: "cannot handle placement constraints", kind: errors.ErrUnsupported, advice: placementAdvice},
	// The Capacity scheduler puts these words before each objection to a constraint.
	{name: "YarnException", phrase: ". Exception message:", kind: errors.ErrUnsupported,
		advice: "Hadoop 3.1's scheduler takes no constraint but anti-affinity within a node"},
	{phrase: "priority is not supported", kind: errors.ErrUnsupported, advice: "only the Capacity scheduler ranks applications by priority"},

	{name: "InvalidResourceRequestException", kind: records.ErrInvalidResource},
	{name: "InvalidLabelResourceRequestException", kind: records.ErrInvalidResource},
	{name: "SchedulerInvalidResourceRequestException", kind: records.ErrInvalidResource},
	{name: "SchedulerInvalidResoureRequestException", kind: records.ErrInvalidResource}, // so spelt in older releases
	{name: "YarnException", phrase: "SchedulerInvalidReso", kind: records.ErrInvalidResource},
	{name: "InvalidResourceBlacklistRequestException", kind: records.ErrInvalid},
	{name: "InvalidContainerReleaseException", kind: records.ErrInvalid},
	{name: "InvalidAuxServiceException", kind: records.ErrInvalid},
	{name: "IllegalArgumentException", kind: records.ErrInvalid},
	{name: "YarnException", phrase: "java.lang.IllegalArgumentException", kind: records.ErrInvalid}, // as for bad tags

	{name: "ApplicationNotFoundException", kind: records.ErrNotFound},
	{name: "ApplicationAttemptNotFoundException", kind: records.ErrNotFound},
	{name: "ContainerNotFoundException", kind: records.ErrNotFound},
	{phrase: "is not handled by this NodeManager", kind: records.ErrNotFound},
	{phrase: "was recently stopped on node manager", kind: records.ErrNotFound},

	{phrase: "already is running on this node", kind: records.ErrAlreadyStarted},
	{phrase: "Attempt to relaunch the same container", kind: records.ErrAlreadyStarted},
	{name: "InvalidContainerException", kind: records.ErrInvalidContainer},
	{phrase: "Invalid container token", kind: records.ErrInvalidContainer},
	{phrase: "seems to have been generated illegally", kind: records.ErrInvalidContainer},
	{phrase: "This token is expired", kind: records.ErrInvalidContainer,
		advice: "the grant was not used in time, or the node's clock is ahead of the resource manager's"},

	{phrase: "SIMPLE authentication is not enabled", kind: records.ErrDenied,
		advice: "the cluster uses Kerberos: use its own core-site.xml, which sets hadoop.security.authentication"},
	{phrase: "GSS initiate failed", kind: records.ErrDenied,
		advice: "the server refused the Kerberos ticket: check that its clock and this machine's agree, and run kinit"},
	{phrase: "is not allowed to impersonate", kind: records.ErrDenied,
		advice: "the cluster's hadoop.proxyuser settings must allow it"},
	{name: "InvalidToken", kind: records.ErrDenied,
		advice: "the token has expired or was cancelled: submit the application again"},
	{name: "SaslException", kind: records.ErrDenied},
	{name: "AccessControlException", kind: records.ErrDenied},
	{name: "AuthorizationException", kind: records.ErrDenied},
	{phrase: "AccessControlException", kind: records.ErrDenied},
	{phrase: "Unauthorized request", kind: records.ErrDenied},
	{phrase: "does not have privilege", kind: records.ErrDenied},
}

func meaningOf(exception *ipc.RemoteError) meaning {
	index := slices.IndexFunc(meanings, func(m meaning) bool {
		return (m.name == "" || m.name == exception.Name()) && strings.Contains(exception.Message, m.phrase)
	})
	if index < 0 {
		return meaning{}
	}
	return meanings[index]
}

// translate makes an exception or a failed login match an error of package records. It returns
// other errors unchanged.
func translate(err error) error {
	if errors.Is(err, kerberos.ErrNoKDC) {
		return fmt.Errorf("%w: %w", records.ErrUnavailable, err)
	}
	if errors.Is(err, ipc.ErrLogin) {
		return fmt.Errorf("%w: %w", records.ErrDenied, err)
	}
	exception, thrown := errors.AsType[*ipc.RemoteError](err)
	if !thrown {
		return err
	}
	meant := meaningOf(exception)
	message := cmp.Or(exception.Message, exception.Name())
	if meant.advice != "" {
		message += " (" + meant.advice + ")"
	}
	return &records.ServerError{Kind: meant.kind, Exception: exception.Class, Message: message}
}

// isTransient reports whether trying again, here or at another server, could succeed.
func isTransient(err error) bool {
	if exception, thrown := errors.AsType[*ipc.RemoteError](err); thrown {
		return errors.Is(meaningOf(exception).kind, records.ErrUnavailable)
	}
	if errors.Is(err, ipc.ErrLogin) {
		return errors.Is(err, kerberos.ErrNoKDC)
	}
	return err != nil && !errors.Is(err, ipc.ErrProtocol) && !errors.Is(err, ipc.ErrClosed)
}

// isUnknownMethod reports whether a server is of a release that lacks the call.
func isUnknownMethod(err error) bool {
	thrown, answered := errors.AsType[*records.ServerError](err)
	return answered && thrown.Exception == "org.apache.hadoop.ipc.RpcNoSuchMethodException"
}
