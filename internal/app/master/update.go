package master

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/tasks/inputs"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

const parallelDigests = 8

// Update is a new spec for a running application, with its files compared to those that the
// application has. It changes neither the program that was shipped nor anything but the services.
type Update struct {
	// Kept names the keys that the new spec leaves at their defaults, and the application does not.
	// They cannot change, and may have been set by flags, so they stay as they are.
	Kept []string

	master      *client.Client
	area        *staging.Area
	application records.ApplicationID
	// after is the number of the latest rollout when the application's spec was read.
	after int
	spec  *spec.Spec
	// staged has every file of the spec, by its shipped name. Those in missing have only a digest so far.
	staged  map[string]spec.Staged
	missing []staging.File
}

// PrepareUpdate reads the application's spec and the new spec's files. It uploads nothing. The area
// must be the one in which the application was staged.
func PrepareUpdate(ctx context.Context, master *client.Client, area *staging.Area, s *spec.Spec) (*Update, error) {
	// The status comes first. If a rollout begins between the two reads, the master then refuses the update.
	status, err := master.CurrentStatus(ctx)
	if err != nil {
		return nil, err
	}
	encoded, err := master.Spec(ctx)
	if err != nil {
		return nil, err
	}
	current := spec.New()
	if err := json.Unmarshal(encoded, current); err != nil {
		return nil, fmt.Errorf("reading the application's spec: %w", err)
	}
	u := &Update{master: master, area: area, spec: withoutCredentials(s), staged: map[string]spec.Staged{}}
	if u.application, err = records.ParseApplicationID(status.ID); err != nil {
		return nil, err
	}
	u.Kept = keepUnset(u.spec, current)
	if err := u.matchTasks(ctx, current); err != nil {
		return nil, err
	}
	if status.Rollout != nil {
		if u.after = status.Rollout.Number; !status.Rollout.State.Ended() {
			current.Services = nil // If that rollout is turned back, the master removes its files.
		}
	}
	return u, u.matchFiles(ctx, filesOf(s), current)
}

// SkeinRules reports whether the application came through Skein's driver. The new spec then follows Skein's rules too.
func (u *Update) SkeinRules() bool { return u.spec.SkeinRules }

// DryRun returns what Begin would change.
func (u *Update) DryRun(ctx context.Context) (api.Plan, error) { return u.send(ctx, true) }

// Begin uploads the files that are new, and has the master begin the rollout.
func (u *Update) Begin(ctx context.Context) (api.Plan, error) {
	if len(u.missing) == 0 {
		return u.send(ctx, false)
	}
	// An upload may take minutes, so the master first has its chance to refuse.
	if _, err := u.DryRun(ctx); err != nil {
		return api.Plan{}, err
	}
	upload := u.area.NewUpdate(u.application, u.after)
	uploaded, err := upload.Stage(ctx, u.missing)
	if err != nil {
		return api.Plan{}, err
	}
	for i, file := range u.missing {
		// The digest is now that of the upload, in case the file has changed since it was compared.
		u.staged[file.Name] = spec.Staged(uploaded[i])
	}
	plan, err := u.send(ctx, false)
	if isRefusal(err) || err == nil && plan.Rollout == nil {
		upload.Discard(ctx)
	}
	return plan, err
}

func (u *Update) send(ctx context.Context, dryRun bool) (api.Plan, error) {
	encoded, err := json.Marshal(withFiles(u.spec, func(name string, file spec.File) spec.File {
		file.Staged = new(u.staged[name])
		return file
	}))
	if err != nil {
		return api.Plan{}, err
	}
	return u.master.Update(ctx, api.Update{Spec: encoded, After: &u.after, DryRun: dryRun})
}

// matchFiles digests the files, and finds those whose content the application has already, under any name.
func (u *Update) matchFiles(ctx context.Context, files []staging.File, current *spec.Spec) error {
	if err := (staging.Shipment{Files: files}).Check(); err != nil {
		return err
	}
	digests, err := u.digests(ctx, files)
	if err != nil {
		return err
	}
	type content struct {
		digest  string
		archive bool
	}
	present := map[content]records.LaunchFile{}
	withFiles(current, func(_ string, file spec.File) spec.File {
		if file.Staged != nil {
			present[content{file.Staged.Digest, file.Type == spec.TypeArchive}] = file.Staged.File
		}
		return file
	})
	folder := u.area.Folder(u.application)
	for i, file := range files {
		found, isPresent := present[content{digests[i], file.Archive}]
		u.staged[file.Name] = spec.Staged{File: folder.WithVisibility(found, file.Visibility), Digest: digests[i]}
		if !isPresent {
			u.missing = append(u.missing, file)
		}
	}
	return nil
}

