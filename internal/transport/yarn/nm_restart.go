package yarn

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/records"
)

// To restart, upgrade or roll back a container, a node sends its process TERM, and goes on only if
// that exits with 137 or 143. Any other status ends the container. So container.sh must hide the status
// of a command that handles TERM, yet not when the master has sent the signal. It tells the two apart
// by a restart file, which the node is made to fetch into its cache first.
//
// An upgrade needs that file for a second reason. Its launch is in a token file, as every launch is,
// but the node keeps the container's first token file. So the restart file is the new token file.

const (
	// A staged file's name is the container's id, one of these, and a random text.
	restartFile   = ".restart-"
	withdrawnFile = ".withdrawn-"

	// These are parts of a node's refusals.
	refusalNotReady      = "Cannot perform "
	refusalChanging      = "isReInitializing=true"
	refusalOpportunistic = "Execution Type is [OPPORTUNISTIC]"
	refusalUnknown       = "does not exist!"
	refusalNoUpgrade     = "Nothing to "
)

// The process that fetched a container's first files stays for up to a second afterwards, and nothing
// shows when it has gone. A new fetch interrupts it, which can fail that fetch or leave it hanging for
// good. So a container's first restart or upgrade waits this long.
const fetcherLinger = 2 * time.Second

// fetch has the node fetch files for the container, and does not wait for them.
func (c nodeChange) fetch(ctx context.Context, files ...*pb.StringLocalResourceMap) error {
	return c.call(ctx, "localize", &pb.ResourceLocalizationRequest{ContainerId: c.id, LocalResources: files}, &pb.ReInitializeContainerResponse{})
}

// awaitNode waits until the node is neither restarting the container nor, if mustRun is set,
// between two runs of it. It returns the history as of then.
func (c nodeChange) awaitNode(ctx context.Context, mustRun bool) (history, error) {
	var now sighting
	err := untilDone.Do(ctx, func() (err error) {
		// To fetch nothing does nothing, but the node checks it as it would a restart, and says why not.
		refusal := c.fetch(ctx)
		if refusal != nil && !says(refusal, refusalNotReady) && !says(refusal, refusalUnknown) {
			return refusal
		}
		now, err = c.look(ctx)
		switch failed := now.last(entryFetchFailed); {
		case err != nil || refusal == nil:
			return err
		case says(refusal, refusalOpportunistic):
			return fmt.Errorf("%w: an opportunistic container cannot be restarted or upgraded; promote it first", errors.ErrUnsupported)
		case failed.date != "":
			// The node never clears its mark of a restart under way.
			return fetchError(strings.TrimPrefix(failed.text, entryFetchFailed))
		case mustRun || says(refusal, refusalChanging):
			return errNotYet
		}
		return nil
	})
	return now.history, err
}

var errCannotFetch = errors.New("the container runs on, but YARN can neither restart nor upgrade it any more")

func fetchError(diagnostics string) error {
	return fmt.Errorf("the node could not fetch a file (%s); %w", decodeContainerDiagnostics(diagnostics), errCannotFetch)
}

// stage puts a file where the node can fetch it, and returns what the node needs for that.
func (c nodeChange) stage(ctx context.Context, suffix string, content []byte) (*pb.StringLocalResourceMap, func(), error) {
	if c.Stage == nil {
		return nil, nil, fmt.Errorf("%w: on YARN, this call needs nmclient.Options.Stager", errors.ErrUnsupported)
	}
	name := c.Container.ID.String() + suffix
	file, remove, err := c.Stage(ctx, name, content)
	if err != nil {
		return nil, nil, fmt.Errorf("staging a file for the node: %w", err)
	}
	resource, err := encodeFile(file)
	if err != nil {
		remove()
		return nil, nil, err
	}
	return &pb.StringLocalResourceMap{Key: &name, Value: resource}, remove, nil
}

// withRestartFile stages a restart file for the time that use takes.
func (c nodeChange) withRestartFile(ctx context.Context, key string, content []byte, use func(*pb.StringLocalResourceMap) error) error {
	file, remove, err := c.stage(ctx, restartFile+key, content)
	if err != nil {
		return err
	}
	// If the wait was cut short, the node may yet want the file. It then goes with its folder.
	if err = use(file); ctx.Err() == nil && !errors.Is(err, records.ErrUnavailable) {
		remove()
	}
	return err
}

// replaceProcess makes the call that ends the container's process, and waits for the start of the next.
func (c nodeChange) replaceProcess(ctx context.Context, method string, request proto.Message, beginning string, first func() error) error {
	for settled := false; ; {
		before, err := c.awaitNode(ctx, true)
		if err == nil && !settled && before.last(entryRestart, entryUpgrade).date == "" {
			settled = true
			if err := clock.Sleep(ctx, fetcherLinger); err != nil {
				return err
			}
			continue
		}
		if err == nil && first != nil {
			err = first()
		}
		if err == nil {
			err = c.callOnce(ctx, method, request, before, beginning)
		}
		// The command may have failed meanwhile, and be waiting for its retry.
		if says(err, refusalNotReady) || says(err, refusalUnknown) {
			continue
		}
		if err == nil {
			_, err = c.awaitNode(ctx, false)
		}
		return err
	}
}

