package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bobbin/bobbin/internal/results"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

// ResultsFile names the launch's secret that holds a results.Place, as JSON.
const ResultsFile = "results"

// openSaver returns nil if the service's results are not saved.
func openSaver(ctx context.Context) (*results.Saver, error) {
	encoded, err := os.ReadFile(filepath.Join(os.Getenv(records.SecretsVariable), ResultsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var place results.Place
	if err == nil {
		err = json.Unmarshal(encoded, &place)
	}
	if err != nil {
		return nil, fmt.Errorf("read where to save results: %w", err)
	}
	manifest, err := staging.Current()
	if err != nil {
		return nil, err
	}
	return results.OpenSaver(ctx, manifest, place, os.Getenv("CONTAINER_ID"))
}
