package nm

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/records"
)

func TestALaunchThatAsksForAnImageIsRefused(t *testing.T) {
	launch := records.Launch{Command: []string{"true"}, Env: map[string]string{"YARN_CONTAINER_RUNTIME_TYPE": "default"}}
	assert.NoError(t, CheckLaunch(launch))

	launch.Env["YARN_CONTAINER_RUNTIME_TYPE"] = "docker"
	assert.ErrorIs(t, CheckLaunch(launch), records.ErrInvalid)
	assert.ErrorContains(t, CheckLaunch(launch), "YARN_CONTAINER_RUNTIME_TYPE")
}
