package master

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/internal/journal/journalfile"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/operations"
	"github.com/bobbin/bobbin/records"
)

// keptContainers lets containers outlive an attempt, which the mock cluster's unmanaged masters
// cannot do. One real am.Master stays registered, and each attempt takes it over as YARN would have
// it: it adopts the containers, hears of the exits that no attempt has acknowledged, and inherits no request.
type keptContainers struct {
	*am.Master
	h *harness

	mu      sync.Mutex
	attempt *am.Callbacks // This is nil between attempts.
	held    map[records.ContainerID]bool
	// saveExits is the attempt's. An exit stays in unacknowledged until a call of it has covered that exit.
	saveExits      func(context.Context) error
	unacknowledged []callbacks.Exit
	adopted        []*am.Container
}

func keepContainers(h *harness) {
	k := &keptContainers{h: h, held: map[records.ContainerID]bool{}}
	k.Master = h.cluster.Master(am.Options{Callbacks: am.Callbacks{
		Allocated: func(c *am.Container) {
			k.mu.Lock()
			defer k.mu.Unlock()
			if k.held[c.ID] = true; k.attempt != nil {
				k.attempt.Allocated(c)
			}
		},
		Started: func(c *am.Container) {
			k.mu.Lock()
			defer k.mu.Unlock()
			if k.attempt != nil {
				k.attempt.Started(c)
			}
		},
		Completed: func(exit callbacks.Exit) {
			k.mu.Lock()
			defer k.mu.Unlock()
			k.unacknowledged = append(k.unacknowledged, exit)
			if delete(k.held, exit.Container.ID); k.attempt != nil {
				k.attempt.Completed(exit)
				go k.acknowledge(exit, k.saveExits)
			}
		},
	}})
	h.config.Connect = k.connect
}

func (k *keptContainers) acknowledge(exit callbacks.Exit, saveExits func(context.Context) error) {
	if saveExits == nil || saveExits(context.Background()) == nil {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.unacknowledged = slices.DeleteFunc(k.unacknowledged, func(other callbacks.Exit) bool { return other.Container.ID == exit.Container.ID })
	}
}

func (k *keptContainers) connect(_ context.Context, options am.Options) (Cluster, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.attempt, k.saveExits, k.adopted = &options.Callbacks, options.SaveExits, nil
	for _, id := range slices.SortedFunc(maps.Keys(k.held), records.ContainerID.Compare) {
		if container, held := k.Container(id); held {
			k.adopted = append(k.adopted, container)
		}
	}
	for _, exit := range k.unacknowledged {
		k.attempt.Completed(exit)
	}
	return k, nil
}

func (k *keptContainers) Adopted() []*am.Container { return k.adopted }

// Close ends an attempt.
func (k *keptContainers) Close() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.attempt = nil; k.Err() == nil {
		_, err := k.Handle(operations.Cancel{Count: operations.All})
		assert.NoError(k.h.t, err)
	}
	return nil
}

var errCrashed = errors.New("the master has crashed")

// crashingFolder is the journal's folder of an attempt that dies in one of its writes. That write
// never returns while the attempt lives, so the test can see what the master does without it.
type crashingFolder struct {
	journalfile.Folder
	// fatalWrite counts from 1. With partWay only half of it reaches the disk, and otherwise all.
	fatalWrite int
	partWay    bool
	// stuck is closed when the fatal write has gone as far as it will.
	stuck chan struct{}

	// Until stuck is closed, only the master's loop uses the rest.
	writes int
}

func (f *crashingFolder) Create(ctx context.Context, name string) (staging.Writer, error) {
	if f.writes >= f.fatalWrite {
		return nil, errCrashed
	}
	file, err := f.Folder.Create(ctx, name)
	return &crashingFile{Writer: file, folder: f}, err
}

type crashingFile struct {
	staging.Writer
	folder   *crashingFolder
	unsynced []byte
}

func (f *crashingFile) Write(data []byte) (int, error) {
	f.unsynced = append(f.unsynced, data...)
	return len(data), nil
}

func (f *crashingFile) Sync() error {
	folder, data := f.folder, f.unsynced
	f.unsynced = nil
	folder.writes++
	fatal := folder.writes == folder.fatalWrite
	if fatal && folder.partWay {
		data = data[:len(data)/2]
	}
	if _, err := f.Writer.Write(data); err != nil {
		return err
	}
	if !fatal {
		return nil // The test's process lives on, so it needs no real sync.
	}
	close(folder.stuck)
	time.Sleep(stuckFor)
	return errCrashed
}
