package rm

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/embedded/nm"
	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/records"
)

// maximum is the largest container that a pool could ever be granted.
func (c *Core) maximum(pool string) records.Resource {
	return c.scheduler.LargestIn(pool, c.largest)
}

// round checks a size, and returns the size that would be granted for it.
func (c *Core) round(size, maximum records.Resource) (records.Resource, error) {
	if size.MemoryMiB < 0 || size.VCores < 0 || slices.ContainsFunc(slices.Collect(maps.Values(size.Named)), isNegative) {
		return size, records.Refusal(records.ErrInvalidResource, "cannot ask for a negative amount: %s", size)
	}
	if !size.FitsIn(maximum) {
		return size, records.Refusal(records.ErrInvalidResource, "asked for %s, but the maximum allowed allocation is %s", size, maximum)
	}
	size.MemoryMiB = roundUp(size.MemoryMiB, c.config.Minimum.MemoryMiB, maximum.MemoryMiB)
	size.VCores = roundUp(size.VCores, c.config.Minimum.VCores, maximum.VCores)
	return size, nil
}

func isNegative(amount int64) bool { return amount < 0 }

func roundUp[N int | int64](amount, step, limit N) N {
	return min(limit, (max(amount, 1)+step-1)/step*step)
}

func (c *Core) checkLabel(label string) error {
	if !c.labels[label] {
		return records.Refusal(records.ErrInvalidResource, "no node of the cluster has the label %.100q", label)
	}
	return nil
}

// normalTags follows YARN, which keeps tags as a set in lower case, and checks only that set.
func normalTags(tags []string) []string {
	var normal []string
	for _, tag := range tags {
		normal = append(normal, strings.ToLower(tag))
	}
	slices.Sort(normal)
	return slices.Compact(normal)
}

func checkTags(tags []string) error {
	if len(tags) > maxTags {
		return records.Refusal(records.ErrInvalid, "an application can have %d tags, not %d", maxTags, len(tags))
	}
	for _, tag := range tags {
		if strings.ContainsFunc(tag, func(r rune) bool { return r < ' ' || r > '~' }) {
			return records.Refusal(records.ErrInvalid, "a tag can hold only printable ASCII characters, and %.100q does not", tag)
		}
		if len(tag) > maxTagLength {
			return records.Refusal(records.ErrInvalid, "a tag can have at most %d characters, and the one that begins %.20q has %d", maxTagLength, tag, len(tag))
		}
	}
	return nil
}

// checkSubmission returns the submission with its defaults filled in and its size rounded.
func (c *Core) checkSubmission(s records.Submission) (records.Submission, error) {
	s.Queue, s.Tags = scheduler.PoolName(s.Queue), normalTags(s.Tags)
	switch {
	case s.ID.ClusterTime != c.clusterTime || s.ID.Sequence < 1 || s.ID.Sequence > c.lastSequence:
		return s, records.Refusal(records.ErrInvalid, "this cluster did not issue the id %q: ask it for a new application first", s.ID)
	case len(c.live) >= maxLiveApplications:
		return s, records.Refusal(records.ErrInvalid, "the cluster already has its limit of %d unfinished applications", maxLiveApplications)
	case s.LifetimeSeconds < 0 || s.LifetimeSeconds > maxLifetimeSeconds:
		return s, records.Refusal(records.ErrInvalid, "a lifetime must be from 1 to %d seconds, not %d", maxLifetimeSeconds, s.LifetimeSeconds)
	case s.AttemptWindowMillis < 0 || s.AttemptWindowMillis > maxWindowMillis:
		return s, records.Refusal(records.ErrInvalid, "an attempt window must be from 1 to %d ms, not %d", maxWindowMillis, s.AttemptWindowMillis)
	}
	if err := cmp.Or(checkTags(s.Tags), c.checkLabel(s.Label)); err != nil {
		return s, err
	}
	if s.Unmanaged {
		s.MaxAttempts = 1 // Nobody would start a second master.
		return s, nil
	}
	if s.MaxAttempts <= 0 {
		s.MaxAttempts = defaultMaxAttempts
	}
	err := nm.CheckLaunch(s.Launch)
	if err == nil {
		_, err = credentialsOf(s.Launch)
	}
	if err == nil {
		s.Resource, err = c.round(s.Resource, c.maximum(s.Queue))
	}
	return s, err
}

