package staging

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/bobbin/bobbin/internal/jsonlines"
	"github.com/bobbin/bobbin/records"
)

// A master that is not the spec's has no API of ours, so its owner asks it to shut down by leaving
// a file in the staging folder. Only the owner can write there, and every later attempt finds it too.
const (
	shutdownName    = "shutdown.json"
	shutdownVersion = 1
	// takesShutdownName is an empty file, with which a master says that it looks for the other.
	takesShutdownName = "takes-shutdown"
)

type shutdownFile struct {
	Version int `json:"version"`
	records.FinishRequest
}

// has looks without opening, because a name node logs each attempt to open a file that is absent.
func (f *Folder) has(ctx context.Context, name string) (bool, error) {
	_, err := f.files.Stat(ctx, f.join(name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// OfferShutdown records that the master looks for requests to shut down.
func (f *Folder) OfferShutdown(ctx context.Context) error {
	return f.WriteFile(ctx, takesShutdownName, nil)
}

// OffersShutdown reports whether any attempt has called OfferShutdown.
func (f *Folder) OffersShutdown(ctx context.Context) (bool, error) {
	return f.has(ctx, takesShutdownName)
}

// RequestShutdown leaves a request for the master, unless there is one already.
func (f *Folder) RequestShutdown(ctx context.Context, result records.FinishRequest) error {
	if requested, err := f.has(ctx, shutdownName); requested || err != nil {
		return err
	}
	data, err := json.Marshal(shutdownFile{shutdownVersion, result})
	if err != nil {
		return err
	}
	return f.WriteFile(ctx, shutdownName, data)
}

// RequestedShutdown returns the result that the owner has asked for, or nil if there is no request.
func (f *Folder) RequestedShutdown(ctx context.Context) (*records.FinishRequest, error) {
	if requested, err := f.has(ctx, shutdownName); !requested {
		return nil, err
	}
	data, err := f.ReadFile(ctx, shutdownName)
	if err != nil {
		return nil, err
	}
	var content shutdownFile
	if err = json.Unmarshal(data, &content); err == nil {
		err = jsonlines.CheckVersion(content.Version, shutdownVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", shutdownName, err)
	}
	return &content.FinishRequest, nil
}
