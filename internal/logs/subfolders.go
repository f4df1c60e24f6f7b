package logs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/hadoop/weblogs"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// exitBySignal plus a signal's number is the exit code of a process that the signal killed.
const exitBySignal = 128

// A SubfolderFinder names all that is in a container's log folder, both files and subfolders. User is
// the application's owner.
type SubfolderFinder func(ctx context.Context, container records.Container, user string) ([]string, error)

// NewSubfolderFinder returns nil for a cluster whose nodes list the files in subfolders.
func NewSubfolderFinder(config site.Config) SubfolderFinder {
	if !config.Capabilities().HidesLogSubfolders {
		return nil
	}
	connect := sync.OnceValues(login.New(config.Login()).Web)
	return func(ctx context.Context, container records.Container, user string) ([]string, error) {
		web, err := connect()
		if err != nil {
			return nil, err
		}
		return weblogs.Client{HTTP: web, HTTPS: conf.Conf(config.HadoopConf).HTTPS()}.Entries(ctx, container, user)
	}
}

// hiddenSubfolders names the subfolders of a container's log folder that its node does not show. A container
// of Bobbin's puts their files in sight when its command ends, so one that did end needs no look.
func (s *stream) hiddenSubfolders(ctx context.Context, f *follower) error {
	c := f.container
	wanted := s.options.Files == nil || slices.ContainsFunc(s.options.Files, func(name string) bool { return strings.Contains(name, "/") })
	if s.app.cluster.Subfolders == nil || !wanted || len(f.onNode.files) == 0 || (c.listed && c.Exit >= 0 && c.Exit < exitBySignal) {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, stallLimit, errStalled)
	defer cancel()
	entries, err := s.app.cluster.Subfolders(ctx, c.Container, s.report.User)
	hidden := withoutFiles(entries, f.onNode.files)
	if len(hidden) > 0 {
		// Files may have been made since the last listing, and others deleted since the page was.
		var files []records.LogFile
		if files, err = s.app.listOnNode(ctx, c.Container); err == nil {
			entries, err = s.app.cluster.Subfolders(ctx, c.Container, s.report.User)
		}
		hidden = slices.DeleteFunc(withoutFiles(hidden, files), func(name string) bool { return !slices.Contains(entries, name) })
	}
	switch {
	case err != nil:
		s.app.cluster.Site.Logger.Debug("cannot look for subfolders of a log folder", "container", c.ID, "error", err)
		return nil
	case len(hidden) == 0:
		return nil
	}
	return fmt.Errorf("logs of %s in %s/ are not shown: %s lists no files in subfolders, and Bobbin's containers put theirs in sight only when their command ends",
		c, strings.Join(hidden, "/ and "), c.Node)
}

// withoutFiles returns the entries that are neither rotated or listed files, nor folders with listed files in them.
func withoutFiles(entries []string, files []records.LogFile) []string {
	return slices.DeleteFunc(entries, func(entry string) bool {
		return isRotated(entry) || slices.ContainsFunc(files, func(file records.LogFile) bool {
			return file.Name == entry || strings.HasPrefix(file.Name, entry+"/")
		})
	})
}
