package yarnfile

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// This file looks up the settings under configuration.properties, and names those that nothing has used.

const propertyPrefix = "yarn.service."

// property returns one of the settings of YARN Services: the component's, the service's or the site's.
// For a setting that only a service has, c is nil.
func (t *translator) property(c *component, name string) field {
	return t.setting(c, propertyPrefix+name)
}

func (t *translator) setting(c *component, name string) field {
	found, given := t.service.properties[name]
	t.used[found.at.Key] = true
	if c != nil {
		if own, has := c.properties[name]; has {
			t.used[own.at.Key] = true
			return own
		}
	}
	if !given {
		return field{t.Site.Setting(name), yamlfile.Value{Key: "the site's " + name}}
	}
	return found
}

// number reads a whole number from least to most. It returns the fallback if there is none.
func (t *translator) number(f field, fallback, least, most int) int {
	text := strings.TrimSuffix(strings.TrimSpace(f.text), ".0") // Some programs write 3 as 3.0 in JSON.
	n, err := strconv.Atoi(text)
	switch {
	case text == "":
	case !yamlfile.IsWholeNumber(text) || strings.Contains(text, "_"):
		t.fail(f.at, "expected a whole number, found %.40q", f.text)
	case n < least:
		t.fail(f.at, "must be at least %d, found %.40s", least, text)
	case n > most || err != nil:
		t.fail(f.at, "%.40s is over the limit of %d", text, most)
	default:
		return n
	}
	return fallback
}

// duration reads a count of units. Hadoop takes a negative one to mean none, as zero does in a spec.
func (t *translator) duration(f field, fallback, unit time.Duration) spec.Duration {
	count := t.number(f, int(fallback/unit), math.MinInt, int(math.MaxInt64/unit))
	return spec.Duration{Duration: time.Duration(max(count, 0)) * unit}
}

// isTrue reads a flag as Java does.
func isTrue(f field) bool { return strings.EqualFold(strings.TrimSpace(f.text), "true") }

// whyUnused gives the reason for the properties that start with each of its keys.
var whyUnused = map[string]string{
	"container-health-threshold.":   "no share of ready instances ends the application; in a spec, a \"live\" check replaces those that hang",
	"node-blacklist.threshold":      "a node is avoided for 10 minutes once a component has failed there 3 times",
	"container-recovery.timeout.ms": "a new master waits 15 s for word of earlier containers",
	"am.java.opts":                  "the master is not a Java program",
	"log.":                          "every log file is aggregated",
	"rolling-log.":                  "in a spec, \"logs\" rotates a service's output and asks for rolling aggregation",
}

func (t *translator) warnOfUnusedProperties() {
	t.warnOfUnused(t.service.properties, "this property means nothing to Bobbin")
	for _, c := range t.service.components {
		t.warnOfUnused(c.properties, "in a component, this property means nothing to Bobbin")
	}
}

func (t *translator) warnOfUnused(properties fields, otherwise string) {
	for _, name := range properties.names() {
		reason := otherwise
		for start, why := range whyUnused {
			if strings.HasPrefix(name, propertyPrefix+start) {
				reason = why
			}
		}
		if at := properties[name].at; !t.used[at.Key] {
			t.warn(at, "ignored: %s", reason)
		}
	}
}