// checkHeartbeat validates a heartbeat, and returns its asks with their sizes rounded and their
// labels filled in. As on YARN, one bad part makes it refuse the whole heartbeat, even if that
// part is an ask for zero containers.
func (c *Core) checkHeartbeat(app *application, request records.AllocateRequest) ([]records.Ask, error) {
	if slices.Contains(request.BlacklistAdd, records.AnyLocation) {
		return nil, records.Refusal(records.ErrInvalid, "cannot add %s to the blacklist", records.AnyLocation)
	}
	if !app.submission.KeepContainers {
		for _, id := range request.Release {
			if id.Attempt != app.attempt.ID {
				return nil, records.Refusal(records.ErrInvalid, "cannot release %s, which does not belong to %s", id, app.attempt.ID)
			}
		}
	}
	if err := checkUpdates(request.Updates); err != nil {
		return nil, err
	}
	asks := slices.Clone(request.Asks)
	maximum := c.maximum(app.report.Queue)
	for i := range asks {
		if asks[i].IsConstrained() != asks[0].IsConstrained() {
			return nil, records.Refusal(records.ErrInvalid, "asks with constraints or allocation tags cannot share a heartbeat with other asks")
		}
		if err := c.checkAsk(&asks[i], app.submission.Label, maximum); err != nil {
			return nil, err
		}
	}
	return asks, nil
}

func (c *Core) checkAsk(ask *records.Ask, defaultLabel string, maximum records.Resource) (err error) {
	if ask.IsConstrained() || ask.Opportunistic {
		if err := c.checkPlacement(ask, defaultLabel); err != nil {
			return err
		}
		if !ask.Resource.FitsIn(maximum) {
			// YARN does not refuse these for their size, so the ask waits for a larger node.
			maximum = ask.Resource
			maximum.VCores = max(maximum.VCores, 1)
		}
	}
	switch {
	case ask.Location == "":
		return records.Refusal(records.ErrInvalid, "an ask needs a location: a host, a rack or %s", records.AnyLocation)
	case ask.Count > math.MaxInt32:
		return records.Refusal(records.ErrInvalid, "an ask can count up to %d, not %d", math.MaxInt32, ask.Count)
	case ask.Location == records.AnyLocation:
		ask.Label = cmp.Or(ask.Label, defaultLabel)
	case ask.Label != "":
		return records.Refusal(records.ErrInvalidResource, "only the ask for %s can have a label, not the one for %.100q", records.AnyLocation, ask.Location)
	}
	ask.Count = max(ask.Count, 0)
	if ask.Resource, err = c.round(ask.Resource, maximum); err != nil {
		return err
	}
	return c.checkLabel(ask.Label)
}

// checkPlacement checks an ask that is constrained or opportunistic.
func (c *Core) checkPlacement(ask *records.Ask, defaultLabel string) error {
	feature := PlacementConstraints
	if ask.Opportunistic {
		feature = OpportunisticContainers
	}
	if ask.IsConstrained() && (ask.Location != records.AnyLocation || ask.Strict) {
		return records.Refusal(records.ErrInvalid, "an ask with constraints or allocation tags must be for %s, and not strict", records.AnyLocation)
	}
	if amounts := append(slices.Collect(maps.Values(ask.Resource.Named)), ask.Resource.MemoryMiB, int64(ask.Resource.VCores)); slices.Max(amounts) > maxNodeAmount {
		return records.Refusal(records.ErrInvalidResource, "no node can have %s", ask.Resource)
	}
	for name := range ask.Resource.Named {
		if _, known := c.largest.Named[name]; !known {
			return records.Refusal(records.ErrInvalidResource, "no node of the cluster has the resource %.100q", name)
		}
	}
	if ask.IsConstrained() {
		ask.Label = cmp.Or(ask.Label, defaultLabel) // It limits the constraints as the ask's own does.
	}
	request := records.Request{
		Resource: ask.Resource, Label: ask.Label, AllocationTags: ask.AllocationTags, Constraints: ask.Constraints, Opportunistic: ask.Opportunistic,
	}
	err := cmp.Or(c.checkFeature(feature), request.Validate())
	ask.AllocationTags = slices.Compact(slices.Sorted(slices.Values(ask.AllocationTags)))
	return err
}
