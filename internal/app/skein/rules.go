package skein

import (
	"cmp"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/app/spec"
)

// This file has the decisions that differ for an application with SkeinRules, and container.go and env.go
// what its processes get. Each function leaves any other application as it is.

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
		service.Rules = instanceRules{}
	}
}

// instanceRules never use an index twice, so that a name such as web_3 stands for one container.
type instanceRules struct{}

func (instanceRules) LowestNewIndex(used int) int       { return used }
func (instanceRules) NextIndex(_, used int) int         { return used }
func (instanceRules) CompareForRemoval(a, b int64) int  { return cmp.Compare(a, b) }
func (instanceRules) HoldsBackDependents(used int) bool { return used == 0 }

// Skein's library does not wait for a master that is away, so its death may be why a container has failed.
func (instanceRules) ExcusesSurvivors() bool { return true }

// AfterRemoval follows a program's removal of instances. If those were the last, and there is no
// master.script, the application has succeeded.
func AfterRemoval(r *reconcile.Reconciler) {
	if s := r.Spec(); s.SkeinRules && s.Master.Script == "" && !r.HasUnfinishedInstances() {
		r.End(api.Outcome{Status: api.Succeeded})
	}
}

// An Inheritance is how much an attempt takes over from the one before.
type Inheritance int

// The inheritances.
const (
	Everything Inheritance = iota
	OnlyTheStore
	Nothing
)

// InheritanceOf takes an attempt's number, the outcome of the one before if it had any, and whether the
// master's address has changed. Under Skein every attempt starts from nothing. Here the store outlives a
// master, and so do containers wherever they can go on as if that had not died.
func InheritanceOf(s *spec.Spec, attempt int, outcome *api.Outcome, moved bool) Inheritance {
	switch {
	case !s.SkeinRules:
	case outcome != nil:
		if outcome.Status == api.Failed && !outcome.Requested && attempt <= s.MaxAttempts {
			return Nothing
		}
	case s.Master.Script != "":
		if s.MaxAttempts > 1 { // The script runs again from the top, and would add its containers a second time.
			return OnlyTheStore
		}
	case moved: // Skein's library reads the address only from a container's variables.
		return OnlyTheStore
	}
	return Everything
}
