package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/records"
)

// The master with this role blacklists the host in one variable, and leaves that in the other alone.
const blacklistingRole, avoidedVariable, otherVariable = "blacklisting master", "AVOIDED_HOST", "OTHER_HOST"

// blacklistAndDie blacklists a host in the first attempt, and exits with no record of that. The
// second attempt reports what it knows, waits for the gate, and succeeds once it has a container on
// that host.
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
	}
	if err := errors.Join(writeReport("inherited", fmt.Sprint(inherited)), awaitGate(), m.Blacklist(nil, inherited)); err != nil {
		return err
	}
	if _, err := pending.Wait(ctx); err != nil {
		return err
	}
	return m.Finish(ctx, records.Succeeded, "")
}

// blacklistAcrossAttempts runs that master, and checks whether its second attempt inherits the host.
func (s *testEnv) blacklistAcrossAttempts(keepContainers, inherits bool) {
	app, hosts := s.managed(), s.hosts()
	app.MaxAttempts, app.KeepContainers = 2, keepContainers
	app.Env[roleVariable], app.Env[avoidedVariable], app.Env[otherVariable] = blacklistingRole, hosts[0], hosts[1]
	id := s.submit(app)
	if inherited := s.awaitReport(id, "inherited"); inherits {
		assert.Equal(s, fmt.Sprint(hosts[:1]), inherited)
		assert.Regexp(s, "blacklisted by the application|application has blacklisted", fmt.Sprint(must(s.rm.Explain(s.ctx, id))(s)),
			"a client can see the reason too")
	} else {
		assert.Equal(s, "[]", inherited)
	}
	s.openGate()
	report := must(s.rm.Wait(s.ctx, id))(s)
	assert.Equal(s, records.Succeeded, report.FinalStatus, s.whyEnded(report))
}

// Under Kerberos a master has no ticket for the web service, which alone shows the list. So it lifts
// the list, and the scenario ends only if that works.
func blacklistCarriesOver(s *testEnv) {
	s.blacklistAcrossAttempts(true, !conf.Conf(s.rm.Options().HadoopConf).Kerberos())
}

func blacklistIsForgotten(s *testEnv) { s.blacklistAcrossAttempts(false, false) }
