package yarn

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/records"
)

func (r *rm) NewApplication(ctx context.Context) (records.ApplicationID, records.Resource, error) {
	var response pb.GetNewApplicationResponse
	err := r.failover.call(ctx, "getNewApplication", &pb.GetNewApplicationRequest{}, &response)
	return decodeApplicationID(response.ApplicationId), decodeMaximum(response.MaximumCapability), err
}

// Submit returns once the resource manager has stored the application. One that fails over before
// then forgets it, and is sent it again.
func (r *rm) Submit(ctx context.Context, submission records.Submission) error {
	request, err := r.submitRequest(ctx, submission)
	if err != nil {
		return err
	}
	const maxSubmissions = 3
	for range maxSubmissions {
		if err := r.failover.call(ctx, "submitApplication", request, &pb.SubmitApplicationResponse{}); err != nil {
			return err
		}
		if err = r.awaitStored(ctx, submission.ID); !errors.Is(err, records.ErrNotFound) {
			break
		}
	}
	return err
}

func (r *rm) awaitStored(ctx context.Context, id records.ApplicationID) error {
	return poll(ctx, func() (bool, error) {
		application, err := r.Application(ctx, id)
		return application.State != records.ApplicationNew && application.State != records.ApplicationNewSaving, err
	})
}

func (r *rm) submitRequest(ctx context.Context, submission records.Submission) (*pb.SubmitApplicationRequest, error) {
	acls, err := encodeACLs(submission.View, submission.Modify)
	if err != nil {
		return nil, err
	}
	// YARN wants a launch context, for the ACLs and tokens, even when it launches nothing.
	launch := &pb.ContainerLaunchContext{}
	if len(submission.Launch.Credentials) > 0 {
		launch.Tokens = submission.Launch.Credentials
	}
	if !submission.Unmanaged {
		if launch, err = encodeLaunchOf(submission); err != nil {
			return nil, err
		}
		if launch.Tokens, err = r.withDelegation(ctx, launch.Tokens); err != nil {
			return nil, fmt.Errorf("get the master's delegation token: %w", err)
		}
		if submission.Resource, err = r.fitMaster(ctx, submission.Resource); err != nil {
			return nil, err
		}
	}
	launch.ApplicationAcls = acls
	held, err := r.login.HeldTokens()
	if err != nil {
		return nil, err
	}
	return &pb.SubmitApplicationRequest{ApplicationSubmissionContext: &pb.ApplicationSubmissionContext{
		ApplicationId:       encodeApplicationID(submission.ID),
		ApplicationName:     optional(submission.Name),
		ApplicationType:     optional(submission.Type),
		ApplicationTags:     each(submission.Tags, strings.ToLower), // as Java's client does; filters match no other case
		Queue:               optional(submission.Queue),
		NodeLabelExpression: optional(submission.Label),
		Resource:            encodeResource(submission.Resource),
		AmContainerSpec:     launch,
		UnmanagedAm:         &submission.Unmanaged,
		MaxAppAttempts:      clamped(submission.MaxAttempts),
		Priority:            encodeApplicationPriority(submission.Priority),
		ApplicationTimeouts: encodeLifetime(submission.LifetimeSeconds),

		AttemptFailuresValidityInterval:         encodeWindow(submission.AttemptWindowMillis),
		LogAggregationContext:                   encodeRolledLogs(submission.RolledLogs),
		KeepContainersAcrossApplicationAttempts: &submission.KeepContainers,
		// Tokens that the caller already held are still the caller's when this application ends.
		CancelTokensWhenComplete: new(len(held) == 0),
	}}, nil
}

// encodeApplicationPriority leaves out a priority of 0, so that the queue's default applies.
func encodeApplicationPriority(priority int32) *pb.Priority {
	if priority == 0 {
		return nil
	}
	return &pb.Priority{Priority: &priority}
}

func encodeLifetime(seconds int64) []*pb.ApplicationTimeoutMap {
	if seconds == 0 {
		return nil
	}
	return []*pb.ApplicationTimeoutMap{{ApplicationTimeoutType: pb.ApplicationTimeoutType_APP_TIMEOUT_LIFETIME.Enum(), Timeout: &seconds}}
}

func encodeWindow(millis int64) *int64 {
	if millis == 0 {
		return nil
	}
	return &millis
}

// encodeRolledLogs keeps the log that notes a success on its node. A node that rolls would otherwise
// take it soon after its container's end, perhaps before the next master has asked.
func encodeRolledLogs(pattern string) *pb.LogAggregationContext {
	if pattern == "" {
		return nil
	}
	return &pb.LogAggregationContext{RolledLogsIncludePattern: &pattern, ExcludePattern: new("^" + regexp.QuoteMeta(successLog) + "$")}
}

func (r *rm) fitMaster(ctx context.Context, size records.Resource) (records.Resource, error) {
	info, err := r.Info(ctx)
	size.VCores = max(size.VCores, 1)
	if fitted := r.site.Knowing(info).FitGoProgram(size.MemoryMiB); fitted > size.MemoryMiB {
		r.site.Logger.Warn("raised the master's memory to pass the cluster's virtual memory check", "fromMiB", size.MemoryMiB, "toMiB", fitted)
		size.MemoryMiB = fitted
	}
	return size, err
}

// withDelegation adds, on a secure cluster, the token with which the master can list nodes and
// queues. The resource manager renews it.
func (r *rm) withDelegation(ctx context.Context, file []byte) ([]byte, error) {
	if !r.conf.Kerberos() {
		return file, nil
	}
	// A process that logs in with a token is not allowed to get another, so it passes its own on.
	token, err := r.delegation(ctx)
	if token == nil && err == nil {
		token, err = r.newDelegation(ctx)
	}
	var credentials tokens.Credentials
	if err == nil && len(file) > 0 {
		credentials, err = tokens.Parse(file)
	}
	if err != nil {
		return nil, err
	}
	token.Alias = tokens.MasterOnly
	return credentials.With(*token).Marshal(), nil
}

func (r *rm) newDelegation(ctx context.Context) (*tokens.Token, error) {
	renewer, err := r.login.Renewer()
	if err != nil {
		return nil, err
	}
	var response pb.GetDelegationTokenResponse
	if err := r.failover.call(ctx, "getDelegationToken", &pb.GetDelegationTokenRequest{Renewer: &renewer}, &response); err != nil {
		return nil, err
	}
	token := loginToken(decodeToken(response.Token))
	token.Service = strings.Join(r.tokenServices(ctx), ",")
	return token, nil
}

func encodeACLs(view, modify records.ACL) ([]*pb.ApplicationACLMap, error) {
	for _, name := range slices.Concat(view.Users, view.Groups, modify.Users, modify.Groups) {
		if name == "" || strings.ContainsAny(name, ", ") {
			return nil, fmt.Errorf("%w: an ACL cannot hold the name %q", records.ErrInvalid, name)
		}
	}
	return []*pb.ApplicationACLMap{
		{AccessType: pb.ApplicationAccessType_APPACCESS_VIEW_APP.Enum(), Acl: new(encodeACL(view))},
		{AccessType: pb.ApplicationAccessType_APPACCESS_MODIFY_APP.Enum(), Acl: new(encodeACL(modify))},
	}, nil
}

// encodeACL writes users, a space, and groups. A lone space admits only the owner and administrators.
func encodeACL(acl records.ACL) string {
	if slices.Contains(acl.Users, "*") || slices.Contains(acl.Groups, "*") {
		return "*"
	}
	return strings.Join(acl.Users, ",") + " " + strings.Join(acl.Groups, ",")
}
