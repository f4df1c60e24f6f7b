package cluster

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/embedded/memnet"
)

func TestTheConfigReloadsAndABadFileChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "pools.yaml")
		write := func(text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
		write("pools: {web: {weight: 1}}")
		var log bytes.Buffer
		var logging sync.Mutex
		c, err := Start(Options{
			Listener: memnet.Listen(), NoProcesses: true, ConfigFile: path,
			Logger: hclog.New(&hclog.LoggerOptions{Output: &log, Mutex: &logging}),
		})
		require.NoError(t, err)
		defer c.Close()
		weightAfter := func(pause time.Duration) float64 {
			time.Sleep(pause)
			synctest.Wait()
			for _, pool := range c.RM.Pools() {
				if pool.Name == "web" {
					return pool.Weight
				}
			}
			return 0
		}

		write("pools: {}") // as a half-written file might read for a moment
		assert.Equal(t, 1.0, weightAfter(configPoll))
		write("pools: {web: {weight: 3}}")
		assert.Equal(t, 3.0, weightAfter(2*configPoll))

		write("pools:\n  web: {wieght: 5}")
		assert.Equal(t, 3.0, weightAfter(time.Minute))
		require.NoError(t, os.Remove(path))
		assert.Equal(t, 3.0, weightAfter(time.Minute))
		write("pools: {web: {weight: 5}}")
		assert.Equal(t, 5.0, weightAfter(2*configPoll))

		logging.Lock()
		defer logging.Unlock()
		assert.Contains(t, log.String(), "pools.yaml:2")
		assert.Equal(t, 2, strings.Count(log.String(), "old settings stay"), "each problem is told once")
	})
}

func TestAnAllocationFileReloadsAndWhatIsNotHonouredIsLoggedEachTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "fair-scheduler.xml")
		write := func(content string) {
			text := `<allocations><queue name="web">` + content + "</queue></allocations>"
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		}
		write("<aclSubmitApps>ann</aclSubmitApps>")
		var log bytes.Buffer
		c, err := Start(Options{
			Listener: memnet.Listen(), NoProcesses: true, ConfigFile: path, Logger: hclog.New(&hclog.LoggerOptions{Output: &log}),
		})
		require.NoError(t, err)

		// The first change alters no setting, only what must be named.
		for _, content := range []string{"\n<reservation/>", "<weight>3</weight>"} {
			write(content)
			time.Sleep(time.Minute)
			synctest.Wait()
		}
		assert.Equal(t, 3.0, c.RM.Pools()[1].Weight)
		require.NoError(t, c.Close())
		assert.Equal(t, 1, strings.Count(log.String(), "fair-scheduler.xml:1: queue root.web: <aclSubmitApps> is not honoured"))
		assert.Equal(t, 1, strings.Count(log.String(), "fair-scheduler.xml:2: queue root.web: <reservation> is not honoured"))
	})
}
