package yarnjson

import (
	"time"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/records"
)

// submission is YARN's application-submission-context. Existing clients send fields that mean
// nothing on one user's machine, such as ACLs and log aggregation, so unknown fields are
// ignored.
type submission struct {
	ID             records.ApplicationID `json:"application-id"`
	Name           string                `json:"application-name"`
	Type           string                `json:"application-type"`
	Queue          string                `json:"queue"`
	Priority       scalar[int32]         `json:"priority"`
	Unmanaged      scalar[bool]          `json:"unmanaged-AM"`
	MaxAttempts    scalar[int]           `json:"max-app-attempts"`
	AttemptWindow  scalar[int64]         `json:"attempt-failures-validity-interval"`
	KeepContainers scalar[bool]          `json:"keep-containers-across-application-attempts"`
	Label          string                `json:"app-node-label-expression"`
	MasterLabel    string                `json:"am-container-node-label-expression"`
	Tags           struct {
		Tag list[string] `json:"tag"`
	} `json:"application-tags"`
	Resource struct {
		Memory scalar[int64] `json:"memory"`
		VCores scalar[int]   `json:"vCores"`
	} `json:"resource"`
	Container struct {
		Files       entries[localResource] `json:"local-resources"`
		Environment entries[string]        `json:"environment"`
		Commands    struct {
			Command list[string] `json:"command"`
		} `json:"commands"`
	} `json:"am-container-spec"`
}

type localResource struct {
	URL        string             `json:"resource"`
	Type       string             `json:"type"`
	Visibility records.Visibility `json:"visibility"`
	Size       scalar[int64]      `json:"size"`
	Timestamp  scalar[int64]      `json:"timestamp"`
}

// ParseSubmission reads the body of YARN's submit route.
func ParseSubmission(body []byte) (records.Submission, error) {
	in, err := Decode[submission](body)
	if err != nil {
		return records.Submission{}, err
	}
	if in.ID.IsZero() {
		return records.Submission{}, httpapi.BadRequestf("application-id is missing: get one from apps/new-application")
	}
	if in.MasterLabel != "" && in.MasterLabel != in.Label {
		return records.Submission{}, httpapi.BadRequestf(
			"am-container-node-label-expression must equal app-node-label-expression: this cluster keeps one label for both")
	}
	out := records.Submission{
		ID: in.ID, Name: in.Name, Type: in.Type, Queue: in.Queue, Tags: in.Tags.Tag, Label: in.Label, Priority: in.Priority.value,
		Resource:  records.Resource{MemoryMiB: in.Resource.Memory.value, VCores: in.Resource.VCores.value},
		Unmanaged: in.Unmanaged.value, MaxAttempts: in.MaxAttempts.value, KeepContainers: in.KeepContainers.value,
		AttemptWindowMillis: max(0, in.AttemptWindow.value), // YARN writes -1 for none.
	}
	if out.Unmanaged {
		return out, nil
	}
	if out.Launch, err = shellLaunch(in.Container.Commands.Command, in.Container.Environment.Entry); err != nil {
		return records.Submission{}, err
	}
	for _, resource := range in.Container.Files.Entry {
		file, err := resource.Value.file(resource.Key)
		if err != nil {
			return records.Submission{}, err
		}
		out.Launch.Files = append(out.Launch.Files, file)
	}
	return out, nil
}

func (r localResource) file(name string) (records.LaunchFile, error) {
	if r.Type != "FILE" && r.Type != "ARCHIVE" {
		return records.LaunchFile{}, httpapi.BadRequestf("the local resource %q has the type %q; this cluster takes FILE and ARCHIVE", name, r.Type)
	}
	file := records.LaunchFile{Name: name, URL: r.URL, Archive: r.Type == "ARCHIVE", Visibility: r.Visibility, Size: r.Size.value}
	if r.Timestamp.value != 0 {
		file.Modified = time.UnixMilli(r.Timestamp.value)
	}
	return file, nil
}
