package yarn

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/records"
)

func TestResourcesKeepNamedAmounts(t *testing.T) {
	size := records.Resource{MemoryMiB: 512, VCores: 2, Named: map[string]int64{"yarn.io/gpu": 1, "yarn.io/fpga": 0}}
	encoded := encodeResource(size)
	encoded.ResourceValueMap = append(encoded.ResourceValueMap, &pb.ResourceInformation{Key: new("memory-mb"), Value: new(int64(512))})
	assert.Equal(t, size, decodeMaximum(encoded))
	assert.Equal(t, map[string]int64{"yarn.io/gpu": 1}, decodeResource(encoded).Named)
}

func TestAsks(t *testing.T) {
	total := encodeAsk(records.Ask{Location: "*", Label: "fast", Strict: true, Count: math.MaxInt})
	assert.Equal(t, "fast", total.GetNodeLabelExpression())
	assert.False(t, total.GetRelaxLocality())
	assert.EqualValues(t, math.MaxInt32, total.GetNumContainers())
	assert.Zero(t, total.GetAllocationRequestId(), "left unset, it would be -1")
	assert.Nil(t, encodeAsk(records.Ask{Location: "host", Label: "fast"}).NodeLabelExpression)
}

func TestAnEndedApplicationHoldsNothing(t *testing.T) {
	for state, want := range map[pb.YarnApplicationState]int{pb.YarnApplicationState_RUNNING: 1, pb.YarnApplicationState_FINISHED: 0} {
		application := decodeApplication(&pb.ApplicationReport{
			YarnApplicationState: &state,
			AppResourceUsage: &pb.ApplicationResourceUsageReport{
				NumUsedContainers: new(int32(1)), UsedResources: encodeResource(records.Resource{MemoryMiB: 128}),
			},
		})
		assert.Equal(t, want, application.Containers, state)
		assert.EqualValues(t, 128*want, application.Used.MemoryMiB, state)
	}
}

func TestAFinishedApplicationDropsNotesOfPassingFaults(t *testing.T) {
	const refused = "Invalid resource request! Cannot allocate containers as requested resource is greater than maximum"
	decode := func(state pb.YarnApplicationState, diagnostics string) string {
		return decodeApplication(&pb.ApplicationReport{YarnApplicationState: &state, Diagnostics: &diagnostics}).Diagnostics
	}
	assert.Empty(t, decode(pb.YarnApplicationState_FINISHED, refused))
	assert.Equal(t, "3 tasks failed", decode(pb.YarnApplicationState_FINISHED, "Attempt recovered after RM restart3 tasks failed"))
	assert.Equal(t, "web: "+refused, decode(pb.YarnApplicationState_FINISHED, "web: "+refused))
	assert.Equal(t, refused, decode(pb.YarnApplicationState_FAILED, refused))
}

func TestACLs(t *testing.T) {
	assert.Equal(t, " ", encodeACL(records.ACL{}))
	assert.Equal(t, "a,b ops", encodeACL(records.ACL{Users: []string{"a", "b"}, Groups: []string{"ops"}}))
	assert.Equal(t, "*", encodeACL(records.ACL{Users: []string{"a", "*"}}))
	_, err := encodeACLs(records.ACL{}, records.ACL{Users: []string{"a admins"}})
	assert.ErrorIs(t, err, records.ErrInvalid)
}

func TestContainerDiagnosticsDropOutputAndCommandLines(t *testing.T) {
	const stamp = "[2026-01-02 03:04:05.678]"
	for raw, want := range map[string]string{
		"N/A": "",
		stamp + "Container exited with a non-zero exit code 1. Error file: prelaunch.err.\nLast 4096 bytes of prelaunch.err :\nln: no space\n" +
			"Last 4096 bytes of stderr :\nprivate\n": "Container exited with a non-zero exit code 1. ln: no space",
		stamp + "Container is running beyond the limit. Killing container.\nDump of the process-tree for c :\n\t|- 1 prog --private": "Container is running beyond the limit. Killing container.",
	} {
		assert.Equal(t, want, decodeContainerDiagnostics(raw))
	}
}

func TestAKillKeepsItsStatusWhenTheProcessCatchesTERM(t *testing.T) {
	killed := func(limit string) string {
		return "[2026-01-02 03:04:05.678]Container [pid=7,containerID=c] is running 12B beyond the '" + limit + "' memory limit. Killing container."
	}
	const shutdown = "Container killed on application-finish event: Application killed on shutdown"
	exitOf := func(status int32, diagnostics string) records.ExitStatus {
		return decodeStatus(&pb.ContainerStatus{ExitStatus: &status, Diagnostics: &diagnostics}).ExitStatus
	}
	for diagnostics, want := range map[string]records.ExitStatus{
		killed("VIRTUAL"):  records.ExitVirtualMemory,
		killed("PHYSICAL"): records.ExitPhysicalMemory,
		"Container killed by the ApplicationMaster.\n": records.ExitStopped,
		"Container Killed by ResourceManager":          records.ExitKilledByRM,
		shutdown:                                       records.ExitAborted,
	} {
		assert.Equal(t, want, exitOf(0, diagnostics))
		assert.Equal(t, want, exitOf(1, diagnostics))
	}
	assert.Equal(t, records.ExitAborted, exitOf(-107, shutdown))
	assert.EqualValues(t, 1, exitOf(1, "Container exited with a non-zero exit code 1. Last 4096 bytes of stderr :\n"+killed("VIRTUAL")))
}

