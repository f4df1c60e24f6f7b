package am

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/records"
)

func (l *ledger) changeBlacklist(add, remove []string) error {
	if l.closed != nil {
		return l.closed
	}
	names := slices.Concat(add, remove)
	if slices.Contains(names, "") || slices.Contains(names, records.AnyLocation) {
		return fmt.Errorf(`%w: a blacklist takes hosts and racks, not "" or "*"`, records.ErrInvalid)
	}
	for _, name := range add {
		l.blacklist[name] = struct{}{}
	}
	for _, name := range remove {
		delete(l.blacklist, name)
	}
	l.unsent.blacklist = append(l.unsent.blacklist, names...)
	return nil
}

func (l *ledger) blacklisted() []string { return slices.Sorted(maps.Keys(l.blacklist)) }

// inheritBlacklist takes over what earlier attempts left on the blacklist. The resource manager's
// list is used, and no record of the master's own, because a master can die between sending a change
// and writing it down.
func (l *ledger) inheritBlacklist(registration records.Registration) {
	for _, name := range registration.Blacklist {
		l.blacklist[name] = struct{}{}
	}
	l.hiddenBlacklist = l.attempt.Number > 1 && !registration.BlacklistKnown
	// The nodes are listed until that succeeds, since their names are what there is to lift.
	l.needsNodes = l.needsNodes || l.hiddenBlacklist
}

// liftHiddenBlacklist takes a host and its rack off a blacklist that could not be read, unless this
// attempt has put them there itself. Otherwise requests could wait for ever, and nobody could say why.
func (l *ledger) liftHiddenBlacklist(host, rack string) {
	if l.hiddenBlacklist {
		l.unsent.blacklist = append(l.unsent.blacklist, host, rack)
	}
}

// blacklistReasons says how the blacklist may be holding pending requests back.
func (l *ledger) blacklistReasons() (reasons []string) {
	if l.pending == 0 {
		return nil
	}
	if len(l.blacklist) > 0 {
		reasons = append(reasons, fmt.Sprintf("The application has blacklisted %s.", strings.Join(l.blacklisted(), ", ")))
	}
	if l.hiddenBlacklist && len(l.rackOf) == 0 {
		reasons = append(reasons, "An earlier attempt's blacklist may still apply: the resource manager has shown neither that list nor its nodes.")
	}
	return reasons
}
