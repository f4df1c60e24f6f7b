package yarnjson

import (
	"net/http"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/records"
)

// Statistic is YARN's StatisticsItemInfo.
type Statistic struct {
	State records.ApplicationState `json:"state"`
	Type  string                   `json:"type"`
	Count int                      `json:"count"`
}

// anyType stands for every type of application.
const anyType = "*"

// CountApplications counts the applications in each state that a request's query names, or in every
// state if it names none. As on YARN, the query may name one type at most.
func CountApplications(r *http.Request, apps []records.ApplicationReport) ([]Statistic, error) {
	query := r.URL.Query()
	states, err := choices("state", query["states"], applicationStates)
	if err != nil {
		return nil, err
	}
	appType := anyType
	if types := slices.CompactFunc(words(query["applicationTypes"]), strings.EqualFold); len(types) > 1 {
		return nil, httpapi.BadRequestf("applicationTypes can name only one type here")
	} else if len(types) == 1 {
		appType = strings.ToLower(types[0])
	}
	counts := map[records.ApplicationState]int{}
	for _, app := range apps {
		if appType == anyType || strings.EqualFold(appType, app.Type) {
			counts[app.State]++
		}
	}
	var statistics []Statistic
	for _, state := range applicationStates {
		if len(states) == 0 || slices.Contains(states, state) {
			statistics = append(statistics, Statistic{state, appType, counts[state]})
		}
	}
	return statistics, nil
}
