package spec

import "cmp"

// InstanceRules make the choices about a service's instances that no key of a spec makes. Wherever a
// method takes used, that is one more than the highest index that the service has ever had.
type InstanceRules interface {
	// LowestNewIndex is where the search for a new instance's index starts.
	LowestNewIndex(used int) int
	// NextIndex is the index under which an instance goes on, once one of its containers has run and ended.
	NextIndex(index, used int) int
	// CompareForRemoval orders two instances that have got equally far, with the one to remove first
	// before the other. Each is given as a number that is higher for a newer instance.
	CompareForRemoval(a, b int64) int
	// HoldsBackDependents reports whether those that depend on the service wait, even though it has no
	// instance that is not ready.
	HoldsBackDependents(used int) bool
	// ExcusesSurvivors reports whether a container that an earlier attempt launched is replaced at no cost
	// to the service if it fails or is lost.
	ExcusesSurvivors() bool
}

// InstanceRules returns the service's Rules, or else Bobbin's own.
func (s *Service) InstanceRules() InstanceRules {
	return cmp.Or[InstanceRules](s.Rules, steadyIndexes{})
}

// steadyIndexes keep a service's indexes low and its instances old, so that a name such as web_0 lasts.
type steadyIndexes struct{}

func (steadyIndexes) LowestNewIndex(int) int           { return 0 }
func (steadyIndexes) NextIndex(index, _ int) int       { return index }
func (steadyIndexes) CompareForRemoval(a, b int64) int { return cmp.Compare(b, a) }
func (steadyIndexes) HoldsBackDependents(int) bool     { return false }
func (steadyIndexes) ExcusesSurvivors() bool           { return false }
