package specfile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/archive"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// CheckArchives reads the local archives that a spec names, and reports the damaged ones as a
// yamlfile.Problems. Check leaves that out because it is slow, and a submit does it while uploading.
func CheckArchives(ctx context.Context, s *spec.Spec) error {
	var c checker
	read := map[string]bool{}
	look := func(key string, files map[string]spec.File) {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if file := files[name]; file.Type == spec.TypeArchive && isLocal(file) && !read[file.Source] {
				read[file.Source] = true
				if err := inspect(ctx, file.Source); err != nil {
					c.problems = append(c.problems, yamlfile.Problem{Key: key + ".files." + name, Message: err.Error()})
				}
			}
		}
	}
	look("master", s.Master.Files)
	for _, name := range s.ServiceNames() {
		look("services."+name, s.Services[name].Files)
	}
	if ctx.Err() != nil || len(c.problems) == 0 {
		return context.Cause(ctx)
	}
	return c.problems
}

func inspect(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.IsDir() {
		return err
	}
	source, err := archive.SourceOf(file)
	if err == nil {
		_, err = archive.Inspect(ctx, source)
	}
	if _, isFault := errors.AsType[archive.Fault](err); isFault {
		return fmt.Errorf("%s %w", path, err)
	}
	return err
}