func (c nodeChange) restart(ctx context.Context) error {
	return c.withRestartFile(ctx, rand.Text(), nil, func(file *pb.StringLocalResourceMap) error {
		// A restart waits for the files that the container is fetching.
		return c.replaceProcess(ctx, "restartContainer", c.id, entryRestart, func() error { return c.fetch(ctx, file) })
	})
}

func (c nodeChange) upgrade(ctx context.Context) error {
	if err := c.nm.checkRetry(ctx, c.Launch.Retry); err != nil {
		return err
	}
	launch, tokenFile, err := encodeUpgrade(c.Launch)
	if err != nil {
		return err
	}
	err = c.withRestartFile(ctx, rand.Text(), tokenFile, func(file *pb.StringLocalResourceMap) error {
		launch.LocalResources = append(launch.LocalResources, &pb.StringLocalResourceMap{Key: new(upgradeTokens), Value: file.Value})
		request := &pb.ReInitializeContainerRequest{ContainerId: c.id, ContainerLaunchContext: launch, AutoCommit: new(false)}
		return c.replaceProcess(ctx, "reInitializeContainer", request, entryUpgrade, nil)
	})
	return notUpgradedIfUnfetched(err)
}

func notUpgradedIfUnfetched(err error) error {
	if errors.Is(err, errCannotFetch) {
		return fmt.Errorf("%w: %w", records.ErrNotUpgraded, err)
	}
	return err
}

func (c nodeChange) checkUpgrade(ctx context.Context) error {
	now, err := c.look(ctx)
	if why := now.rolledBack(); why != "" {
		return fmt.Errorf("%w: %s", records.ErrNotUpgraded, why)
	}
	return err
}

func (c nodeChange) commit(ctx context.Context) error {
	for {
		_, err := c.awaitNode(ctx, true)
		if err == nil {
			err = c.call(ctx, "commitLastReInitialization", c.id, &pb.ReInitializeContainerResponse{})
		}
		if says(err, refusalNoUpgrade) {
			return c.checkUpgrade(ctx)
		} else if !says(err, refusalNotReady) && !says(err, refusalUnknown) {
			return notUpgradedIfUnfetched(err)
		}
	}
}

func (c nodeChange) rollBack(ctx context.Context) error {
	if before, err := c.awaitNode(ctx, false); err != nil || before.rolledBack() != "" {
		return err
	}
	if _, err := c.fetchStatuses(ctx); err != nil {
		return err
	}
	key := rand.Text()
	err := c.withRestartFile(ctx, key, nil, func(file *pb.StringLocalResourceMap) error {
		// Unlike a restart, a rollback does not wait for the file.
		return c.replaceProcess(ctx, "rollbackLastReInitialization", c.id, entryRollback, func() error { return c.fetchAndWait(ctx, file) })
	})
	if !says(err, refusalNoUpgrade) {
		return err
	}
	// No TERM will come, so container.sh must not take the next one for a restart.
	withdrawal, remove, err := c.stage(ctx, withdrawnFile+key, nil)
	if err != nil {
		return err
	}
	if err := c.fetchAndWait(ctx, withdrawal); err != nil {
		return err
	}
	remove()
	if now, err := c.look(ctx); err != nil || now.rolledBack() != "" {
		return err
	}
	return fmt.Errorf("%w: %s has no uncommitted upgrade to roll back", records.ErrInvalid, c.Container.ID)
}

func (c nodeChange) fetchStatuses(ctx context.Context) (statuses []*pb.LocalizationStatus, err error) {
	var response pb.GetLocalizationStatusesResponse
	err = c.call(ctx, "getLocalizationStatuses", &pb.GetLocalizationStatusesRequest{ContainerId: []*pb.ContainerId{c.id}}, &response)
	if isUnknownMethod(err) {
		return nil, fmt.Errorf("%w: a rollback needs Hadoop 3.3 or later; upgrade to the earlier launch instead", errors.ErrUnsupported)
	}
	for _, ofContainer := range response.CntnLocalizationStatuses {
		statuses = append(statuses, ofContainer.LocalizationStatuses...)
	}
	return statuses, err
}

func (c nodeChange) fetchAndWait(ctx context.Context, file *pb.StringLocalResourceMap) error {
	asked := false
	return untilDone.Do(ctx, func() error {
		now, err := c.look(ctx)
		if err == nil && now.runs && !asked {
			err = c.fetch(ctx, file)
		}
		if err != nil {
			return err
		}
		// Between two runs a node drops the news of a file, and must be asked again.
		asked = now.runs
		statuses, err := c.fetchStatuses(ctx)
		if err != nil {
			return err
		}
		err = errNotYet
		for _, status := range statuses {
			if status.GetLocalizationState() == pb.LocalizationState_L_FAILED {
				return fetchError(status.GetDiagnostics()) // After one failure, it fetches nothing more.
			} else if status.GetResourceKey() == file.GetKey() && status.GetLocalizationState() == pb.LocalizationState_L_COMPLETED {
				err = nil
			}
		}
		return err
	})
}
