package staging

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

const (
	parallelCalls = 8
	// cleanupTime is how long to spend removing what a failed or interrupted step left. A later
	// Sweep removes the rest.
	cleanupTime = 5 * time.Second
)

// Shipment is what one application takes to the cluster.
type Shipment struct {
	Name           string
	MaxAttempts    int
	KeepContainers bool
	// Program is the local path of the master's program. An unmanaged master may ship none.
	Program string
	Files   []File
	// KeyName is as in the Manifest.
	KeyName string
}

// Check reports every fault that needs no cluster to find. The error wraps
// records.ErrInvalid.
func (s Shipment) Check() error {
	var faults []error
	if err := checkProgram(s.Program); err != nil {
		faults = append(faults, fmt.Errorf("the master's program: %w", err))
	}
	seen := map[string]bool{}
	for _, file := range s.Files {
		err := file.check()
		if seen[file.Name] {
			err = errors.New("two files have this name")
		}
		if seen[file.Name] = true; err != nil {
			faults = append(faults, fmt.Errorf("file %q: %w", file.Name, err))
		}
	}
	if len(faults) > 0 {
		return fmt.Errorf("%w: %w", records.ErrInvalid, errors.Join(faults...))
	}
	return nil
}

// Stage makes an application's folder and fills it. If it fails, it leaves nothing behind.
func (a *Area) Stage(ctx context.Context, id records.ApplicationID, shipment Shipment) (*Manifest, error) {
	folder := a.Folder(id)
	manifest, err := a.newManifest(id, shipment)
	if err != nil {
		return nil, err
	}
	if err := a.files.MkdirAll(ctx, folder.path); err != nil {
		return nil, fmt.Errorf("making the staging folder %s (%s names another): %w", filesystem.Address(folder.URL()), RootVariable, err)
	}
	if err := a.fill(ctx, folder, manifest, shipment); err != nil {
		a.discard(ctx, folder.path)
		return nil, err
	}
	return manifest, nil
}

func (a *Area) newManifest(id records.ApplicationID, shipment Shipment) (*Manifest, error) {
	identity, err := NewIdentity()
	if err != nil {
		return nil, err
	}
	manifest := &Manifest{
		Version: manifestVersion, Application: id, Name: shipment.Name, MaxAttempts: shipment.MaxAttempts, KeepContainers: shipment.KeepContainers,
		Cluster: a.cfg.Cluster, Folder: a.Folder(id).URL(), KeyName: shipment.KeyName, Identity: identity,
		Files: map[string]records.LaunchFile{}, Digests: map[string]string{},
	}
	if a.cfg.Capabilities().NeedsHadoopLogin {
		// Without security, containers run as the node's user, yet must act as the submitter.
		manifest.HadoopConf = conf.Conf(a.cfg.HadoopConf).Portable()
		manifest.User, err = User(a.cfg)
	}
	return manifest, err
}

func (a *Area) fill(ctx context.Context, folder *Folder, manifest *Manifest, shipment Shipment) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	group.Go(func() (err error) {
		if shipment.Program == "" {
			return nil
		}
		if manifest.Program, err = a.stageProgram(groupCtx, folder, shipment.Program); err != nil {
			return fmt.Errorf("shipping the master's program: %w", err)
		}
		manifest.Program.Name = path.Join(Dir, commandName(shipment.Program))
		return nil
	})
	staged := a.stageFiles(groupCtx, group, folder, "file-", shipment.Files)
	if err := group.Wait(); err != nil {
		return err
	}
	for i, file := range shipment.Files {
		entry := folder.WithVisibility(staged[i].File, file.Visibility)
		entry.Name = file.Name
		manifest.Files[file.Name], manifest.Digests[file.Name] = entry, staged[i].Digest
		if file.WorkersOnly {
			manifest.WorkersOnly = append(manifest.WorkersOnly, file.Name)
		}
	}
	return filesystem.Write(ctx, a.files, folder.join(manifestName), 0o600, func(w io.Writer) error {
		return json.NewEncoder(w).Encode(manifest)
	})
}

// WithVisibility returns a shipped file with the visibility that was asked for, as far as it can have that.
func (f *Folder) WithVisibility(file records.LaunchFile, wanted records.Visibility) records.LaunchFile {
	file.Visibility = wanted
	if wanted == records.VisibilityPublic && strings.HasPrefix(file.URL, f.URL()+"/") {
		file.Visibility = records.VisibilityPrivate // Others cannot read the copy of an archive.
	}
	return file
}

// stageFiles starts one goroutine in the group for each distinct source. The results that it points
// to are filled in once the group's Wait has returned.
func (a *Area) stageFiles(ctx context.Context, group *errgroup.Group, folder *Folder, prefix string, files []File) []*Shipped {
	staged := make([]*Shipped, len(files))
	// An archive may be staged under another name or in another format, and a plain file never is.
	type source struct {
		location string
		archive  bool
	}
	bySource := map[source]*Shipped{}
	for i, file := range files {
		key := source{file.Source, file.Archive}
		if staged[i] = bySource[key]; staged[i] != nil && file.Source != "" {
			continue
		}
		result, prefix := new(Shipped), fmt.Sprintf("%s%d-", prefix, i)
		staged[i], bySource[key] = result, result
		group.Go(func() (err error) {
			if file.isRemote() {
				*result, err = a.locate(ctx, folder, prefix, file)
			} else {
				*result, err = folder.upload(ctx, prefix, file)
			}
			if err != nil {
				return fmt.Errorf("shipping the file %q: %w", file.Name, err)
			}
			return nil
		})
	}
	return staged
}

// commandName is what a program is called in containers.
func commandName(program string) string {
	name := unsafeCharacter().ReplaceAllString(filepath.Base(program), "_")
	if name == manifestName || strings.Trim(name, ".") == "" {
		return programName
	}
	return name
}

// Discard removes the folder of an application that was refused or killed, even if the context has
// ended. A failure is only logged, since a later Sweep will try again.
func (a *Area) Discard(ctx context.Context, id records.ApplicationID) {
	a.discard(ctx, a.Folder(id).path)
}

// Discard is Area.Discard for the client's user, once an application's master has had no chance to remove its folder.
func Discard(ctx context.Context, rm *rmclient.Client, id records.ApplicationID) {
	area, err := Open(ctx, site.Config(rm.Options()), rm)
	if err != nil {
		rm.Options().Logger.Debug("left the staging folder", "application", id, "error", err)
		return
	}
	defer area.Close()
	area.Discard(ctx, id)
}

func (a *Area) discard(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
	defer cancel()
	if err := a.files.RemoveAll(ctx, name); err != nil {
		a.cfg.Logger.Warn("could not remove staged files; a later submit will", "folder", filesystem.Address(a.files.URL(name)), "error", err)
	}
}
