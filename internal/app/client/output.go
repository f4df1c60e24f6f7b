package client

import (
	"context"
	"path"
	"slices"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/servicelog"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

// MasterRunsUsersCode reports whether a master's stdout and stderr are the user's output, as those of
// their own program or of a master.script are. The staging folder says so until the application ends, and
// the master's logs from its start. If neither can be read it says yes, so that no output is hidden.
func MasterRunsUsersCode(ctx context.Context, folder *staging.Folder, logs servicelog.Source) bool {
	if manifest, err := folder.Manifest(ctx); err == nil {
		shipped := manifest.Files[api.SpecFile].URL
		if shipped == "" {
			return true
		}
		encoded, _ := folder.ReadFile(ctx, path.Base(shipped)) // It then fails to decode.
		if s, err := spec.Decode(encoded); err == nil {
			return s.Master.Script != ""
		}
	}
	containers, _ := logs.Containers(ctx) // Any one master will do.
	for _, container := range containers {
		if !container.Master {
			continue
		}
		files, _ := logs.Files(ctx, container)
		has := func(name string) bool {
			return slices.ContainsFunc(files, func(file records.LogFile) bool { return file.Name == name })
		}
		if has(servicelog.FileName) {
			return has(api.MasterLogFile)
		}
	}
	return true
}
