package master

import (
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
)

func TestOnlyContainersThatRunBobbinGrowAndOnlyUnderTheVirtualMemoryCheck(t *testing.T) {
	s := parseSpec(t, `
services:
  plain:  {resources: {memory: 128}, script: "echo $BOBBIN_INDEX > bobbin.txt; ./my-skein run"}
  calls:  {resources: {memory: 128}, script: "x=$(skein kv ls current)"}
  direct: {resources: {memory: 128}, command: [bobbin, kv, ls, current]}
  ready:  {resources: {memory: 128}, script: serve, ready: {port: 80}}
  ports:  {resources: {memory: 128}, script: serve, ports: [http]}
  tasks:  {resources: {memory: 128}, script: crunch, tasks: 5}
`)
	grown := func(enforced string) (names []string) {
		manifest := &staging.Manifest{Cluster: site.YARN, HadoopConf: map[string]string{"yarn.nodemanager.resource.memory.enforced": enforced}}
		sized := resolveSpec(Config{Spec: s, Manifest: manifest, Logger: hclog.NewNullLogger()}, nil)
		for _, name := range s.ServiceNames() {
			if sized.Services[name].Resources.Memory > s.Services[name].Resources.Memory {
				names = append(names, name)
			}
		}
		return names
	}
	assert.Equal(t, 3, copiesOf(&spec.Service{Script: "bobbin ls", Ready: &spec.Check{Command: []string{"bobbin", "ls"}}}))
	calls, stop := &spec.Check{Script: "bobbin ls"}, &spec.Stop{Script: "bobbin ls"}
	assert.Equal(t, 1, copiesOf(&spec.Service{Logs: spec.NewLogs()}))
	assert.Equal(t, 2, copiesOf(&spec.Service{Stop: stop}))
	assert.Equal(t, 2, copiesOf(&spec.Service{Live: calls, Stop: stop}))
	assert.Equal(t, 3, copiesOf(&spec.Service{Ready: calls, Live: calls, Stop: stop}))
	assert.Empty(t, grown("true"))
	assert.Equal(t, []string{"calls", "direct", "ports", "ready", "tasks"}, grown("false"))
}
