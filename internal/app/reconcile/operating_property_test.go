package reconcile

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/records"
)

// operated is chaos for services with agents, whose user updates them.
type operated struct{ *chaos }

// drawServices returns one form of the application. Its dependencies may run either way.
func drawServices(t *rapid.T) []string {
	form := func(name string) string {
		return fmt.Sprintf("%s: restart: always, update: {timeout: 30s}, instances: %d, script: %s", name,
			rapid.IntRange(1, 3).Draw(t, "instances"), rapid.SampledFrom([]string{"a", "a", "a", "a", "b", "b", brokenScript}).Draw(t, "script"))
	}
	services := []string{form("db") + ", ready: {port: 1}", form("web") + ", ports: [http]", form("ring") + ", gang: {restart: all}, ports: [peer]"}
	dependent := rapid.IntRange(0, 1).Draw(t, "dependent")
	services[dependent] += []string{", depends: [web]", ", depends: [db]"}[dependent]
	if rapid.Bool().Draw(t, "extra") {
		services = append(services, form("extra")+", depends: [web], anti_affinity: true, stop: {}")
	}
	return services
}

func TestAnyEventsLeaveServicesAsTheirSpecWants(t *testing.T) {
	sound := []string{
		"db: restart: always, ready: {port: 1}", "web: restart: always, instances: 2, ports: [http], depends: [db]", ring + ", restart: always",
	}
	rapid.Check(t, func(t *rapid.T) {
		o := operated{&chaos{world: started(t, sound...)}}
		o.slowJournal, o.slowNodes = true, true
		o.SetReportDelay(time.Second)
		command := func(_ api.Plan, err error) {
			if err != nil {
				require.Regexp(t, "under way|no earlier spec", err.Error())
			}
			o.settle()
		}
		t.Repeat(map[string]func(*rapid.T){
			"allocate": o.allocateSome, "deliver": o.deliver, "answer": o.answer, "fail": o.failOne, "crash": o.crash, "misbehave": o.misbehave,
			"update":   func(t *rapid.T) { command(o.Update(specOf(t, drawServices(t)...), api.Update{}, unlimited, o.now)) },
			"rollback": func(*rapid.T) { command(o.Rollback(o.now)) },
			"restart": func(t *rapid.T) {
				command(o.Restart(rapid.SampledFrom([]string{"web", "ring"}).Draw(t, "service"), o.now))
			},
			"replace": func(t *rapid.T) {
				o.do(o.Stop(api.Removal{Containers: []string{o.pick(t).id.String()}, Replace: true}))
			},
			"act":  func(t *rapid.T) { o.sync(); o.act(o.pick(t).id) },
			"work": func(t *rapid.T) { o.behave(t, time.Duration(rapid.IntRange(0, 3).Draw(t, "seconds"))*time.Second) },
			"wait": func(t *rapid.T) { o.wait(time.Duration(rapid.IntRange(1, 20).Draw(t, "seconds")) * time.Second) },
			"":     o.check,
		})
		if rapid.Bool().Draw(t, "end") {
			o.End(api.Outcome{Status: api.Killed})
			o.settle()
			o.behave(t, time.Minute)
			require.True(t, o.Finished())
			return
		}
		for round := 0; o.isRollingOut(); round++ {
			require.Less(t, round, 40, "the rollout does not end")
			o.behave(t, 20*time.Second)
		}
		wanted := specOf(t, sound...)
		o.behave(t, 40*time.Second)
		command(o.Update(wanted, api.Update{}, unlimited, o.now))
		o.behave(t, 40*time.Second)
		o.requireJust(t, wanted)
	})
}

// behave lets the cluster and the agents catch up, and work for a while.
func (o operated) behave(t *rapid.T, duration time.Duration) {
	o.slowJournal, o.slowNodes = false, false
	o.sync()
	o.deliver(t)
	o.answer(t)
	for end := o.now.Add(duration); !o.now.After(end); o.wait(time.Second) {
		for _, g := range o.services {
			for id := range g.generation.lingering {
				o.Gone(id)
			}
		}
		o.run(0)
		o.check(t)
	}
	o.slowJournal, o.slowNodes = true, true
}

// misbehave has a command end or hang, or the cluster give notice.
func (o operated) misbehave(t *rapid.T) {
	victim := o.pick(t)
	live := o.live[victim.id]
	if live == nil || !live.agent.runs {
		t.Skip()
	}
	report := &live.agent.report
	switch kind := rapid.IntRange(0, 3).Draw(t, "kind"); {
	case kind == 3:
		o.Preemption(victim.id, o.now)
	case kind == 2:
		report.Failure = "hung"
	case live.spec.Gang != spec.NoGang:
		live.agent.runs, report.Exit = false, &api.CommandExit{Generation: report.Generation, Code: kind, Time: o.now}
	default:
		o.complete(victim.id, records.ExitStatus(kind))
		o.settle()
		return
	}
	o.do(o.Report(victim.id, *report, o.now))
}

func (o operated) check(t *rapid.T) {
	generations := map[int]bool{}
	for _, live := range o.live {
		if live.agent.runs && live.spec.Gang != spec.NoGang {
			generations[live.agent.orders.Generation] = true
		}
	}
	require.LessOrEqual(t, len(generations), 1, "two generations run at once")
	list, err := o.Endpoints("")
	require.NoError(t, err)
	for _, endpoint := range list.Endpoints {
		id, _ := records.ParseContainerID(endpoint.Container)
		require.Contains(t, o.live[id].agent.report.Ports, endpoint.Port)
		orders, _ := o.Orders(id)
		require.Equal(t, api.OrderRun, orders.Order, "%s is listed", endpoint.Instance)
	}
	for _, g := range o.services {
		var recount counts
		for _, in := range g.instances {
			recount[in.state]++
		}
		require.Equal(t, recount, g.counts)
	}
}

// requireJust checks that the cluster runs what a spec says, and that nothing else is left in the journal.
func (o operated) requireJust(t *rapid.T, wanted *spec.Spec) {
	require.Nil(t, o.Outcome())
	var names, running []string
	for name, service := range wanted.Services {
		require.Equal(t, service.Instances, o.service(name).Ready, "%s after %+v: %v", name, o.latestRollout(), o.why())
		for index := range service.Instances {
			names = append(names, fmt.Sprint(name, "_", index))
		}
	}
	for _, live := range o.live {
		running = append(running, live.name)
		require.True(t, spec.SameLaunch(wanted.Services[groupOf(live.Tag)], live.spec), live.name)
	}
	require.ElementsMatch(t, names, running)
	require.Len(t, o.services, len(wanted.Services))
	require.LessOrEqual(t, len(o.revisions), 3+len(wanted.Services))
	require.False(t, slices.ContainsFunc(o.services, func(g *group) bool { return g.next != nil || g.fallback != nil || g.rolling || g.trialFrom > 0 }))
	for key := range o.saved {
		require.NotContains(t, key, leavingPrefix)
	}
}
