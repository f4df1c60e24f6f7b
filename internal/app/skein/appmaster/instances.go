package appmaster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/app/skein"
	"github.com/bobbin/bobbin/internal/app/skein/saved"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/records"
)

var instanceStates = map[reconcile.Phase]skeinpb.Instance_State{
	reconcile.Blocked: skeinpb.Instance_WAITING, reconcile.Unplaced: skeinpb.Instance_REQUESTED, reconcile.Placed: skeinpb.Instance_RUNNING,
	reconcile.Succeeded: skeinpb.Instance_SUCCEEDED, reconcile.Failed: skeinpb.Instance_FAILED, reconcile.Stopped: skeinpb.Instance_KILLED,
}

var unfinishedStates = []skeinpb.Instance_State{skeinpb.Instance_WAITING, skeinpb.Instance_REQUESTED, skeinpb.Instance_RUNNING}

// maxScale is the most instances that one call may add or remove. The answer lists them all, and the
// client would refuse a much longer one after the change had been made.
const maxScale = 20_000

func instanceMessage(in saved.Instance) *skeinpb.Instance {
	message := &skeinpb.Instance{
		Service: in.Service, Index: int32(in.Index), State: instanceStates[in.Phase], Container: in.Container, NodeHttpAddress: in.NodeAddress,
		StartedMillis: skeinpb.Millis(in.Started), FinishedMillis: skeinpb.Millis(in.Finished),
	}
	switch {
	case in.Phase == reconcile.Stopped:
		message.ExitMessage = "Killed on request."
	case in.Diagnostics != "":
		message.ExitMessage = strings.ToValidUTF8("The container "+in.Diagnostics, "?")
	case in.Phase == reconcile.Failed:
		message.ExitMessage = "The cluster gave it no container."
	}
	return message
}

type instanceID struct {
	service string
	index   int
}

func (s *Service) listInstances(ctx context.Context, filter *skeinpb.InstanceFilter) (*skeinpb.InstanceList, error) {
	states := filter.States
	if len(states) == 0 {
		states = unfinishedStates
	}
	return state.Read(ctx, s.State, func(parts state.Parts) (*skeinpb.InstanceList, error) {
		services := filter.Services
		if len(services) == 0 {
			services = parts.Reconciler.Spec().ServiceNames()
		}
		isWanted := make(map[string]bool, len(services))
		for _, service := range services {
			isWanted[service] = true
		}
		matches := func(service string, phase reconcile.Phase) bool {
			return isWanted[service] && slices.Contains(states, instanceStates[phase])
		}
		latest, err := latestInstances(parts, isWanted, states, matches)
		list := &skeinpb.InstanceList{}
		for _, in := range latest {
			if matches(in.Service, in.Phase) {
				list.Instances = append(list.Instances, instanceMessage(in))
			}
		}
		slices.SortFunc(list.Instances, func(a, b *skeinpb.Instance) int {
			return cmp.Or(cmp.Compare(a.Service, b.Service), cmp.Compare(a.Index, b.Index))
		})
		return list, err
	})
}

// latestInstances returns the last holder of each index of some services. Without Skein's rules, an index
// can have had several. It leaves out those that have ended unless one of the states is such a one.
func latestInstances(parts state.Parts, services map[string]bool, states []skeinpb.Instance_State,
	matches func(string, reconcile.Phase) bool) (map[instanceID]saved.Instance, error) {
	latest := map[instanceID]saved.Instance{}
	if slices.ContainsFunc(states, func(state skeinpb.Instance_State) bool { return !slices.Contains(unfinishedStates, state) }) {
		if err := parts.Skein.CheckRemembered(matches); err != nil {
			return nil, err
		}
		for _, in := range parts.Skein.Ended() {
			latest[instanceID{in.Service, in.Index}] = in
		}
	}
	for service := range services {
		unfinished, err := parts.Reconciler.Instances(service)
		if err != nil {
			return nil, err
		}
		for _, view := range unfinished {
			latest[instanceID{service, view.Index}] = saved.InstanceOf(view)
		}
	}
	return latest, nil
}

// removeInstance passes over one that has ended already.
func (s *Service) removeInstance(ctx context.Context, id *skeinpb.InstanceID) (*skeinpb.Empty, error) {
	return s.change(ctx, func(r *reconcile.Reconciler) error {
		unfinished, err := r.IsUnfinished(id.Service, int(id.Index))
		if err != nil || !unfinished {
			return err
		}
		if err := r.Scale(id.Service, api.Scale{Remove: []string{fmt.Sprintf("%s_%d", id.Service, id.Index)}}); err != nil {
			return err
		}
		skein.AfterRemoval(r)
		return nil
	})
}

// scale answers with the instances that it has added or removed.
func (s *Service) scale(ctx context.Context, scale *skeinpb.Scale) (*skeinpb.InstanceList, error) {
	if scale.Count != 0 && scale.Delta != 0 {
		return nil, records.Refusal(records.ErrInvalid, "give either a count or a delta, not both")
	}
	return state.Change(ctx, s.State, func(parts state.Parts) (*skeinpb.InstanceList, error) {
		r := parts.Reconciler
		before, err := r.Instances(scale.Service)
		if err != nil {
			return nil, err
		}
		count := int(scale.Count)
		if scale.Delta != 0 {
			count = max(0, len(before)+int(scale.Delta))
		}
		if count >= 0 && max(count-len(before), len(before)-count) > maxScale {
			return nil, records.Refusal(records.ErrTooLarge, "one call can add or remove up to %d containers", maxScale)
		}
		if err := r.Scale(scale.Service, api.Scale{Instances: &count}); err != nil {
			return nil, err
		}
		after, err := r.Instances(scale.Service)
		list := &skeinpb.InstanceList{}
		for _, added := range without(after, before) {
			list.Instances = append(list.Instances, instanceMessage(saved.InstanceOf(added)))
		}
		for _, removed := range without(before, after) {
			removed.Phase = reconcile.Stopped
			list.Instances = append(list.Instances, instanceMessage(saved.InstanceOf(removed).At(parts.Now)))
		}
		if count < len(before) {
			skein.AfterRemoval(r)
		}
		s.Logger.Info("scaled", "service", scale.Service, "instances", count)
		return list, err
	})
}

// without takes two lists in order of index.
func without(all, others []reconcile.Instance) []reconcile.Instance {
	return slices.DeleteFunc(slices.Clone(all), func(in reconcile.Instance) bool {
		_, found := slices.BinarySearchFunc(others, in, func(a, b reconcile.Instance) int { return cmp.Compare(a.Index, b.Index) })
		return found
	})
}

func (s *Service) addInstance(ctx context.Context, wanted *skeinpb.NewInstance) (*skeinpb.Instance, error) {
	if err := specfile.CheckEnv(wanted.Env); err != nil {
		return nil, records.Refusal(records.ErrInvalid, "%v", err)
	}
	return state.Change(ctx, s.State, func(parts state.Parts) (*skeinpb.Instance, error) {
		added, err := parts.Reconciler.AddInstance(wanted.Service, wanted.Env)
		return instanceMessage(saved.InstanceOf(added)), err
	})
}
