package reconcile

import "time"

// InheritBlacklist takes the hosts that earlier attempts left on the cluster's blacklist. Each is
// treated as if it had just failed, so it comes off the list after blacklistTime, or sooner if the
// application needs it. That is first judged once the nodes have been listed.
func (r *Reconciler) InheritBlacklist(hosts []string, now time.Time) {
	t := &r.nodes
	for _, host := range hosts {
		t.failingHosts[host], t.blacklisted[host] = now.Add(blacklistTime), true
		r.at(t.failingHosts[host], func(time.Time) { t.changed = true })
	}
}
