package master

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/jsonlines"
	"github.com/bobbin/bobbin/internal/results"
)

const (
	// resultsFile is the name under which shippedResults reach the master.
	resultsFile    = ".bobbin-results.json"
	resultsVersion = 1
)

// shippedResults is what the submitter tells the master of the application's results.
type shippedResults struct {
	Version int            `json:"version"`
	Place   *results.Place `json:"place"`
	// Succeeded has, by service, the tasks or instances that an earlier application has done.
	Succeeded map[string]api.Ranges `json:"succeeded,omitempty"`
}

// readShippedResults returns the zero value for an application that saves no results.
func readShippedResults(s *spec.Spec) (shipped shippedResults, err error) {
	if s.Results == "" {
		return shipped, nil
	}
	encoded, err := os.ReadFile(resultsFile)
	if err == nil {
		err = json.Unmarshal(encoded, &shipped)
	}
	if err == nil {
		err = jsonlines.CheckVersion(shipped.Version, resultsVersion)
	}
	if err != nil {
		return shippedResults{}, fmt.Errorf("reading %s: %w", resultsFile, err)
	}
	return shipped, nil
}

// savesResults reports whether a service's results are saved. One that never finishes has none.
func savesResults(s *spec.Spec, service *spec.Service) bool {
	return s.Results != "" && service.Restart != spec.RestartAlways
}
