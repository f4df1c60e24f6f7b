package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/records"
)

// adHoc is what makes a group an ad-hoc request.
type adHoc struct {
	ID        int         `json:"id"`
	Request   api.Request `json:"request"`
	Cancelled int         `json:"cancelled,omitempty"`
	Error     string      `json:"error,omitempty"`

	granted []records.ContainerID
	retired bool
}

// requestPrefix starts an ad-hoc container's name, such as request_3.0: the
// request's id, and an index. No service may be called "request".
const requestPrefix = "request_"

// defaultRequestPriority is that of an ad-hoc request that names none.
const defaultRequestPriority = 1

func requestKey(id int) string { return "#" + strconv.Itoa(id) }

func requestName(id, index int) string {
	return requestPrefix + strconv.Itoa(id) + "." + strconv.Itoa(index)
}

// serviceOf describes an ad-hoc request in the terms of a service.
func serviceOf(request api.Request) *spec.Service {
	size := request.Resources
	return &spec.Service{
		Priority:      *request.Priority,
		Resources:     spec.Resources{Memory: spec.Memory(size.MemoryMiB), VCores: size.VCores, Named: size.Named},
		Command:       request.Command,
		Env:           spec.LiteralEnv(request.Env),
		Files:         filesOf(request),
		Nodes:         request.Nodes,
		Racks:         request.Racks,
		RelaxLocality: request.RelaxLocality || len(request.Nodes)+len(request.Racks) == 0,
		NodeLabel:     request.NodeLabel,
		Control:       request.Control,
	}
}

func filesOf(request api.Request) map[string]spec.File {
	if len(request.Files) == 0 {
		return nil
	}
	files := make(map[string]spec.File, len(request.Files))
	for _, file := range request.Files {
		name := file.Name
		file.Name = ""
		files[name] = spec.File{Staged: &spec.Staged{File: file}}
	}
	return files
}

// Request asks for containers outside any service, each no larger than limit,
// and returns the request's id.
func (r *Reconciler) Request(request api.Request, limit records.Resource) (int, error) {
	request.Count = cmp.Or(request.Count, new(1))
	request.Priority = cmp.Or(request.Priority, new(defaultRequestPriority))
	request.Resources.VCores = cmp.Or(request.Resources.VCores, 1)
	request.NodeLabel = cmp.Or(request.NodeLabel, r.spec.NodeLabel)
	if err := checkRequest(request, limit); err != nil {
		return 0, err
	}
	if err := r.admit(*request.Count); err != nil {
		return 0, err
	}
	r.summary.LastRequest++
	g := r.addRequest(&adHoc{ID: r.summary.LastRequest, Request: request})
	r.grow(g, *request.Count)
	return g.request.ID, nil
}

func checkRequest(request api.Request, limit records.Resource) error {
	wanted := (&ask{group: &group{spec: serviceOf(request)}}).request()
	err := wanted.Validate()
	if err == nil && len(request.Command) > 0 {
		err = records.Launch{Command: request.Command, Env: request.Env}.Validate()
	}
	if err == nil {
		err = checkFiles(request)
	}
	switch {
	case err != nil:
		return records.Refusal(records.ErrInvalid, "%v", err)
	case *request.Count < 1:
		return records.Refusal(records.ErrInvalid, "cannot ask for %d containers", *request.Count)
	case len(request.Command) == 0 && len(request.Env) > 0:
		return records.Refusal(records.ErrInvalid, "env has no effect without a command")
	case !limit.IsZero() && !wanted.Resource.FitsIn(limit):
		return records.Refusal(records.ErrInvalid, "cannot ask for %s: the cluster's limit for a container is %s", wanted.Resource, limit)
	}
	return nil
}

var (
	uploadID  = lazyregexp.New(`^[A-Za-z0-9]{0,64}$`)
	hasScheme = lazyregexp.New(`^[A-Za-z][A-Za-z0-9+.-]*:/`)
)

