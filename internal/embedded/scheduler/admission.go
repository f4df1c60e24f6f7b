package scheduler

import "slices"

// A pool may limit how many applications run in it and under it. Those past the limit are held
// back: they are granted nothing, not even a master, until others have left.

// enter is called when an application joins a pool. One that is moved there with containers goes on
// running, even past the limit.
func (s *Scheduler) enter(a *app) {
	if a.grants == 0 {
		s.admitHeldBack()
	}
	if a.grants > 0 || a.pool.fullOfApplications() == nil {
		s.setAdmitted(a, true)
	} else {
		s.heldBack = append(s.heldBack, a)
	}
}

// leave is called when an application is removed, and before it moves. Its place is not filled
// yet, since a move may keep it under the same parent.
func (s *Scheduler) leave(a *app) {
	if a.admitted {
		s.setAdmitted(a, false)
		s.placesFreed = true
	} else {
		s.heldBack = without(s.heldBack, a)
	}
}

// admitHeldBack admits the applications for which there is now a place, oldest first.
func (s *Scheduler) admitHeldBack() {
	if !s.placesFreed {
		return
	}
	s.placesFreed = false
	s.heldBack = slices.DeleteFunc(s.heldBack, func(a *app) bool {
		if a.pool.fullOfApplications() == nil {
			s.setAdmitted(a, true)
		}
		return a.admitted
	})
}

func (s *Scheduler) setAdmitted(a *app, admitted bool) {
	change := -1
	if a.admitted = admitted; admitted {
		change = 1
	}
	if a.pool.admitted == 0 || a.pool.admitted+change == 0 {
		s.nominal = nil // Only pools with applications have a share.
	}
	for p := a.pool; p != nil; p = p.parent {
		p.admitted += change
	}
}

// fullOfApplications returns p or the nearest parent that may admit no more applications, if any.
func (p *pool) fullOfApplications() *pool {
	for p != nil && (p.settings.MaxApplications == nil || p.admitted < *p.settings.MaxApplications) {
		p = p.parent
	}
	return p
}
