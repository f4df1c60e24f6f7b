package am

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/logs/rotation"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/staging/once"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

const (
	defaultApplicationType = "BOBBIN"
	defaultMasterMemoryMiB = 256
	// sweepTime is the most that removing the files of ended applications may add to a submit.
	sweepTime = 3 * time.Second
	// withdrawTime is how long to try to kill an application whose submit was interrupted.
	withdrawTime = 5 * time.Second
)

// Application is what Submit or Unmanaged starts. With the zero value, Submit runs the calling
// program again as the master, with no arguments.
type Application struct {
	// Under Submit, Name defaults to the program's. Type defaults to "BOBBIN".
	Name string
	Type string
	// Queue is the queue or pool. Empty means "default".
	Queue string
	Tags  []string
	// Priority ranks the application within its queue, highest first. YARN cuts it to
	// yarn.cluster.max-application-priority, which is 0 by default.
	Priority int32
	// Label is the node label of the master, and of requests that name none.
	Label string
	// Resource is the size of the master's container: 256 MiB and one vcore unless set.
	Resource records.Resource
	// MaxAttempts is how many masters may fail. Zero leaves it to the cluster.
	MaxAttempts int
	// AttemptWindow, if set, is how long a master's failure counts towards MaxAttempts, so that rare
	// failures never use them up. The attempts' numbers then have no limit.
	AttemptWindow time.Duration
	// Lifetime, if set, is how long after its submission the cluster kills the application, in whole
	// seconds, rounded up. Time spent in the queue counts.
	Lifetime time.Duration
	// RollingAggregation asks YARN's nodes to upload logs while the application runs, if the site lets
	// them: those of containers that have ended, and the full files of a spec's rotated output.
	RollingAggregation bool
	// KeepContainers hands a failed master's running containers to the next, which must go through
	// Master.Adopted. Each launch then waits until the container is recorded in the staging folder.
	KeepContainers bool
	// View and Modify admit others beside the owner, where the cluster has ACLs on.
	View, Modify records.ACL

	// Program is the path of the master's executable. Empty means the running one. For YARN it must
	// be built for Linux, and is uploaded only if its content is new.
	Program string
	// Args and Env arrive unchanged. Nodes may log them, so ship secrets as Files.
	Args []string
	Env  map[string]string
	// WithoutShell saves the 6 MiB of the shell that stays beside a master on YARN. That shell ends what
	// the master leaves running, keeps its output whole if a process opens /dev/stdout, and shows the
	// logs that it writes in subfolders. Set it for a master that needs none of that.
	WithoutShell bool
	// Files are shipped for the master and its containers.
	Files []File
	// FileSystems lists hdfs:// URLs that containers will use. On a secure cluster they get a token
	// for each, as they do for the default filesystem and those that Files lie on.
	FileSystems []string

	// BeforeSubmit, if set, is told the application's id before the cluster is sent the application.
	// A caller that stores the id there can find the application even if it dies within Submit. An
	// error ends Submit. If Submit has to try again, it is called again, with another id.
	BeforeSubmit func(context.Context, records.ApplicationID) error
}

// Submit ships a master and its files to a private staging folder, and starts the application. The
// master then calls Connect. If Submit fails, it leaves no application and no folder behind, as far
// as the cluster can be reached.
//
// It waits up to 15 minutes, and tells the client's logger, while the staging folder's filesystem is
// away or full, and while the only nodes that could hold the master are away. The client's
// RetryOutageFor sets another time.
//
// If the client logs in with a keytab and acts for nobody else, the master is sent that principal's
// keys, with which it outlives the application's first tokens. No worker gets them.
//
// It also removes the staging folders of the user's applications that have ended.
func Submit(ctx context.Context, rm *rmclient.Client, app Application) (records.ApplicationID, error) {
	app, err := app.withDefaults()
	if err == nil {
		err = app.check()
	}
	if err != nil {
		return records.ApplicationID{}, err
	}
	files, free, err := withSeekingReaders(app.Files)
	if err != nil {
		return records.ApplicationID{}, err
	}
	defer free()
	app.Files = files
	cfg, err := staging.SiteOf(ctx, rm)
	if err != nil {
		return records.ApplicationID{}, err
	}
	cfg.RetryOutageFor = cmp.Or(cfg.RetryOutageFor, retry.Outage)
	area, err := staging.Open(ctx, cfg, rm)
	if err != nil {
		return records.ApplicationID{}, err
	}
	defer area.Close()
	defer sweepMeanwhile(ctx, area, cfg.Logger)()
	var id records.ApplicationID
	policy := waitingFor("a node that can hold the master", cfg)
	policy.While = app.whileNodeIsAway(ctx, rm)
	err = policy.Do(ctx, func() (err error) {
		id, err = app.submit(ctx, rm, area, cfg)
		return err
	})
	return id, err
}

