package skein

import (
	"cmp"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/app/spec"
)

// This file has all the ways in which an application with SkeinRules is run differently. Each function
// leaves any other application as it is.

// restartDelay is short, because Skein replaces a failed container at once. It still doubles, so that a
// service that always fails does not keep the cluster busy.
const restartDelay = 50 * time.Millisecond

// Resolve changes a copy of one of an application's services into what the reconciler is to run. Where an
// update has set a key that Skein lacks, that holds.
func Resolve(s *spec.Spec, service *spec.Service) {
	if !s.SkeinRules {
		return
	}
	defaults := spec.NewService()
	service.Control = true // Every container has the key to Skein's protocol, which allows as much.
	if service.RestartDelay == defaults.RestartDelay {
		service.RestartDelay.Duration = restartDelay
	}
	if service.LocalityWait == defaults.LocalityWait {
		service.LocalityWait.Duration = 0
	}
	if service.Restart == defaults.Restart && service.MaxRestarts == 0 {
		service.Restart = spec.RestartNever // Skein would not run it again even if the cluster took its container.
	}
	if service.Gang == spec.NoGang { // A gang's indexes are its members' ranks.
		service.Rules = risingIndexes{}
	}
}

// risingIndexes never use an index twice, so that a name such as web_3 stands for one container.
type risingIndexes struct{}

func (risingIndexes) LowestNewIndex(used int) int       { return used }
func (risingIndexes) NextIndex(_, used int) int         { return used }
func (risingIndexes) CompareForRemoval(a, b int64) int  { return cmp.Compare(a, b) }
func (risingIndexes) HoldsBackDependents(used int) bool { return used == 0 }

// AfterRemoval follows a program's removal of instances. If those were the last, and there is no
// master.script, the application has succeeded.
func AfterRemoval(r *reconcile.Reconciler) {
	if s := r.Spec(); s.SkeinRules && s.Master.Script == "" && !r.HasUnfinishedInstances() {
		r.End(api.Outcome{Status: api.Succeeded})
	}
}

// AfterMove follows the start of an attempt at another address than the last. Skein's library reads the
// address only from a container's variables, so every container is replaced, as it would be under Skein.
func AfterMove(r *reconcile.Reconciler) error {
	if !r.Spec().SkeinRules || r.Outcome() != nil {
		return nil
	}
	containers, err := r.Containers("", false)
	replaced := api.Removal{Replace: true}
	for _, container := range containers {
		if container.Service != "" {
			replaced.Containers = append(replaced.Containers, container.ID)
		}
	}
	if err != nil || len(replaced.Containers) == 0 {
		return err
	}
	return r.Stop(replaced)
}

// StartsOver reports whether an outcome, which may be nil, is set aside so that the application can run
// again from the beginning, in the attempt with the given number.
func StartsOver(s *spec.Spec, outcome *api.Outcome, attempt int) bool {
	return s.SkeinRules && outcome != nil && outcome.Status == api.Failed && attempt <= s.MaxAttempts
}
