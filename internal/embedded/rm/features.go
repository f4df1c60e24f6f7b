package rm

import (
	"errors"

	"github.com/bobbin/bobbin/records"
)

// Feature is something that this cluster offers, and that a YARN site may not.
type Feature string

// The features that a test can turn off.
const (
	PlacementConstraints    Feature = "placement constraints"
	OpportunisticContainers Feature = "opportunistic containers"
	Resizing                Feature = "resizing"
	Priorities              Feature = "changes of priority"
)

var yarnSettings = map[Feature]string{
	PlacementConstraints:    "yarn.resourcemanager.placement-constraints.handler",
	OpportunisticContainers: "yarn.resourcemanager.opportunistic-container-allocation.enabled",
	Resizing:                "yarn.resourcemanager.scheduler.class",
	Priorities:              "yarn.resourcemanager.scheduler.class",
}

// TurnOff makes the cluster refuse a feature from now on, and reports whether it is one.
func (c *Core) TurnOff(feature Feature) bool {
	if c.turnedOff == nil {
		c.turnedOff = map[Feature]bool{}
	}
	c.turnedOff[feature] = true
	return yarnSettings[feature] != ""
}

func (c *Core) checkFeature(feature Feature) error {
	if c.turnedOff[feature] {
		return records.Refusal(errors.ErrUnsupported, "the test has turned %s off, which on YARN depends on %s", feature, yarnSettings[feature])
	}
	return nil
}
