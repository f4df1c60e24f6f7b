package am

import "github.com/bobbin/bobbin/records"

// containerUpdates is what a container needs once its size or its execution type is to change.
type containerUpdates struct{}

func (l *ledger) advanceUpdates(*Container)          {}
func (l *ledger) failUpdates(*Container, error)      {}
func (l *ledger) inheritUpdates([]records.Container) {}
