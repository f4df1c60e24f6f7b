package filesystem

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/bobbin/bobbin/internal/hadoop/hdfs"
)

// Storage says how a folder keeps its files. The zero value is an ordinary folder.
type Storage struct {
	// ErasureCoding is the folder's policy, such as RS-6-3-1024k. Bobbin can use any such folder.
	ErasureCoding string
	// Zone is the root of the encryption zone that the folder lies in, and ZoneKey the name of its key.
	Zone, ZoneKey string
	// Unusable says why Bobbin cannot use the zone, and what to change.
	Unusable error
	// Untried means that the user may not write in the folder, so the zone's key could not be tried.
	Untried bool
}

// CheckStorage describes a folder or, if it does not exist yet, the nearest one above it. In an
// encryption zone it tries the key, by making an empty file and removing it.
func CheckStorage(ctx context.Context, options Options, location string) (storage Storage, err error) {
	address, err := Resolve(options.Login.Conf, location)
	if err != nil || address.Scheme != "hdfs" {
		return storage, err
	}
	remote, err := newHDFS(options, address.Host)
	if err != nil {
		return storage, err
	}
	defer remote.Close()
	folder := address.Path
	for _, err = remote.Stat(ctx, folder); errors.Is(err, fs.ErrNotExist) && folder != "/"; _, err = remote.Stat(ctx, folder) {
		folder = path.Dir(folder)
	}
	if err != nil {
		return storage, err
	}
	if storage.ErasureCoding, err = remote.ErasureCoding(ctx, folder); err != nil {
		return storage, err
	}
	zone, err := remote.EncryptionZone(ctx, folder)
	if err != nil || zone == nil {
		return storage, err
	}
	storage.Zone, storage.ZoneKey = zone.GetPath(), zone.GetKeyName()
	switch err := remote.tryKey(ctx, folder); {
	case errors.Is(err, hdfs.ErrEncrypted):
		storage.Unusable = fmt.Errorf("%w; have the site mend that, or use a folder outside %s", err, storage.Zone)
	case errors.Is(err, fs.ErrPermission):
		storage.Untried = true
	default:
		return storage, err
	}
	return storage, nil
}

func (r *remoteFS) tryKey(ctx context.Context, folder string) error {
	name := path.Join(folder, ".bobbin-check-"+rand.Text())
	file, err := r.Client.Create(ctx, name, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), r.RemoveAll(ctx, name))
}