// digests reads a source once, however many services ship it.
func (u *Update) digests(ctx context.Context, files []staging.File) ([]string, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDigests)
	bySource := map[string]*string{}
	for _, file := range files {
		if bySource[file.Source] != nil {
			continue
		}
		digest := new(string)
		bySource[file.Source] = digest
		group.Go(func() (err error) {
			if *digest, err = u.area.Digest(ctx, file); err != nil {
				return fmt.Errorf("reading the file %q: %w", file.Name, err)
			}
			return nil
		})
	}
	err := group.Wait()
	digests := make([]string, len(files))
	for i, file := range files {
		digests[i] = *bySource[file.Source]
	}
	return digests, err
}

// matchTasks compares files of tasks by their content, as the master sees only their paths.
func (u *Update) matchTasks(ctx context.Context, current *spec.Spec) error {
	for _, name := range u.spec.ServiceNames() {
		was, is := current.Services[name], u.spec.Services[name]
		if was == nil || !was.Tasks.IsShipped() || !is.Tasks.IsShipped() || (was.Tasks.Table == "") != (is.Tasks.Table == "") {
			continue
		}
		switch same, err := u.hasInputs(ctx, name, is); {
		case err != nil:
			return err
		case !same:
			return records.Refusal(records.ErrInvalid, "services.%s.tasks cannot change while the application runs, "+
				"and %s does not hold the inputs that were submitted", name, cmp.Or(is.Tasks.File, is.Tasks.Table))
		}
		is.Tasks = new(*is.Tasks)
		is.Tasks.File, is.Tasks.Table = was.Tasks.File, was.Tasks.Table
	}
	return nil
}

// hasInputs reports whether a service's tasks were submitted with the inputs that its file or table has now.
func (u *Update) hasInputs(ctx context.Context, name string, service *spec.Service) (bool, error) {
	manifest, err := u.area.Folder(u.application).Manifest(ctx)
	if err != nil {
		return false, err
	}
	read, err := readServiceInputs(name, service)
	if err != nil {
		return false, err
	}
	defer read.lines.Close()
	digest, err := u.area.Digest(ctx, staging.File{Reader: read.lines})
	return digest == manifest.Digests[inputs.ShippedName(name)], err
}

// keepUnset gives s the application's value of each key that a flag of submit can set, if s has only
// the default. It returns the keys that this changed.
func keepUnset(s, current *spec.Spec) (kept []string) {
	if s.User == "" || current.User == "" {
		s.User = current.User // Whoever could read the application's secret acts as its owner.
	}
	if current.SkeinRules { // No spec file can ask for these rules, and Skein's own has no key for the protocol.
		s.Skein, s.SkeinRules = true, true
	}
	defaults := spec.New()
	if s.Master.Script != "" {
		defaults.MaxAttempts = 1
	}
	changed := map[string]bool{
		"name":                    keep(&s.Name, defaults.Name, current.Name),
		"queue":                   keep(&s.Queue, defaults.Queue, current.Queue),
		"node_label":              keep(&s.NodeLabel, defaults.NodeLabel, current.NodeLabel),
		"max_attempts":            keep(&s.MaxAttempts, defaults.MaxAttempts, current.MaxAttempts),
		"master.resources.memory": keep(&s.Master.Resources.Memory, defaults.Master.Resources.Memory, current.Master.Resources.Memory),
		"master.ports":            keep(&s.Master.Ports, defaults.Master.Ports, current.Master.Ports),
		// Flags add their tags after the spec's.
		"tags": len(s.Tags) < len(current.Tags) && slices.Equal(s.Tags, current.Tags[:len(s.Tags)]),
	}
	if changed["tags"] {
		s.Tags = current.Tags
	}
	for _, service := range s.Services {
		keep(&service.NodeLabel, "", s.NodeLabel)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(changed)), func(key string) bool { return !changed[key] })
}

func keep[T comparable](value *T, unset, current T) (changed bool) {
	if changed = *value == unset && current != unset; changed {
		*value = current
	}
	return changed
}
