package yarn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

type rm struct {
	site     site.Config
	conf     conf.Conf
	managers []conf.ResourceManager
	login    *login.Login
	failover *failover
	web      lazyWeb
	labels   labelTable
}

// NewRM returns a client of the resource managers in a resolved configuration. It connects at the first call.
func NewRM(config site.Config) (transport.RM, error) {
	r, err := newRM(config)
	if err != nil {
		return nil, err
	}
	return r, nil
}

func newRM(config site.Config) (*rm, error) {
	r := &rm{site: config, conf: config.HadoopConf, login: login.New(config.Login())}
	var err error
	if r.managers, err = r.conf.ResourceManagers(); err != nil {
		return nil, err
	}
	r.web.login = r.login
	r.failover = r.newFailover(clientProtocol, each(r.managers, func(m conf.ResourceManager) string { return m.Client }), r.connect)
	return r, nil
}

// connect logs in with a delegation token if the process has one, as Hadoop's clients do.
func (r *rm) connect(ctx context.Context, address string) (net.Conn, error) {
	token, err := r.delegation(ctx)
	if err != nil {
		return nil, err
	}
	return r.login.Connect(ctx, login.Service{Address: address, Protocol: clientProtocol, PrincipalKey: login.RMPrincipalKey, Token: token})
}

// delegation returns the process's token for these resource managers, or nil.
func (r *rm) delegation(ctx context.Context) (*tokens.Token, error) {
	if held, err := r.login.HeldTokens(); len(held) == 0 {
		return nil, err
	}
	return r.login.TokenFor(tokens.KindRM, r.tokenServices(ctx)...)
}

// tokenServices returns the names by which a token may refer to the resource managers. Java uses
// IP addresses, unless the site says otherwise. Host names also serve on a machine that resolves
// them differently, or cannot resolve a standby's.
func (r *rm) tokenServices(ctx context.Context) (services []string) {
	for _, manager := range r.managers {
		host, port, _ := net.SplitHostPort(manager.Client)
		addresses, _ := net.DefaultResolver.LookupIP(ctx, "ip4", host) // Hadoop's daemons prefer IPv4.
		for _, name := range append([]string{host, strings.ToLower(host)}, each(addresses, net.IP.String)...) {
			if service := net.JoinHostPort(name, port); !slices.Contains(services, service) {
				services = append(services, service)
			}
		}
	}
	return services
}

// Info gives neither the version nor the start, which RPC does not tell.
//
// Before Hadoop 3.2, nodes check virtual memory unless a site turns that off. The version is not in
// a site's files, and the web service may be out of reach. But node attributes came with the same
// release, so a resource manager that does not know the call for them is an older one.
func (r *rm) Info(ctx context.Context) (records.ClusterInfo, error) {
	err := r.failover.call(ctx, "getClusterNodeAttributes", &pb.GetClusterNodeAttributesRequest{}, &pb.GetClusterNodeAttributesResponse{})
	isOld := isUnknownMethod(err)
	if thrown, answered := errors.AsType[*records.ServerError](err); answered && thrown.Kind == nil {
		err = nil // A federation's router, for one, may know the call and not offer it.
	}
	return records.ClusterInfo{ChecksVirtualMemory: r.site.ChecksVirtualMemory(isOld)}, err
}

func (r *rm) report(ctx context.Context, id records.ApplicationID) (*pb.ApplicationReport, error) {
	var response pb.GetApplicationReportResponse
	err := r.failover.call(ctx, "getApplicationReport", &pb.GetApplicationReportRequest{ApplicationId: encodeApplicationID(id)}, &response)
	return response.ApplicationReport, err
}

func (r *rm) Application(ctx context.Context, id records.ApplicationID) (records.ApplicationReport, error) {
	report, err := r.report(ctx, id)
	if err != nil {
		return records.ApplicationReport{}, err
	}
	return decodeApplication(report), nil
}

func (r *rm) AwaitChange(ctx context.Context, known records.ApplicationReport) (now records.ApplicationReport, err error) {
	pace := progressPace{first: known.Progress, latest: known.Progress}
	err = pollPaced(ctx, func(waited time.Duration) time.Duration { return pace.pause(waited, now.Progress) }, func() (bool, error) {
		now, err = r.Application(ctx, known.ID)
		return now.State != known.State || now.Attempt != known.Attempt ||
			now.Host != known.Host || now.Port != known.Port || now.Diagnostics != known.Diagnostics, err
	})
	return now, err
}

// Applications applies the limit itself, because YARN's would keep an arbitrary few, not the newest.
func (r *rm) Applications(ctx context.Context, filter records.ApplicationFilter) ([]records.ApplicationReport, error) {
	request := &pb.GetApplicationsRequest{ApplicationTypes: filter.Types, ApplicationTags: each(filter.Tags, strings.ToLower)}
	for _, state := range filter.States {
		number, known := pb.YarnApplicationState_value[string(state)]
		if !known {
			return nil, fmt.Errorf("%w: %q is not an application state", records.ErrInvalid, state)
		}
		request.ApplicationStates = append(request.ApplicationStates, pb.YarnApplicationState(number))
	}
	if filter.User != "" {
		request.Users = []string{filter.User}
	}
	var response pb.GetApplicationsResponse
	if err := r.failover.call(ctx, "getApplications", request, &response); err != nil {
		return nil, err
	}
	applications := slices.DeleteFunc(each(response.Applications, decodeApplication), func(application records.ApplicationReport) bool {
		return filter.Queue != "" && !inQueue(application.Queue, decodeQueue(filter.Queue))
	})
	slices.SortFunc(applications, func(a, b records.ApplicationReport) int { return a.ID.Compare(b.ID) })
	if filter.Limit > 0 {
		applications = applications[max(len(applications)-filter.Limit, 0):]
	}
	return applications, nil
}

