package am

import (
	"context"
	"errors"
	"sync"

	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// nodeFiles keeps, in the application's staging folder, the files that nodes must fetch for a restart. It is the
// master's nmclient.Stager.
type nodeFiles struct {
	rm  *rmclient.Client
	app records.ApplicationID

	mu sync.Mutex
	// An unmanaged master has no folder open. It opens area, and makes one, when it first needs it.
	folder *staging.Folder
	area   *staging.Area
}

func (f *nodeFiles) open(ctx context.Context) (*staging.Folder, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.folder != nil {
		return f.folder, nil
	}
	area, err := staging.Open(ctx, site.Config(f.rm.Options()), f.rm)
	if err != nil {
		return nil, err
	}
	folder, err := area.MakeFolder(ctx, f.app)
	if err != nil {
		return nil, errors.Join(err, area.Close())
	}
	f.folder, f.area = folder, area
	return folder, nil
}

func (f *nodeFiles) Stage(ctx context.Context, name string, content []byte) (records.LaunchFile, func(), error) {
	folder, err := f.open(ctx)
	if err != nil {
		return records.LaunchFile{}, nil, err
	}
	file, err := folder.Ship(ctx, name, content)
	return file, func() {
		ctx, cancel := context.WithTimeout(ctx, tidyTime)
		defer cancel()
		_ = folder.Remove(ctx, name) // At worst it goes with the folder.
	}, err
}

// close removes an unmanaged master's folder, if it was needed. No call of Stage may be under way.
func (f *nodeFiles) close() error {
	if f.area == nil {
		return nil
	}
	f.area.Discard(context.Background(), f.app)
	return f.area.Close()
}
