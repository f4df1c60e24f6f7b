package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/records"
)

// The master with this role blacklists the host in one variable, and leaves that in the other alone.
const blacklistingRole, avoidedVariable, otherVariable = "blacklisting master", "AVOIDED_HOST", "OTHER_HOST"

// blacklistAndDie blacklists a host in the first attempt, and exits with no record of that. The
// second attempt reports what it knows, and succeeds once it has a container on that host.
func blacklistAndDie(ctx context.Context, m *am.Master) error {
	avoided, other := os.Getenv(avoidedVariable), os.Getenv(otherVariable)
	if m.Attempt().Number == 1 {
		if err := m.Blacklist([]string{avoided}, nil); err != nil {
			return err
		}
		// A grant proves that the change, which was made before the request, has arrived.
		if _, err := m.Request(on(other)).Wait(ctx); err != nil {
			return err
		}
		os.Exit(1)
	}
	inherited, pending := m.Blacklisted(), m.Request(on(avoided))
	if len(inherited) > 0 {
		// Two grants in a row give the scheduler time to visit every node.
		for range 2 {
			if _, err := m.Request(on(other)).Wait(ctx); err != nil {
				return err
			}
		}
		if why := pending.Why(ctx); !slices.Contains(why, "The application has blacklisted "+avoided+".") {
			return fmt.Errorf("the request was granted, or waits for another reason: %q", why)
		}
		if err := m.Blacklist(nil, inherited); err != nil {
			return err
		}
	}
	_, err := pending.Wait(ctx)
	if err = errors.Join(err, writeReport("inherited", fmt.Sprint(inherited))); err != nil {
		return err
	}
	return m.Finish(ctx, records.Succeeded, "")
}

// inheritedBlacklist returns the host that one attempt blacklisted, and the list that the next found.
func (s *testEnv) inheritedBlacklist(keepContainers bool) (avoided, inherited string) {
	app, hosts := s.managed(), s.hosts()
	app.MaxAttempts, app.KeepContainers = 2, keepContainers
	app.Env[roleVariable], app.Env[avoidedVariable], app.Env[otherVariable] = blacklistingRole, hosts[0], hosts[1]
	report := must(s.rm.Wait(s.ctx, s.submit(app)))(s)
	require.Equal(s, records.Succeeded, report.FinalStatus, s.whyEnded(report))
	return hosts[0], s.read("inherited")
}

func blacklistCarriesOver(s *testEnv) {
	avoided, inherited := s.inheritedBlacklist(true)
	if conf.Conf(s.rm.Options().HadoopConf).Kerberos() {
		// Only the web service shows the list, and a master has no ticket for that. So it lifts the list.
		avoided = ""
	}
	assert.Equal(s, "["+avoided+"]", inherited)
}

func blacklistIsForgotten(s *testEnv) {
	_, inherited := s.inheritedBlacklist(false)
	assert.Equal(s, "[]", inherited)
}
