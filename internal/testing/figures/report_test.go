package figures

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARowMustMeetItsTargetBesideEveryPeer(t *testing.T) {
	for want, r := range map[string]row{
		"| a | 2 | 14 (7.00x) | 20 (10.00x) | 7x: met |":    {"a", "%.0f", []float64{2, 14, 20}, Times(7)},
		"| a | 2 | 20 (10.00x) | 13 (6.50x) | 7x: MISSED |": {"a", "%.0f", []float64{2, 20, 13}, Times(7)},
		"| a | 107 | 100 (+7.0%) | +7%: met |":              {"a", "%.0f", []float64{107, 100}, Within(7)},
		"| a | 108 | 100 (+8.0%) | +7%: MISSED |":           {"a", "%.0f", []float64{108, 100}, Within(7)},
		"| a | 4 | 2 (0.50x) | at least as high: met |":     {"a", "%.0f", []float64{4, 2}, AtLeastAsHigh()},
		"| a | 2 | 4 (2.00x) | at least as high: MISSED |":  {"a", "%.0f", []float64{2, 4}, AtLeastAsHigh()},
		"| a | 0 | 3 | none: met |":                         {"a", "%.0f", []float64{0, 3}, None()},
		"| a | 1 | 3 | none: MISSED |":                      {"a", "%.0f", []float64{1, 3}, None()},
		"| a | 1 | 3 |  |":                                  {"a", "%.0f", []float64{1, 3}, nil},
	} {
		assert.Equal(t, want, r.String())
	}
}

func TestTheVerdictComesLastAndNamesWhatWasMissed(t *testing.T) {
	var out strings.Builder
	report := Report{Out: &out}
	report.Print("time", "%.0f", Times(2), 1, 2)
	assert.True(t, report.Verdict())
	report.Print("memory", "%.0f", Times(3), 1, 2)
	assert.False(t, report.Verdict())
	assert.True(t, strings.HasSuffix(out.String(), "FAIL: targets missed: memory\n"), out.String())
}
