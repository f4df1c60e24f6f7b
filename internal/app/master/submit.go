package master

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/skein"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/tasks/inputs"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/yamlfile"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// Submission says how a spec is submitted.
type Submission struct {
	// Program is the path of the bobbin program to ship. Empty means the running one, or its staging.LinuxBuild.
	Program string
	// Resume keeps what has succeeded in the spec's results. Force does so even if its work has changed.
	Resume, Force bool
	// Notify, if set, is given sentences for the user.
	Notify func(string)
}

// Submit is Submission.Submit, with nothing set but the Program.
func Submit(ctx context.Context, rm *rmclient.Client, s *spec.Spec, program string) (records.ApplicationID, error) {
	return Submission{Program: program}.Submit(ctx, rm, s)
}

// Submit starts a spec's application. If its folder of results cannot be used, the error is a
// results.Refusal, or matches results.ErrInUse.
func (how Submission) Submit(ctx context.Context, rm *rmclient.Client, s *spec.Spec) (records.ApplicationID, error) {
	app, err := prepareWithin(ctx, s)
	if err != nil {
		return records.ApplicationID{}, err
	}
	defer closeFiles(app.Files)
	app.Program = cmp.Or(how.Program, staging.LinuxBuild(rm.Options()))
	if callsProgram(s.Master.Script) {
		cluster, err := staging.SiteOf(ctx, rm)
		if err != nil {
			return records.ApplicationID{}, err
		}
		// The script's calls of bobbin run beside the master, so the container holds two copies.
		app.Resource.MemoryMiB = int64(withRoom(s.Master.Resources.Memory, 2, rmclient.Options(cluster)))
	}
	if s.Results != "" {
		return how.submitWithResults(ctx, rm, s, app)
	}
	return am.Submit(ctx, rm, app.Application)
}

// prepared is an application whose tasks' inputs have been read.
type prepared struct {
	am.Application
	inputs map[string]shippedInputs
}

// shippedInputs is a service's file of inputs or its table, in the form that the master gets.
type shippedInputs struct {
	lines *os.File
	tasks int
	// columns is nil unless it is a table.
	columns []string
}

// prepareWithin is prepare, but returns when ctx ends. Inputs may come from a pipe, and nothing
// can interrupt the opening of one, so that is left to go on in the background.
func prepareWithin(ctx context.Context, s *spec.Spec) (prepared, error) {
	type result struct {
		app prepared
		err error
	}
	done := make(chan result)
	go func() {
		app, err := prepare(s)
		select {
		case done <- result{app, err}:
		case <-ctx.Done():
			closeFiles(app.Files)
		}
	}()
	select {
	case r := <-done:
		return r.app, r.err
	case <-ctx.Done():
		return prepared{}, context.Cause(ctx)
	}
}

// closeFiles frees the temporary files that hold the tasks' inputs.
func closeFiles(files []am.File) {
	for _, file := range files {
		if temporary, is := file.Reader.(*os.File); is {
			temporary.Close()
		}
	}
}

// Application returns what am.Submit needs to run a spec, once. Its Program is the
// running one, which must call Main when given the argument "master". A spec with
// results needs Submit, which claims their folder.
func Application(s *spec.Spec) (am.Application, error) {
	app, err := prepare(s)
	return app.Application, err
}

func prepare(s *spec.Spec) (prepared, error) {
	encoded, err := withoutCredentials(s).Encode()
	if err != nil {
		return prepared{}, err
	}
	app := am.Application{
		Name: s.Name, Queue: s.Queue, Tags: s.Tags, Label: s.NodeLabel, FileSystems: s.FileSystems,
		Resource:    s.Master.Resources.Resource(),
		MaxAttempts: s.MaxAttempts, KeepContainers: true, WithoutShell: s.Master.Script == "",
		Args:  []string{"master"},
		Env:   map[string]string{},
		Files: []am.File{{Name: api.SpecFile, Content: encoded}},
	}
	setLongRunning(&app, s)
	if s.Skein {
		app.Type = skein.ApplicationType
	}
	if language, set := os.LookupEnv("LANG"); set {
		app.Env["LANG"] = language
	}
	texts, _ := masterEnv(s).Split() // The master sets the others, once it knows its container.
	maps.Copy(app.Env, texts)
	if s.ACLs.Enable {
		app.View = records.ACL{Users: s.ACLs.ViewUsers, Groups: s.ACLs.ViewGroups}
		app.Modify = records.ACL{Users: s.ACLs.ModifyUsers, Groups: s.ACLs.ModifyGroups}
	}
	for _, file := range filesOf(s) {
		app.Files = append(app.Files, am.File(file))
	}
	identity, err := skein.IdentityFiles(s)
	if err != nil {
		return prepared{}, err
	}
	app.Files = append(app.Files, identity...)
	taskInputs := map[string]shippedInputs{}
	files, err := taskFiles(s, taskInputs)
	app.Files = append(app.Files, files...)
	return prepared{app, taskInputs}, err
}

// withoutCredentials returns the spec that the master gets, and shows. The files are downloaded by
// then, so it needs none of the passwords and query strings in their URLs. It gets master.security as files.
func withoutCredentials(s *spec.Spec) *spec.Spec {
	result := withFiles(s, func(_ string, file spec.File) spec.File {
		file.Source = staging.WithoutCredentials(file.Source)
		return file
	})
	result.Master.Security = spec.Security{}
	return result
}

// filesOf returns the master's files and the services', under the names by which they are shipped.
func filesOf(s *spec.Spec) (all []staging.File) {
	for _, name := range slices.Sorted(maps.Keys(s.Master.Files)) {
		all = append(all, shipped(name, s.Master.Files[name]))
	}
	for _, service := range s.ServiceNames() {
		files := s.Services[service].Files
		for _, name := range slices.Sorted(maps.Keys(files)) {
			staged := shipped(stagedName(service, name), files[name])
			staged.WorkersOnly = true
			all = append(all, staged)
		}
	}
	return all
}

func shipped(name string, file spec.File) staging.File {
	result := staging.File{
		Name: name, Source: file.Source, Archive: file.Type == spec.TypeArchive, Size: file.Size,
		Visibility: records.Visibility(strings.ToUpper(string(file.Visibility))),
	}
	if file.Visibility == spec.VisibilityPublic && staging.IsDownload(file.Source) {
		// The download is the application's own copy, so there is nothing for others to share.
		result.Visibility = records.VisibilityApplication
	}
	if file.Timestamp != 0 {
		result.Modified = time.UnixMilli(file.Timestamp)
	}
	return result
}

// taskFiles returns what the submitter ships for the services' tasks, and describes it in byService.
func taskFiles(s *spec.Spec, byService map[string]shippedInputs) ([]am.File, error) {
	var files []am.File
	total := 0
	for _, name := range s.ServiceNames() {
		if wanted := s.Services[name].Tasks; wanted != nil && !wanted.IsShipped() {
			total += wanted.Count
		} else if wanted != nil {
			read, err := readServiceInputs(name, s.Services[name])
			if err != nil {
				closeFiles(files)
				return nil, err
			}
			files = append(files, am.File{Name: inputs.ShippedName(name), Reader: read.lines})
			byService[name], total = read, total+read.tasks
		}
		if total > spec.MaxTasks {
			closeFiles(files)
			return nil, yamlfile.Problems{{Key: "services", Message: fmt.Sprintf("together they have more tasks than the limit of %d", spec.MaxTasks)}}
		}
	}
	return files, nil
}