// waitingFor returns a policy that lasts as long as an outage may, and logs what it waits for once
// a minute.
func waitingFor(what string, cfg site.Config) retry.Policy {
	var logged time.Time
	return retry.Policy{First: time.Second, Longest: 4 * time.Second, For: cfg.RetryOutageFor, Notify: func(err error) {
		if time.Since(logged) >= time.Minute {
			logged = time.Now()
			cfg.Logger.Warn("waiting for "+what, "error", err)
		}
	}}
}

// whileNodeIsAway returns a test of whether a submit failed only because the nodes that are large
// enough for the master are away, or have just come back.
func (app Application) whileNodeIsAway(ctx context.Context, rm *rmclient.Client) func(error) bool {
	var lastAway time.Time
	return func(refusal error) bool {
		if !errors.Is(refusal, records.ErrInvalidResource) {
			return false
		}
		tooLarge, beforeStaging := errors.AsType[masterTooLarge](refusal)
		if !beforeStaging && !nodesMayMend(refusal, app.Resource) {
			return false
		}
		nodes, err := rm.Nodes(ctx)
		running, all := largestNodes(nodes)
		if beforeStaging {
			all = raisedMaximum(tooLarge.maximum, running, all)
		}
		if err == nil && app.Resource.FitsIn(all) && !app.Resource.FitsIn(running) {
			lastAway = time.Now()
		}
		return time.Since(lastAway) < schedulerLag
	}
}

// masterTooLarge is a master that exceeds the largest container on offer.
type masterTooLarge struct{ needed, maximum records.Resource }

func (e masterTooLarge) Error() string {
	return fmt.Sprintf("%v: the master needs %s, and the largest container is %s", records.ErrInvalidResource, e.needed, e.maximum)
}

func (masterTooLarge) Unwrap() error { return records.ErrInvalidResource }

// sweepMeanwhile starts to remove the staged files of the user's ended applications in the
// background. It returns a func that waits for that to finish.
func sweepMeanwhile(ctx context.Context, area *staging.Area, log hclog.Logger) (wait func()) {
	var sweeper sync.WaitGroup
	sweeper.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, sweepTime)
		defer cancel()
		if err := area.Sweep(ctx); err != nil {
			log.Debug("left some staged files for the next submit to remove", "error", err)
		}
	})
	return sweeper.Wait
}

func (app Application) withDefaults() (_ Application, err error) {
	if app.Program == "" {
		if app.Program, err = os.Executable(); err != nil {
			return app, fmt.Errorf("finding the running program: %w", err)
		}
	}
	app.Name = cmp.Or(app.Name, filepath.Base(app.Program))
	app.Type = cmp.Or(app.Type, defaultApplicationType)
	app.Resource.MemoryMiB = cmp.Or(app.Resource.MemoryMiB, defaultMasterMemoryMiB)
	app.Resource.VCores = cmp.Or(app.Resource.VCores, 1)
	return app, nil
}

func (app Application) check() error {
	return errors.Join(
		records.Request{Resource: app.Resource}.Validate(),
		records.Launch{Command: append([]string{app.Program}, app.Args...), Env: app.Env}.Validate(),
		app.shipment().Check(),
		app.checkTimes(),
	)
}

func (app Application) checkTimes() error {
	if app.AttemptWindow < 0 || app.Lifetime < 0 {
		return fmt.Errorf("%w: AttemptWindow and Lifetime cannot be negative", records.ErrInvalid)
	}
	return nil
}

// inWhole rounds up, so that a short time does not become zero, which means no limit.
func inWhole(d, unit time.Duration) int64 { return int64(d/unit + min(d%unit, 1)) }

func (app Application) rolledLogs() string {
	if app.RollingAggregation {
		return rotation.FullFiles
	}
	return ""
}

func (app Application) shipment() staging.Shipment {
	shipment := staging.Shipment{Name: app.Name, MaxAttempts: app.MaxAttempts, KeepContainers: app.KeepContainers, Program: app.Program}
	for _, file := range app.Files {
		shipment.Files = append(shipment.Files, staging.File(file))
	}
	return shipment
}