// inQueue reports whether two names mean the same queue. Either may be only the last part of the
// queue's path, which the Capacity scheduler accepts and older releases report.
func inQueue(path, name string) bool {
	return path == name || strings.HasSuffix(path, "."+name) || strings.HasSuffix(name, "."+path)
}

func (r *rm) attemptReports(ctx context.Context, id records.ApplicationID) ([]*pb.ApplicationAttemptReport, error) {
	var response pb.GetApplicationAttemptsResponse
	err := r.failover.call(ctx, "getApplicationAttempts", &pb.GetApplicationAttemptsRequest{ApplicationId: encodeApplicationID(id)}, &response)
	return response.ApplicationAttempts, err
}

// Attempts finds a running master's node by RPC. Only the web service remembers that of an ended one.
func (r *rm) Attempts(ctx context.Context, id records.ApplicationID) ([]records.Attempt, error) {
	reports, err := r.attemptReports(ctx, id)
	attempts := each(reports, decodeAttempt)
	slices.SortFunc(attempts, func(a, b records.Attempt) int { return a.ID.Compare(b.ID) })
	remembered := sync.OnceValue(func() map[records.ContainerID]records.Container { return r.mastersFromWeb(ctx, id) })
	for i := range attempts {
		master := &attempts[i].Master
		if master.ID.IsZero() {
			continue
		}
		var response pb.GetContainerReportResponse
		request := &pb.GetContainerReportRequest{ContainerId: encodeContainerID(master.ID)}
		if r.failover.call(ctx, "getContainerReport", request, &response) == nil {
			*master = decodeContainerReport(response.ContainerReport).Container
		} else if found, known := remembered()[master.ID]; known {
			*master = found
		}
	}
	return attempts, cmp.Or(err, ctx.Err())
}

// Containers asks about the last attempt alone, which inherits any that earlier ones left running.
func (r *rm) Containers(ctx context.Context, id records.ApplicationID) ([]records.ContainerReport, error) {
	application, err := r.Application(ctx, id)
	if err != nil || application.Attempt.IsZero() {
		return nil, err
	}
	var response pb.GetContainersResponse
	err = r.failover.call(ctx, "getContainers", &pb.GetContainersRequest{ApplicationAttemptId: encodeAttemptID(application.Attempt)}, &response)
	reports := each(response.Containers, decodeContainerReport)
	slices.SortFunc(reports, func(a, b records.ContainerReport) int { return a.Container.ID.Compare(b.Container.ID) })
	return reports, err
}

func (r *rm) Kill(ctx context.Context, id records.ApplicationID, diagnostics string) error {
	request := &pb.KillApplicationRequest{ApplicationId: encodeApplicationID(id), Diagnostics: optional(diagnostics)}
	return poll(ctx, func() (bool, error) {
		var response pb.KillApplicationResponse
		if err := r.failover.call(ctx, "forceKillApplication", request, &response); err != nil || !response.GetIsKillCompleted() {
			return false, err
		}
		// For an unmanaged application YARN says "completed" at once, before the kill has acted.
		application, err := r.Application(ctx, id)
		return application.State.Ended(), err
	})
}

func (r *rm) SetPriority(ctx context.Context, id records.ApplicationID, priority int32) (int32, error) {
	var response pb.UpdateApplicationPriorityResponse
	request := &pb.UpdateApplicationPriorityRequest{ApplicationId: encodeApplicationID(id), ApplicationPriority: &pb.Priority{Priority: &priority}}
	err := r.failover.call(ctx, "updateApplicationPriority", request, &response)
	if thrown, ok := errors.AsType[*records.ServerError](err); ok && strings.Contains(thrown.Message, "state cannot update priority") {
		// The application is still on its way to the scheduler.
		if err := poll(ctx, func() (bool, error) {
			report, err := r.Application(ctx, id)
			return !slices.Contains(beforeAccepted, report.State), err
		}); err != nil {
			return 0, err
		}
		err = r.failover.call(ctx, "updateApplicationPriority", request, &response)
	}
	return response.GetApplicationPriority().GetPriority(), err
}

var beforeAccepted = []records.ApplicationState{records.ApplicationNew, records.ApplicationNewSaving, records.ApplicationSubmitted}

func (r *rm) Nodes(ctx context.Context) ([]records.Node, error) {
	var response pb.GetClusterNodesResponse
	err := r.failover.call(ctx, "getClusterNodes", &pb.GetClusterNodesRequest{}, &response)
	nodes := each(response.NodeReports, decodeNode)
	slices.SortFunc(nodes, func(a, b records.Node) int { return cmp.Compare(a.ID, b.ID) })
	if err == nil {
		err = r.markNonExclusive(ctx, nodes)
	}
	return nodes, err
}

func (r *rm) Close() error {
	r.web.close()
	return r.failover.close()
}