func TestPoolsOfBothSchedulers(t *testing.T) {
	total := records.Resource{MemoryMiB: 1000, VCores: 100}
	queue := func(name string, share, limit float32, children ...*pb.QueueInfo) []*pb.QueueInfo {
		return []*pb.QueueInfo{{QueueName: &name, Capacity: &share, MaximumCapacity: &limit, ChildQueues: children}}
	}
	quarter := records.Resource{MemoryMiB: 250, VCores: 25}
	assert.Equal(t, []records.Pool{{Name: "a.b", Share: quarter, Min: quarter, Max: records.Resource{MemoryMiB: 400, VCores: 40}}},
		leafPools(queue("a", 0.5, 0.8, queue("b", 0.5, 0.5)...), "root", total, 1, 1), "Capacity")
	assert.Equal(t, []records.Pool{{Name: "a.b", Share: quarter}},
		leafPools(queue("root.a", 0.5, 0, queue("root.a.b", 0.25, 0)...), "root", total, 1, 1), "Fair")
}

func TestReasons(t *testing.T) {
	gib := records.Resource{MemoryMiB: 1024, VCores: 1}
	nodes := []records.Node{
		{State: records.NodeLost},
		{State: records.NodeRunning, Labels: []string{"fast"}, Capacity: gib.Times(8)},
		{State: records.NodeRunning, Capacity: gib},
		{State: records.NodeRunning, Capacity: gib.Times(8), Used: gib.Times(7)},
	}
	ask := records.Ask{Location: "*", Resource: gib.Times(2)}
	assert.Equal(t, []string{"No node can take 2 GiB, 2 vcores: 1 not running; 1 reserved by a label; 1 too small; 1 without enough free."},
		nodeReasons([]records.Ask{ask}, nodes))
	assert.Equal(t, []string{"The queue q uses 3072 MiB, and may use at most 4096 MiB."},
		poolReasons(ask, records.Pool{Name: "q", Used: gib.Times(3), Max: gib.Times(4)}, nodes))
	assert.Empty(t, poolReasons(ask, records.Pool{Name: "q", Share: gib.Times(2), Max: gib.Times(4)}, nodes))
	ask.Label = "fast"
	assert.Empty(t, nodeReasons([]records.Ask{ask}, nodes))

	ask.Label, nodes[1].NonExclusive = "", true
	assert.Empty(t, nodeReasons([]records.Ask{ask}, nodes), "the labelled node lends its room")
	assert.Empty(t, poolReasons(ask, records.Pool{Name: "q"}, nodes), "and the queue's share does not count that")
}

func TestDemandDropsARequestWithItsTotal(t *testing.T) {
	pending := demand{}
	host, total := records.Ask{Location: "h", Count: 1}, records.Ask{Location: "*", Count: 1}
	pending.update([]records.Ask{host, total})
	assert.Equal(t, [][]records.Ask{{total, host}}, pending.byRequest())
	pending.update([]records.Ask{{Location: "*"}})
	assert.Empty(t, pending)
}

func TestWebListsOfOneMayLackBrackets(t *testing.T) {
	for _, text := range []string{`[{"numContainers":2}]`, `{"numContainers":2}`} {
		var asks list[webAsk]
		require.NoError(t, json.Unmarshal([]byte(text), &asks))
		assert.Equal(t, list[webAsk]{{NumContainers: 2}}, asks)
	}
}

// Any field of a reply may be absent, so no decoder may assume one.
func FuzzRepliesDecode(f *testing.F) {
	f.Add([]byte{})
	f.Add([]byte{0x18, 1}) // a number where a grant belongs
	f.Add([]byte{0x1a, 0, 0x22, 0, 0x32, 0, 0x42, 4, 0x0a, 2, 0x0a, 0, 0x4a, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		var allocation pb.AllocateResponse
		if decoded, err := decodeAllocate(data); err == nil && proto.Unmarshal(data, &allocation) == nil {
			assert.Len(t, decoded.Granted, len(allocation.AllocatedContainers))
		}
		var report pb.GetApplicationReportResponse
		if proto.Unmarshal(data, &report) == nil {
			assert.GreaterOrEqual(t, decodeApplication(report.ApplicationReport).Containers, 0)
		}
	})
}
