package am

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/records"
)

// Container is a container that the resource manager has granted to this master. Launch something
// in it, or release it: a cluster takes back one left idle for about ten minutes.
type Container struct {
	records.Container

	owner *Master
	token records.Token
	// The Master's lock guards this group of fields. The futures below have locks of their own.
	phase        phase
	launchAsked  bool
	stopAsked    bool
	releaseAsked bool
	notice       notice
	grace        *grace // nil unless StopWithin is waiting for the command to end
	changes      *changeQueue
	name         string
	startedAt    time.Time
	updates      *containerUpdates // nil until the container is resized, promoted or demoted

	launched Future[struct{}]
	stopped  Future[struct{}]
	exit     Future[callbacks.Exit]
}

// String is the container's id. Printing its fields would show its token.
func (c *Container) String() string { return c.ID.String() }

// GoString is String.
func (c *Container) GoString() string { return c.String() }

// Launch runs a command in the container. The future settles when the node has
// accepted it. A launch that fails ends the container, so Exit is enough to wait on.
func (c *Container) Launch(launch records.Launch) *Future[struct{}] {
	if err := c.launch(launch); err != nil {
		return settled(struct{}{}, err)
	}
	return &c.launched
}

func (c *Container) launch(launch records.Launch) error {
	m := c.owner
	m.mu.Lock()
	err := m.ledger.launch(c, launch.Name)
	m.unlockAndSend()
	if err != nil {
		return err
	}
	launch = m.withCredentials(launch)
	// The launch waits until the container is listed, or a crash could leave output that nobody
	// would find, and until it is recorded for the next attempt.
	m.whenRecorded(func() {
		m.containerList.Add(containerlist.Entry{Name: launch.Name, Container: c.Container}, func() { c.sendLaunch(launch) })
	})
	return nil
}

// withCredentials returns a copy, since the caller may change its slices and maps before it is sent.
func (m *Master) withCredentials(launch records.Launch) records.Launch {
	if len(launch.Credentials) == 0 {
		launch.Credentials = m.ContainerTokens()
	}
	return launch.Clone()
}

func (c *Container) sendLaunch(launch records.Launch) {
	m := c.owner
	m.nodes.Start(c.withToken(), launch, func(err error) {
		m.mu.Lock()
		stop := m.ledger.launchAnswered(time.Now(), c, err)
		m.unlockAndSend()
		m.expectNews()
		m.failIfTokenWasLost(err)
		if stop {
			c.sendStop()
		}
	})
}

func (c *Container) withToken() records.Container {
	granted := c.Container
	granted.Token = c.token
	return granted
}

// Stop has the node end the container's processes, with TERM and, a quarter of a second later,
// KILL. StopWithin allows them longer.
//
// The future settles when the node has accepted that, or the container has
// ended. If the node cannot be told, the container is released instead.
func (c *Container) Stop() *Future[struct{}] {
	c.owner.mu.Lock()
	send := c.owner.ledger.stop(c)
	c.owner.unlockAndSend()
	if send {
		c.sendStop()
	}
	return &c.stopped
}

func (c *Container) sendStop() {
	m := c.owner
	m.nodes.Stop(c.Container, func(err error) {
		if err != nil {
			m.log.Debug("releasing a container that could not be stopped", "container", c.ID, "error", err)
		}
		m.mu.Lock()
		m.ledger.stopAnswered(c, err)
		m.unlockAndSend()
		m.expectNews()
	})
}

// Release gives the container back to the resource manager, which ends
// whatever runs in it. It returns the same future as Exit.
func (c *Container) Release() *Future[callbacks.Exit] {
	c.owner.mu.Lock()
	defer c.owner.unlockAndSend()
	c.owner.ledger.release(c)
	return &c.exit
}

// Exit settles when the container has ended, in success or not. Its error is
// set only if the master ended first.
func (c *Container) Exit() *Future[callbacks.Exit] { return &c.exit }

// Status asks the container's node for its state. It fails with records.ErrNotFound if nothing was
// ever launched in the container.
func (c *Container) Status(ctx context.Context) (records.ContainerStatus, error) {
	return c.owner.nodes.Status(ctx, c.Container)
}
