package yarn

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/records"
)

// A resource manager seldom refuses what it cannot do. Hadoop 2 ignores constraints, the Fair
// scheduler answers neither those nor a resize, and where opportunistic containers are off, an ask
// for one gets a guaranteed one and a demotion throws. So a master finds out before it asks.

const (
	placementAdvice  = "the site must set yarn.resourcemanager.placement-constraints.handler to scheduler or placement-processor, under the Capacity scheduler"
	noOpportunistic  = "the cluster has opportunistic containers off: the site must set yarn.resourcemanager.opportunistic-container-allocation.enabled"
	noResizeWithFair = "YARN's Fair scheduler cannot resize containers: yarn.resourcemanager.scheduler.class must name the Capacity scheduler"

	// surveyTimeout bounds the questions, because a heartbeat waits for them.
	surveyTimeout = 10 * time.Second
)

// features is what a resource manager lacks, as far as its client protocol tells.
type features struct{ isFair, lacksConstraints, lacksAttributes bool }

// support remembers what a master has found out, which also makes a repeated heartbeat the same as
// the first. Nothing is asked until the master uses one of these features.
type support struct {
	mu                 sync.Mutex
	features           *features
	labels             defaultLabels
	lacksOpportunistic bool
}

// forget follows a registration, since a restarted resource manager may have other settings.
func (s *support) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.features, s.lacksOpportunistic = nil, false
}

// features goes by the site's files where the resource manager will not answer, as under Kerberos.
func (r *rm) features(ctx context.Context) *features {
	root, err := r.rootQueue(ctx)
	if err != nil {
		return &features{isFair: strings.HasSuffix(r.conf.Get("yarn.resourcemanager.scheduler.class", ""), ".FairScheduler")}
	}
	found := &features{isFair: slices.ContainsFunc(root.GetChildQueues(), isFairQueue)}
	// Node attributes came with Hadoop 3.2. Constraints came with 3.1, as resource profiles did.
	found.lacksAttributes = isUnknownMethod(r.failover.call(ctx, "getClusterNodeAttributes", &pb.GetClusterNodeAttributesRequest{}, &pb.GetClusterNodeAttributesResponse{}))
	found.lacksConstraints = found.lacksAttributes &&
		isUnknownMethod(r.failover.call(ctx, "getResourceProfiles", &pb.GetAllResourceProfilesRequest{}, &pb.GetAllResourceProfilesResponse{}))
	return found
}

func (s *support) checkAsk(ask records.Ask) error {
	switch {
	case ask.Opportunistic && s.lacksOpportunistic:
		return records.Refusal(errors.ErrUnsupported, noOpportunistic)
	case !ask.IsConstrained():
		return nil
	case s.features.lacksConstraints:
		return records.Refusal(errors.ErrUnsupported, "placement constraints need Hadoop 3.1 or later, and %s", placementAdvice)
	case s.features.isFair:
		return records.Refusal(errors.ErrUnsupported, "YARN's Fair scheduler cannot place by constraints: %s", placementAdvice)
	case s.features.lacksAttributes && slices.ContainsFunc(ask.Constraints, testsAttribute):
		return records.Refusal(errors.ErrUnsupported, "node attributes need Hadoop 3.2 or later")
	case combinesConstraints(ask) && s.labels.labelOf(ask) != s.labels.queue:
		return records.Refusal(records.ErrInvalidResource,
			"a request with the label %q, its own or its application's, can have only one constraint, and not AnyOf or AllOf", s.labels.labelOf(ask))
	}
	return nil
}

// screen takes the updates that the cluster cannot make out of a heartbeat, and refuses them.
func (s *support) screen(request records.AllocateRequest) (_ records.AllocateRequest, refused []records.RefusedUpdate, _ error) {
	for _, ask := range request.Asks {
		if ask.IsConstrained() != request.Asks[0].IsConstrained() {
			return request, nil, records.Refusal(records.ErrInvalid, "asks with constraints or allocation tags cannot share a heartbeat with other asks")
		}
		if err := s.checkAsk(ask); err != nil {
			return request, nil, err
		}
	}
	request.Updates = slices.DeleteFunc(slices.Clone(request.Updates), func(update records.ContainerUpdate) bool {
		refusal := records.RefusedUpdate{ID: update.ID, Reason: records.UpdateUnsupported}
		switch {
		case isResize(update) && s.features.isFair:
			refusal.Message = noResizeWithFair
		case update.Type == records.Demote && s.lacksOpportunistic:
			refusal.Message = noOpportunistic
		default:
			return false
		}
		refused = append(refused, refusal)
		return true
	})
	return request, refused, nil
}

// opportunisticProbe asks for no containers, of a size that cannot be. A resource manager that offers
// opportunistic containers sets it aside unchecked. Any other refuses the heartbeat, before it has
// acted on a part of it, in words that refusedProbe matches.
var (
	opportunisticProbe = records.Ask{Location: records.AnyLocation, Opportunistic: true, Resource: records.Resource{MemoryMiB: -1, VCores: 1}}
	refusedProbe       = lazyregexp.New(`(<memory:|requestedMemory=)-1\b`)
)

// allocateSupported sends as much of a heartbeat as the cluster supports, and returns its own
// refusals of the other updates.
func (m *master) allocateSupported(ctx context.Context, whole records.AllocateRequest, response *ipc.Undecoded) ([]records.RefusedUpdate, error) {
	s := &m.support
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.features == nil && (slices.ContainsFunc(whole.Asks, records.Ask.IsConstrained) || slices.ContainsFunc(whole.Updates, isResize)) {
		bounded, cancel := context.WithTimeout(ctx, surveyTimeout)
		found, labels := m.rm.features(bounded), m.defaultLabels(bounded)
		if cancel(); ctx.Err() != nil {
			return nil, ctx.Err()
		}
		s.features, s.labels = found, labels
	}
	for {
		request, refused, err := s.screen(whole)
		if err != nil {
			return nil, err
		}
		encoded := encodeAllocate(request, s.labels)
		probes := slices.ContainsFunc(request.Asks, func(ask records.Ask) bool { return ask.Opportunistic }) ||
			slices.ContainsFunc(request.Updates, func(update records.ContainerUpdate) bool { return update.Type == records.Demote })
		if probes {
			encoded.Ask = slices.Insert(encoded.Ask, 0, encodeAsk(opportunisticProbe))
		}
		err = m.allocateConstrained(ctx, encoded, response)
		if !probes || !errors.Is(err, records.ErrInvalidResource) || !refusedProbe().MatchString(err.Error()) {
			return refused, err
		}
		s.lacksOpportunistic = true
	}
}