func (app Application) submit(ctx context.Context, rm *rmclient.Client, area *staging.Area, cfg site.Config) (records.ApplicationID, error) {
	var none records.ApplicationID
	id, largest, err := rm.NewApplication(ctx)
	if err != nil {
		return none, err
	}
	// The maximum is zero while no node has joined, and the application may wait for one.
	if !largest.IsZero() && !app.Resource.FitsIn(largest) {
		return none, masterTooLarge{app.Resource, largest}
	}
	manifest, err := app.stage(ctx, area, id, cfg)
	if err != nil {
		return none, err
	}
	launch, contents, err := app.launch(ctx, area, manifest)
	if err == nil && app.BeforeSubmit != nil {
		err = app.BeforeSubmit(ctx, id)
	}
	if err == nil {
		err = submitOrWithdraw(ctx, rm, records.Submission{
			ID: id, Name: app.Name, Type: app.Type, Queue: app.Queue, Tags: app.Tags, Label: app.Label, Priority: app.Priority,
			Resource: app.Resource, Launch: launch, Contents: contents, WithoutShell: app.WithoutShell, MaxAttempts: app.MaxAttempts,
			KeepContainers: app.KeepContainers, View: app.View, Modify: app.Modify,
			AttemptWindowMillis: inWhole(app.AttemptWindow, time.Millisecond), LifetimeSeconds: inWhole(app.Lifetime, time.Second),
			RolledLogs: app.rolledLogs(),
		})
	}
	if err != nil {
		area.Discard(ctx, id)
		return none, err
	}
	return id, nil
}

// stage ships the files. A write that is cut off cannot go on, so each try starts with no folder.
func (app Application) stage(ctx context.Context, area *staging.Area, id records.ApplicationID, cfg site.Config) (manifest *staging.Manifest, err error) {
	began, policy := time.Now(), waitingFor("the staging folder's filesystem", cfg)
	// The time counts from here, because a call to a name node may have waited already.
	policy.While = func(err error) bool {
		return errors.Is(err, filesystem.ErrCutOff) && time.Since(began) < cfg.RetryOutageFor
	}
	shipment := app.shipment()
	shipment.KeyName = once.ClaimIn(ctx).KeyName()
	repeat := false
	err = policy.Do(ctx, func() (err error) {
		if repeat {
			if err := area.Folder(id).Delete(ctx); err != nil {
				return err
			}
		}
		repeat = true
		manifest, err = area.Stage(ctx, id, shipment)
		return err
	})
	return manifest, err
}

// launch also returns, by URL, the contents of those of its files that are in memory.
func (app Application) launch(ctx context.Context, area *staging.Area, manifest *staging.Manifest) (_ records.Launch, contents map[string][]byte, _ error) {
	// This rewrites the manifest, so it comes before that file is described.
	credentials, err := area.MasterCredentials(ctx, manifest, app.FileSystems)
	if err != nil {
		return records.Launch{}, nil, err
	}
	files, contents, err := area.Folder(manifest.Application).MasterFiles(ctx, manifest)
	if err != nil {
		return records.Launch{}, nil, err
	}
	for _, file := range app.Files {
		if file.WorkersOnly {
			continue
		}
		staged := manifest.Files[file.Name]
		if files = append(files, staged); file.Source == "" && file.Reader == nil {
			contents[staged.URL] = file.Content
		}
	}
	return records.Launch{
		Name: "master", Command: append([]string{manifest.Program.Name}, app.Args...), Env: app.Env,
		Path: []string{staging.Dir}, Files: files, Credentials: credentials,
	}, contents, nil
}

// submitOrWithdraw starts an application. If the call ends without a clear answer, the application
// may have started all the same. The caller would never learn its id, so it is killed.
func submitOrWithdraw(ctx context.Context, rm *rmclient.Client, submission records.Submission) error {
	if err := once.ClaimIn(ctx).Commit(ctx, submission); err != nil {
		return err
	}
	err := rm.Submit(ctx, submission)
	if err == nil || (ctx.Err() == nil && !errors.Is(err, records.ErrUnavailable)) {
		return err
	}
	return errors.Join(err, withdraw(ctx, rm, submission.ID, "its submit was cut short"))
}

// withdraw kills an application, if it exists, even though the context may have ended.
func withdraw(ctx context.Context, rm *rmclient.Client, id records.ApplicationID, why string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTime)
	defer cancel()
	if err := rm.Kill(ctx, id, why); err != nil && !errors.Is(err, records.ErrNotFound) {
		return fmt.Errorf("%s may have started, and could not be killed: %w", id, err)
	}
	return nil
}
