package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/yarn"
	"github.com/bobbin/bobbin/records"
)

// listedQueues is how many names a line offers in place of an unknown queue.
const listedQueues = 10

func (e *examination) resourceManager(ctx context.Context) finding {
	info, err := e.rm.Info(ctx)
	if !e.site.Capabilities().NeedsHadoopLogin {
		if err != nil {
			return failure(err, "start it with `bobbin cluster`")
		}
		return found(Passed, "bobbin %s", info.Version)
	}
	if errors.Is(err, records.ErrDenied) {
		return failure(err, "")
	} else if err != nil {
		return failure(err, "check that it runs, and that yarn.resourcemanager.address or .hostname in yarn-site.xml names it")
	}
	managers, _ := conf.Conf(e.site.HadoopConf).ResourceManagers() // The client was made from them.
	var addresses []string
	for _, manager := range managers {
		addresses = append(addresses, manager.Client)
	}
	where := strings.Join(addresses, " or ")
	version, err := yarn.Version(ctx, e.site)
	if err != nil {
		return found(Warning, "it answers at %s, but its web service, which `why` and the logs of ended masters need, does not: %s; "+
			"check yarn.resourcemanager.webapp.address and yarn.http.policy", where, reason(err))
	}
	return found(Passed, "Hadoop %s at %s", version, where)
}

func (e *examination) nodes(ctx context.Context) finding {
	nodes, err := e.rm.Nodes(ctx)
	if err != nil {
		return failure(err, "")
	}
	all := len(nodes)
	nodes = slices.DeleteFunc(nodes, func(node records.Node) bool { return node.State != records.NodeRunning })
	if len(nodes) == 0 {
		return found(Failed, "none is running; `bobbin nodes` shows the state of each that the cluster knows")
	}
	_, largest, err := e.rm.NewApplication(ctx)
	if err != nil {
		return failure(err, "")
	}
	cluster, err := staging.SiteOf(ctx, e.rm)
	if err != nil {
		return failure(err, "")
	}
	detail := fmt.Sprintf("%d of %d running; the largest container is %s", len(nodes), all, largest)
	master := spec.New().Master.Resources.Resource()
	if fitted := cluster.FitGoProgram(master.MemoryMiB); fitted > master.MemoryMiB {
		master.MemoryMiB = fitted
		detail += fmt.Sprintf("; they limit virtual memory, so a master asks for %d MiB", fitted)
	}
	if !largest.IsZero() && !master.FitsIn(largest) {
		return found(Failed, "%s, and a master needs %s; raise yarn.scheduler.maximum-allocation-mb, or the nodes' size", detail, master)
	}
	return found(Passed, "%s", detail)
}

func (e *examination) queue(ctx context.Context) finding {
	pools, err := e.rm.Pools(ctx)
	if err != nil {
		return failure(err, "")
	}
	name := strings.TrimPrefix(e.Queue, "root.")
	var access yarn.QueueAccess
	if e.site.Capabilities().NeedsHadoopLogin {
		if access, err = yarn.CheckQueue(ctx, e.site, name); err != nil {
			return failure(err, "")
		}
	}
	index := slices.IndexFunc(pools, func(pool records.Pool) bool { return pool.Name == name })
	if index < 0 {
		index = slices.IndexFunc(pools, func(pool records.Pool) bool { return strings.HasSuffix(pool.Name, "."+name) })
	}
	switch {
	case index < 0:
		return unknownQueue(name, pools, access.MadeOnDemand)
	case access.Stopped:
		return found(Failed, "%s is stopped; pick another with --queue", name)
	case access.Forbidden:
		return found(Failed, "you may not submit to %s; pick another with --queue, or ask to be added to its ACL", name)
	}
	nodes, err := e.rm.Nodes(ctx)
	if err != nil {
		return failure(err, "")
	}
	return describeQueue(pools[index], nodes)
}

func unknownQueue(name string, pools []records.Pool, madeOnDemand bool) finding {
	var names []string
	for _, pool := range pools[:min(len(pools), listedQueues)] {
		names = append(names, pool.Name)
	}
	if len(pools) > listedQueues {
		names = append(names, "the others in `bobbin pools`")
	}
	if madeOnDemand {
		return found(Warning, "there is no queue %q yet, and the Fair scheduler's rules decide whether to make it; there are %s", name, strings.Join(names, ", "))
	}
	missing := found(Failed, "there is no queue %q; give --queue one of %s, or try --run if the site picks queues by rules", name, strings.Join(names, ", "))
	missing.unsure = true
	return missing
}

func describeQueue(pool records.Pool, nodes []records.Node) finding {
	open := slices.ContainsFunc(nodes, func(node records.Node) bool {
		return node.State == records.NodeRunning && node.Admits(pool.DefaultLabel)
	})
	if pool.DefaultLabel != "" {
		if !open {
			return found(Failed, "%s runs on the nodes labelled %s, and none is running; pick another with --queue", pool.Name, pool.DefaultLabel)
		}
		return found(Passed, "%s, on the nodes labelled %s", pool.Name, pool.DefaultLabel)
	}
	if !open && slices.ContainsFunc(nodes, func(node records.Node) bool { return node.State == records.NodeRunning }) {
		return found(Warning, "%s has no default label, and every running node has a label; give jobs one with --node-label", pool.Name)
	}
	detail := pool.Name + " uses " + spec.Memory(pool.Used.MemoryMiB).String()
	if pool.Min.MemoryMiB > 0 {
		detail += ", is promised " + spec.Memory(pool.Min.MemoryMiB).String()
	}
	if pool.Max.MemoryMiB > 0 {
		return found(Passed, "%s, and may use %s", detail, spec.Memory(pool.Max.MemoryMiB))
	}
	return found(Passed, "%s, and names no limit", detail)
}

func (e *examination) attempts(ctx context.Context) finding {
	limit, property := yarn.AttemptLimit(ctx, e.site)
	if limit <= 1 {
		return found(Warning, "an application ends when its master first dies; have %s raised", property)
	}
	return found(Passed, "an application gets at most %d (%s)", limit, property)
}
