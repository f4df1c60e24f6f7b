package master

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

// silenceTime is how long a node may fail to say that a container has ended, before it counts as dead.
const silenceTime = 10 * time.Second

// handles keeps each container's handle until its exit is handled. The library has let go of it by then,
// and only the handle can ask its node.
type handles struct {
	mu   sync.Mutex
	byID map[records.ContainerID]*am.Container
}

func (h *handles) keep(container *am.Container) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byID == nil {
		h.byID = map[records.ContainerID]*am.Container{}
	}
	h.byID[container.ID] = container
}

func (h *handles) take(id records.ContainerID) *am.Container {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer delete(h.byID, id)
	return h.byID[id]
}

var errStillRuns = errors.New("its processes have yet to end")

// awaitGone tells the reconciler when the node of a container that the resource manager has taken back
// has ended its processes. Without a handle, the container ended before this attempt held it.
func (d *clusterDriver) awaitGone(id records.ContainerID, container *am.Container) {
	defer d.state.Update(func(r *reconcile.Reconciler, _ time.Time) { r.Gone(id) })
	if container == nil {
		return
	}
	ctx, cancel := context.WithCancel(d.ctx)
	defer cancel()
	silence := time.AfterFunc(silenceTime, cancel)
	defer silence.Stop()
	err := retry.Policy{First: firstProbePause, Longest: 250 * time.Millisecond}.Do(ctx, func() error {
		status, err := container.Status(ctx)
		if errors.Is(err, records.ErrNotFound) || err == nil && status.State == records.ContainerComplete {
			return nil
		} else if err == nil {
			silence.Reset(silenceTime)
			return errStillRuns
		}
		return err
	})
	if err != nil && d.ctx.Err() == nil {
		d.logger.Warn("the node of a gang's member does not answer, so the gang goes on without word that it has ended", "container", id, "error", err)
	}
}
