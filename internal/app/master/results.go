package master

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/jsonlines"
	"github.com/bobbin/bobbin/internal/results"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

const (
	// resultsFile is the name under which shippedResults reach the master.
	resultsFile    = ".bobbin-results.json"
	resultsVersion = 1
)

// shippedResults is what the submitter tells the master of the application's results.
type shippedResults struct {
	Version int            `json:"version"`
	Place   *results.Place `json:"place"`
	// Succeeded has, by service, the tasks or instances that an earlier application has done.
	Succeeded map[string]api.Ranges `json:"succeeded,omitempty"`
}

// readShippedResults returns the zero value for an application that saves no results.
func readShippedResults(s *spec.Spec) (shipped shippedResults, err error) {
	if s.Results == "" {
		return shipped, nil
	}
	encoded, err := os.ReadFile(resultsFile)
	if err == nil {
		err = json.Unmarshal(encoded, &shipped)
	}
	if err == nil {
		err = jsonlines.CheckVersion(shipped.Version, resultsVersion)
	}
	if err != nil {
		return shippedResults{}, fmt.Errorf("reading %s: %w", resultsFile, err)
	}
	return shipped, nil
}

// savesResults reports whether a service's results are saved. One that never finishes has none.
func savesResults(s *spec.Spec, service *spec.Service) bool {
	return s.Results != "" && service.Restart != spec.RestartAlways
}

// submitWithResults claims the folder of results, and gives it up again if the submit fails.
func (how Submission) submitWithResults(ctx context.Context, rm *rmclient.Client, s *spec.Spec, app prepared) (records.ApplicationID, error) {
	job, err := describeJob(ctx, rm, s, app.inputs)
	if err != nil {
		return records.ApplicationID{}, err
	}
	job.Resume, job.Force, job.Notify = how.Resume, how.Force, how.Notify
	claim, err := results.NewClaim(ctx, rm, job)
	if err != nil {
		return records.ApplicationID{}, err
	}
	defer claim.Close()
	shipped := shippedResults{Version: resultsVersion, Place: new(claim.Place()), Succeeded: map[string]api.Ranges{}}
	for name := range job.Services {
		var succeeded api.Ranges
		for task := range claim.Succeeded(name) {
			succeeded.Add(task)
		}
		shipped.Succeeded[name] = succeeded
	}
	encoded, _ := json.Marshal(shipped) // Strings and numbers always encode.
	app.Files, app.BeforeSubmit = append(app.Files, am.File{Name: resultsFile, Content: encoded}), claim.BeforeSubmit
	if claim.IsOnHDFS() {
		app.FileSystems = append(slices.Clip(app.FileSystems), shipped.Place.Folder)
	}
	if shipped.Place.Store != "" {
		app.Tags = append(slices.Clip(app.Tags), results.Tag)
	}
	id, err := am.Submit(ctx, rm, app.Application)
	if err != nil {
		claim.Withdraw(ctx)
	}
	return id, err
}

func describeJob(ctx context.Context, rm *rmclient.Client, s *spec.Spec, inputs map[string]shippedInputs) (results.Job, error) {
	job := results.Job{
		Folder: s.Results, Services: map[string]results.Service{}, Inputs: map[string]*io.SectionReader{}, ReadsAll: s.Master.Script != "",
	}
	digests, err := digestFiles(ctx, rm, s)
	if err != nil {
		return job, err
	}
	for name, service := range s.Services {
		if !savesResults(s, service) {
			continue
		}
		described := describeService(service)
		described.Files = digests[name]
		if read, has := inputs[name]; has {
			info, err := read.lines.Stat()
			if err != nil {
				return job, err
			}
			described.Tasks, described.HasInputs, described.Columns = read.tasks, true, read.columns
			job.Inputs[name] = io.NewSectionReader(read.lines, 0, info.Size())
		}
		job.Services[name] = described
	}
	return job, nil
}

func describeService(service *spec.Service) results.Service {
	described := results.Service{
		Tasks: service.Instances, Instances: true, Gang: service.Gang != spec.NoGang, After: service.After,
		Command: service.Command, Script: results.Digest(service.Script), Env: map[string]string{}, Collect: service.Collect,
	}
	if tasks := service.Tasks; tasks != nil {
		described.Tasks, described.Instances, described.Gang, described.Open = tasks.Count, false, false, tasks.Open
	}
	for name, value := range service.Env {
		described.Env[name] = results.Digest(value)
	}
	return described
}

// digestFiles returns the digests of each service's files. It leaves out a file of inputs that is shipped
// as well, since a resume is meant to find that changed.
func digestFiles(ctx context.Context, rm *rmclient.Client, s *spec.Spec) (map[string]map[string]string, error) {
	cluster, err := staging.SiteOf(ctx, rm)
	if err != nil {
		return nil, err
	}
	area, err := staging.Open(ctx, cluster, rm)
	if err != nil {
		return nil, err
	}
	defer area.Close()
	isInputs, bySource := map[string]bool{}, map[string]string{}
	for _, service := range s.Services {
		if service.Tasks.IsShipped() {
			isInputs[service.Tasks.File+service.Tasks.Table] = true
		}
	}
	digests := map[string]map[string]string{}
	for serviceName, service := range s.Services {
		digests[serviceName] = map[string]string{}
		for name, file := range service.Files {
			if isInputs[file.Source] || !savesResults(s, service) {
				continue
			}
			if bySource[file.Source] == "" {
				if bySource[file.Source], err = area.Digest(ctx, shipped(name, file)); err != nil {
					return nil, fmt.Errorf("reading the file %q of %s: %w", name, serviceName, err)
				}
			}
			digests[serviceName][name] = bySource[file.Source]
		}
	}
	return digests, nil
}
