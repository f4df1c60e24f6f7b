//go:build examples && linux

package examples

import (
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
)

func TestPyTorchResumesFromItsCheckpoint(t *testing.T) {
	python := python(t)
	train := func(t *testing.T, u user) application {
		return u.submit(t, "examples/pytorch/train.yaml", "python="+python, "checkpoints="+t.TempDir())
	}
	finalLoss := regexp.MustCompile(`final loss .*`)
	onBothClusters(t, func(t *testing.T, u user) {
		undisturbed := finalLoss.FindString(train(t, u).result("train"))
		require.Regexp(t, `final loss 0\.0\d{8}`, undisturbed, "the model has learnt")

		for name, victim := range map[string]string{"the leader is killed": "train_0", "its peer is killed": "train_1"} {
			t.Run(name, func(t *testing.T) {
				app := train(t, u)
				app.awaitOutput("train", "step 200:")
				containers := map[string]string{}
				for _, member := range []string{"train_0", "train_1"} {
					containers[member] = app.container(member)
					app.process(member).assertListensOnLoopback()
				}
				app.process(victim).signal(syscall.SIGKILL)

				restart := app.awaitEvent(func(e api.Event) bool { return e.Type == api.EventGangRestarted })
				assert.Equal(t, api.ApplicationFault, restart.Fault)
				require.NotNil(t, restart.Container)
				assert.Equal(t, containers[victim], restart.Container.ID, restart.Reason)
				assert.Equal(t, new(128+int(syscall.SIGKILL)), restart.Container.ExitStatus)

				app.awaitOutput("train", "generation 1 starts")
				resume := app.process("train_0").pause()
				status := app.status()
				assert.Equal(t, 1, status.Services[0].Restarts)
				assert.Equal(t, new(1), status.Services[0].Generation)
				assert.Len(t, status.Failures, 1)
				assert.Empty(t, status.Blacklisted)
				for member, id := range containers {
					assert.Equal(t, id, app.container(member), "%s keeps its container", member)
				}
				resume()

				output := app.result("train")
				assert.Regexp(t, `generation 1 starts after step [1-9]\d*00\nstep `, output, "it resumed, with steps left to do")
				assert.NotContains(t, output, "generation 2")
				assert.Equal(t, undisturbed, finalLoss.FindString(output))
			})
		}
	})
}
