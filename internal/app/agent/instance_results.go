package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/filetree"
	"github.com/bobbin/bobbin/internal/proctree"
	"github.com/bobbin/bobbin/internal/results"
	"github.com/bobbin/bobbin/internal/staging"
)

// instanceResults is what the resident agent needs in order to save the result of its command.
type instanceResults struct {
	// shipped is what the working folder held at the start. It is nil if the agent has run folders, or
	// collects nothing.
	shipped *filetree.Source
	// logs are stdout and stderr, unless those are rotated.
	logs []*os.File

	// started is when the present run did, and offsets has where its output starts in each log.
	started time.Time
	offsets []int64
}

// setUpResults does nothing for a service whose results are not saved.
func (a *resident) setUpResults() error {
	saver, err := openSaver(context.Background())
	if saver == nil {
		return err
	}
	_ = saver.Close() // Each run has its own, which gets the newest tokens. This one has only tried the place.
	r := &instanceResults{}
	if a.Logs == nil {
		// The node copies the container's own pipes in its own time, so the agent writes the files itself.
		_, stdout, stderr, err := openLogs()
		if err != nil {
			return err
		}
		r.logs, a.log = []*os.File{stdout, stderr}, containerLog{stdout: stdout, stderr: stderr, copied: true}
	}
	if a.results = r; a.folders == nil && len(a.Collect) > 0 {
		r.shipped, err = filetree.Read(a.folder, staging.Dir)
	}
	return err
}

// begin notes that a run is about to start.
func (r *instanceResults) begin() (err error) {
	r.started = time.Now().UTC()
	r.offsets, err = r.logSizes()
	return err
}

func (r *instanceResults) logSizes() (sizes []int64, _ error) {
	for _, log := range r.logs {
		info, err := log.Stat()
		if err != nil {
			return nil, err
		}
		sizes = append(sizes, info.Size())
	}
	return sizes, nil
}

// saveResult returns how the run counts, which is as a success only if its result is saved.
func (a *resident) saveResult(ended *run, exit proctree.Exit) (proctree.Exit, error) {
	if a.isStopped() {
		if exit.Code == 0 {
			return stoppedExit, nil
		}
		return exit, nil
	}
	var files *results.Gathered
	if exit.Code == 0 && len(a.Collect) > 0 {
		var err error
		if files, err = a.gather(); err != nil {
			a.log.note("%v", err)
			exit.Code = proctree.ExitIncomplete
		}
	}
	defer func() { _ = files.Remove() }() // Failing that, the node removes them.
	index, err := strconv.Atoi(os.Getenv("BOBBIN_INDEX"))
	if err != nil {
		return exit, fmt.Errorf("read BOBBIN_INDEX: %w", err)
	}
	record := results.Record{
		Service: os.Getenv("BOBBIN_SERVICE"), Task: index, Exit: exit.Code, Started: a.results.started, Ended: ended.command.EndedAt.UTC(),
		Node: os.Getenv(api.NodeVariable), Container: os.Getenv("CONTAINER_ID"),
	}
	if a.OutlivesCommand {
		record.Generation = a.generation
	}
	if err = a.results.save(results.Run{Record: record, Files: files}); err != nil && exit.Code != 0 {
		a.log.note("%v", err) // The command's own failure says more.
		return exit, nil
	} else if err != nil {
		return exit, fmt.Errorf("%w: %w", ErrUnsaved, err)
	}
	return exit, nil
}

func (a *resident) gather() (*results.Gathered, error) {
	if a.folders != nil {
		return a.folders.Gather(a.Collect)
	}
	return results.Gather(a.folder, a.Collect, a.results.shipped, filepath.Join(a.folder, staging.Dir, "collected"))
}

// save adds the run's output, and returns once all of it is durable.
func (r *instanceResults) save(run results.Run) error {
	ends, err := r.logSizes()
	if err != nil {
		return err
	}
	if r.logs != nil {
		output := func(i int) *io.SectionReader {
			return io.NewSectionReader(r.logs[i], r.offsets[i], ends[i]-r.offsets[i])
		}
		run.Stdout, run.Stderr = output(0), output(1)
	}
	ctx := context.Background() // A node that stops the container soon kills it.
	saver, err := openSaver(ctx)
	if saver == nil {
		return errors.Join(errors.New("cannot save the result"), err)
	}
	defer saver.Close()
	return saver.Save(ctx, []results.Run{run})
}
