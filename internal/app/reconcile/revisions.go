package reconcile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/journal"
)

// submittedRevision is the revision of the spec that the application was submitted with. Every attempt
// is given that one, and finds the later ones in the journal.
const submittedRevision = 1

// A revision is one spec that the application has been asked to follow.
type revision struct {
	// written is what the user gave, and resolved what Resolver made of it.
	written, resolved *spec.Spec
}

// A Resolver returns a copy of a spec as the reconciler needs it. Each service with tasks must have
// their Count set, and its resources are what is asked of the cluster.
type Resolver func(written *spec.Spec) *spec.Spec

func (r *Reconciler) keepRevision(number int, written *spec.Spec) {
	r.revisions[number] = revision{written: written, resolved: r.resolve(written)}
}

// addRevision journals a spec under the next number, which it returns.
func (r *Reconciler) addRevision(written *spec.Spec) (int, error) {
	encoded, err := written.Encode()
	if err != nil {
		return 0, err
	}
	number := max(r.summary.LastRevision, submittedRevision) + 1
	r.summary.LastRevision = number
	r.keepRevision(number, written)
	r.unsaved.changes = append(r.unsaved.changes, journal.Change{Key: revisionPrefix + strconv.Itoa(number), Value: encoded})
	return number, nil
}

func (r *Reconciler) restoreRevision(name string, data json.RawMessage) error {
	number, err := strconv.Atoi(name)
	if err != nil {
		return err
	}
	written, err := spec.Decode(data)
	if err == nil {
		r.keepRevision(number, written)
	}
	return err
}

// want makes a revision the one that the application follows.
func (r *Reconciler) want(number int) {
	r.summary.SpecRevision, r.spec = number, r.revisions[number].resolved
}

// Spec returns the spec that is wanted, as it was written. The caller must not change it.
func (r *Reconciler) Spec() *spec.Spec { return r.revisions[r.summary.SpecRevision].written }

// serviceAt returns a service as one revision has it.
func (r *Reconciler) serviceAt(number int, name string) (*spec.Service, error) {
	if kept := r.revisions[number].resolved; kept != nil && kept.Services[name] != nil {
		return kept.Services[name], nil
	}
	return nil, fmt.Errorf("revision %d of the spec has no service %q", number, name)
}

// NeededFiles says which staged files the application may still give to a container.
type NeededFiles struct {
	URLs map[string]bool
	// LatestRollout is the number of the latest rollout, or 0. Files that were uploaded before it began
	// can no longer be part of an update.
	LatestRollout int
	// Uploads says, for each upload that an ad-hoc request has named, whether the request can still launch.
	Uploads map[string]bool
}

// addRequests adds the files of ad-hoc requests.
func (n *NeededFiles) addRequests(groups []*group) {
	for _, g := range groups {
		request := g.request.Request
		for _, file := range request.Files {
			n.URLs[file.URL] = true
		}
		if request.Upload == "" {
			continue
		}
		if n.Uploads == nil {
			n.Uploads = map[string]bool{}
		}
		n.Uploads[request.Upload] = n.Uploads[request.Upload] || !g.request.retired
	}
}

// pruneRevisions forgets the revisions that neither a container, a service nor a rollback has a use for.
func (r *Reconciler) pruneRevisions() *NeededFiles {
	needed := &NeededFiles{URLs: map[string]bool{}, LatestRollout: r.latestRollout().Number}
	needed.addRequests(r.requests())
	kept := map[int]bool{submittedRevision: true}
	need := func(number int, name string) {
		kept[number] = true
		if service, err := r.serviceAt(number, name); err == nil {
			for _, file := range service.Files {
				needed.URLs[cmp.Or(file.Staged, &spec.Staged{}).File.URL] = true
			}
		}
	}
	whole := []int{r.summary.SpecRevision, r.summary.PreviousRevision}
	if r.isRollingOut() {
		whole = append(whole, r.latestRollout().From, r.latestRollout().To)
	}
	for _, number := range slices.DeleteFunc(whole, func(number int) bool { return number == 0 }) {
		kept[number] = true
		for name := range r.revisions[number].written.Services {
			need(number, name)
		}
	}
	for _, g := range r.services {
		for _, t := range []*target{&g.target, g.next, g.fallback} {
			if t != nil && !t.Remove || t == &g.target {
				need(t.Source, g.key)
				kept[t.Revision] = true
			}
		}
		for _, c := range g.containers {
			if c.revision != g.Revision {
				need(c.revision, g.key)
			}
		}
	}
	for _, number := range slices.Sorted(maps.Keys(r.revisions)) {
		if !kept[number] {
			delete(r.revisions, number)
			r.unsaved.changes = append(r.unsaved.changes, journal.Delete(revisionPrefix+strconv.Itoa(number)))
		}
	}
	return needed
}
