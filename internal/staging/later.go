package staging

import (
	"context"

	"github.com/bobbin/bobbin/records"
)

// MakeFolder makes the folder of an application that may have shipped nothing.
func (a *Area) MakeFolder(ctx context.Context, id records.ApplicationID) (*Folder, error) {
	folder := a.Folder(id)
	return folder, a.files.MkdirAll(ctx, folder.path)
}

// Ship writes a file while the application runs, and returns what a node needs to fetch it.
func (f *Folder) Ship(ctx context.Context, name string, data []byte) (records.LaunchFile, error) {
	if err := f.WriteFile(ctx, name, data); err != nil {
		return records.LaunchFile{}, err
	}
	return describe(ctx, f.files, f.join(name))
}
