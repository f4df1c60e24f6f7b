package page

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/api"
)

func TestTimelineBarsAndCounts(t *testing.T) {
	start := time.Unix(1000, 0)
	at := func(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }
	containers := []api.Container{
		{Node: "a", Granted: at(0), Ended: at(50), State: api.ContainerFailed},
		{Node: "a", Granted: at(25)},
		{Node: "a", Granted: at(50)},
	}
	chart := newTimeline(containers, nil, at(10), at(100), false) // The first was adopted, and is older than the attempt.
	var places [][3]float64
	for _, bar := range chart.Rows[0].Bars {
		places = append(places, [3]float64{bar.X, bar.Width, float64(bar.Y / barPitch)})
	}
	assert.Equal(t, [][3]float64{{0, 499, 0}, {250, 749, 1}, {500, 499, 0}}, places)

	levels := chart.tally(&chart.Rows[0])[palette-1]
	assert.Equal(t, []int{1, 2, 2}, []int{levels[0], levels[timeSteps*2/5], levels[timeSteps-1]})
	assert.Equal(t, []int{496}, chart.Rows[0].Marks)
}
