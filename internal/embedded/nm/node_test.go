package nm

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

var testApp = records.ApplicationID{ClusterTime: 1700000000000, Sequence: 1}

func containerID(app records.ApplicationID, sequence int64) records.ContainerID {
	return records.NewContainerID(records.AttemptID{Application: app, Number: 1}, 0, sequence)
}

func startOf(id records.ContainerID) StartRequest {
	return StartRequest{Container: records.Container{ID: id}, Launch: records.Launch{Command: []string{"true"}}}
}

// idleNode runs no processes, and returns the exits it has reported so far.
func idleNode() (*Node, *[]records.ContainerStatus) {
	exits := new([]records.ContainerStatus)
	return New(Config{ID: "node1:8041", OnExit: func(s records.ContainerStatus) { *exits = append(*exits, s) }}), exits
}

func TestAContainerRunsUntilTheTestEndsIt(t *testing.T) {
	node, exits := idleNode()
	id := containerID(testApp, 2)
	require.NoError(t, node.Start(startOf(id)))
	assert.Equal(t, []records.ContainerStatus{{ID: id, State: records.ContainerRunning, ExitStatus: -1000}}, node.Running())
	launch, running := node.Launch(id)
	assert.True(t, running)
	assert.Equal(t, []string{"true"}, launch.Command)

	require.NoError(t, node.Exit(id, 3, "boom"))
	want := records.ContainerStatus{ID: id, State: records.ContainerComplete, ExitStatus: 3, Diagnostics: "boom"}
	assert.ErrorIs(t, node.Exit(id, 4, ""), records.ErrNotFound)
	assert.True(t, node.Stop(id, records.ExitStopped, ""), "stopping an ended container succeeds")
	assert.Equal(t, []records.ContainerStatus{want}, *exits, "and changes nothing")
	status, err := node.Status(id)
	require.NoError(t, err)
	assert.Equal(t, want, status)
}

func TestStartIsRefused(t *testing.T) {
	node, exits := idleNode()
	running, ended, released := containerID(testApp, 2), containerID(testApp, 3), containerID(testApp, 4)
	require.NoError(t, node.Start(startOf(running)))
	require.NoError(t, node.Start(startOf(ended)))
	require.NoError(t, node.Exit(ended, 0, ""))
	assert.False(t, node.Stop(released, records.ExitAborted, ""))

	assert.ErrorIs(t, node.Start(startOf(running)), records.ErrAlreadyStarted)
	assert.ErrorIs(t, node.Start(startOf(ended)), records.ErrAlreadyStarted)
	assert.ErrorIs(t, node.Start(startOf(released)), records.ErrInvalidContainer)
	assert.ErrorIs(t, node.Start(StartRequest{Container: records.Container{ID: containerID(testApp, 5)}}), records.ErrInvalid)
	_, err := node.Status(released)
	assert.ErrorIs(t, err, records.ErrNotFound)

	node.Close()
	assert.ErrorIs(t, node.Start(startOf(containerID(testApp, 6))), records.ErrUnavailable)
	require.Len(t, *exits, 2)
	assert.Equal(t, records.ExitAborted, (*exits)[1].ExitStatus)
}

func TestOldExitsAreForgotten(t *testing.T) {
	node, _ := idleNode()
	for i := range int64(rememberedExits + 1) {
		require.NoError(t, node.Start(startOf(containerID(testApp, i))))
		node.Stop(containerID(testApp, i), records.ExitStopped, "")
	}
	_, err := node.Status(containerID(testApp, 0))
	assert.ErrorIs(t, err, records.ErrNotFound)
	_, err = node.Status(containerID(testApp, 1))
	assert.NoError(t, err)
}

func TestOneSampleMayBeUpToTwiceTheMemoryLimit(t *testing.T) {
	limit := memoryLimit{}
	var verdicts []bool
	for _, used := range []int64{100, 200, 100, 101, 101, 50, 201} {
		verdicts = append(verdicts, limit.exceeded(used, 100))
	}
	assert.Equal(t, []bool{false, false, false, false, true, false, true}, verdicts)
}
