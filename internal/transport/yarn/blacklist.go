package yarn

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/records"
)

// blacklistLook bounds the reading of a blacklist, which a new master waits for. A firewall may
// keep the web service from the nodes.
const blacklistLook = 10 * time.Second

// blacklistFromWeb returns the hosts and racks that a managed application's current attempt avoids,
// which RPC does not report.
func (r *rm) blacklistFromWeb(ctx context.Context, id records.AttemptID) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, blacklistLook)
	defer cancel()
	attempts, err := r.attemptsFromWeb(ctx, id.Application)
	if err != nil {
		return nil, err
	}
	for _, attempt := range attempts {
		// A caller who may not view the application gets an empty list, and no container either.
		if attempt.ID == id.Number && attempt.ContainerID != "" {
			return slices.Sorted(strings.FieldsSeq(strings.ReplaceAll(attempt.BlacklistedNodes, ",", " "))), nil
		}
	}
	return nil, fmt.Errorf("the resource manager's web service does not show the details of %s", id)
}

// inheritedBlacklist returns what earlier attempts left on the blacklist, if that can be learnt.
func (m *master) inheritedBlacklist(ctx context.Context) (names []string, known bool) {
	if m.attempt.Number == 1 {
		return nil, true
	}
	names, err := m.rm.blacklistFromWeb(ctx, m.attempt)
	if err != nil {
		m.rm.site.Logger.Info("cannot read the blacklist that earlier attempts left", "error", err)
	}
	return names, err == nil
}

// blacklistReasons names the blacklist of an application whose requests wait.
func (r *rm) blacklistReasons(ctx context.Context, application records.ApplicationReport) []string {
	switch names, err := r.blacklistFromWeb(ctx, application.Attempt); {
	case err != nil:
		return []string{fmt.Sprintf("Nodes may be blacklisted, but the list cannot be read: %v.", err)}
	case len(names) > 0:
		return []string{fmt.Sprintf("The application has blacklisted %s.", strings.Join(names, ", "))}
	}
	return nil
}