func checkFiles(request api.Request) error {
	if len(request.Files) > api.MaxRequestFiles {
		return fmt.Errorf("%d files are over the limit of %d; ship their folder instead", len(request.Files), api.MaxRequestFiles)
	}
	if !uploadID().MatchString(request.Upload) {
		return fmt.Errorf("upload takes up to 64 letters and digits, not %.80q", request.Upload)
	}
	visibilities := []records.Visibility{"", records.VisibilityApplication, records.VisibilityPrivate, records.VisibilityPublic}
	for _, file := range request.Files {
		switch {
		case strings.ContainsAny(file.Name, `/\`) || strings.HasPrefix(file.Name, ".bobbin"):
			return fmt.Errorf(`%.80q cannot name a file, since it has a slash or starts with ".bobbin"`, file.Name)
		case !hasScheme().MatchString(file.URL):
			return fmt.Errorf("the file %.80q needs a URL that nodes can read", file.Name)
		case file.Size < 0 || file.Modified.IsZero():
			return fmt.Errorf("the file %.80q needs its size and the time at which it was modified", file.Name)
		case !slices.Contains(visibilities, file.Visibility):
			return fmt.Errorf("the file %.80q has the unknown visibility %.40q", file.Name, file.Visibility)
		}
	}
	// The command of a held container comes later, so any will do here.
	return records.Launch{Command: []string{"true"}, Files: request.Files}.Validate()
}

func (r *Reconciler) addRequest(request *adHoc) *group {
	g := r.addGroup(requestKey(request.ID), serviceOf(request.Request))
	g.request = request
	return g
}

// Cancel withdraws pending ad-hoc requests, and returns how many it withdrew.
func (r *Reconciler) Cancel(cancel api.Cancel) (int, error) {
	if len(cancel.Priorities) == 0 {
		return 0, records.Refusal(records.ErrInvalid, "name at least one priority")
	}
	limit, err := cancelLimit(cancel.Count)
	if err != nil {
		return 0, err
	}
	byPriority := map[int][]*group{}
	for _, g := range slices.Backward(r.requests()) {
		byPriority[g.spec.Priority] = append(byPriority[g.spec.Priority], g)
	}
	withdrawn := 0
	for _, priority := range cancel.Priorities {
		for _, g := range byPriority[priority] {
			withdrawn += r.cancelPending(g, limit-withdrawn)
		}
		delete(byPriority, priority)
	}
	return withdrawn, nil
}

// CancelRequest withdraws what is pending of one ad-hoc request, and returns how many it withdrew.
func (r *Reconciler) CancelRequest(id int, cancel api.CancelRequest) (int, error) {
	g, err := r.findRequest(id)
	if err != nil {
		return 0, err
	}
	limit, err := cancelLimit(cancel.Count)
	if err != nil {
		return 0, err
	}
	return r.cancelPending(g, limit), nil
}

func cancelLimit(count *int) (int, error) {
	limit := *cmp.Or(count, new(api.MaxContainers))
	if limit < 0 {
		return 0, records.Refusal(records.ErrInvalid, "cannot cancel %d requests", limit)
	}
	return limit, nil
}

func (r *Reconciler) cancelPending(g *group, limit int) int {
	n := min(limit, g.counts.unplaced())
	if n > 0 {
		r.shrink(g, n, pending)
		g.request.Cancelled += n
		r.unsaved.group(g)
		r.events.add(api.Event{Type: api.EventCancelled, Request: g.request.ID, Count: n})
	}
	return n
}

func (r *Reconciler) findRequest(id int) (*group, error) {
	switch g := r.groups[requestKey(id)]; {
	case g != nil:
		return g, nil
	case 0 < id && id <= r.summary.LastRequest:
		return nil, records.Refusal(records.ErrNotFound, "request %d finished too long ago to be remembered", id)
	}
	return nil, records.Refusal(records.ErrNotFound, "the application has no request %d", id)
}

// requests returns the ad-hoc groups, oldest first.
func (r *Reconciler) requests() []*group {
	var found []*group
	for _, g := range r.groups {
		if g.request != nil {
			found = append(found, g)
		}
	}
	slices.SortFunc(found, func(a, b *group) int { return cmp.Compare(a.request.ID, b.request.ID) })
	return found
}

// retireRequest keeps a finished request for a while, for those still asking after it.
func (r *Reconciler) retireRequest(g *group) {
	if g.request.retired {
		return
	}
	g.request.retired = true
	if request := &g.request.Request; len(request.Files) > 0 || request.Upload != "" {
		// Nothing of the request can launch again. Its upload is remembered, so that the next attempt
		// removes the files if this one dies first.
		request.Files, g.spec.Files = nil, nil
		r.unsaved.group(g)
		r.revisionsChanged = true
	}
	r.doneRequests = append(r.doneRequests, g)
	r.retiredInstances += len(g.instances)
	for len(r.doneRequests) > keptRequests || r.retiredInstances > api.MaxContainers {
		oldest := r.doneRequests[0]
		r.doneRequests = r.doneRequests[1:]
		r.retiredInstances -= len(oldest.instances)
		for _, in := range oldest.newestFirst(succeeded, dismissed) {
			r.count(oldest, in.state, -1)
			delete(oldest.instances, in.index)
			r.unsaved.instance(in)
		}
		delete(r.groups, oldest.key)
		r.unsaved.group(oldest)
	}
}

// RequestStatus reports on an ad-hoc request, leaving out its first seen containers.
func (r *Reconciler) RequestStatus(id, seen int) (api.RequestStatus, error) {
	g, err := r.findRequest(id)
	if err != nil {
		return api.RequestStatus{}, err
	}
	return r.requestStatus(g, seen), nil
}

// Requests lists, oldest first, the ad-hoc requests that still have a container or want one. With
// ended, it adds the latest that do not.
func (r *Reconciler) Requests(ended bool) []api.RequestStatus {
	list := []api.RequestStatus{}
	for _, g := range r.requests() {
		if ended || g.counts.active() > 0 {
			list = append(list, r.requestStatus(g, 0))
		}
	}
	return list
}

func (r *Reconciler) requestStatus(g *group, seen int) api.RequestStatus {
	request := g.request
	status := api.RequestStatus{
		ID: request.ID, Resources: g.resource(), Priority: g.spec.Priority, Count: *request.Request.Count, Pending: g.counts.unplaced(),
		Granted: len(request.granted), Cancelled: request.Cancelled, Containers: []string{}, Error: request.Error,
	}
	if r.ending() && status.Pending > 0 {
		status.Pending, status.Error = 0, "the application is ending"
	}
	for _, container := range request.granted[min(max(seen, 0), len(request.granted)):] {
		status.Containers = append(status.Containers, container.String())
	}
	return status
}
