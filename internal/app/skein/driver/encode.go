package driver

import (
	"cmp"
	"math"
	"strings"

	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/internal/units"
	"github.com/bobbin/bobbin/records"
)

// notAvailable is what YARN reports for an address that it does not have.
const notAvailable = "N/A"

func encodeApplication(report records.ApplicationReport) *skeinpb.Application {
	return &skeinpb.Application{
		Id: report.ID.String(), Name: validText(report.Name), User: report.User, Tags: report.Tags,
		Queue: cmp.Or(report.QueueAsReported, report.Queue),
		Host:  cmp.Or(report.Host, notAvailable), Port: int32(cmp.Or(report.Port, -1)), TrackingUrl: cmp.Or(report.TrackingURL, notAvailable),
		State:       skeinpb.Application_State(skeinpb.Application_State_value[string(report.State)]),
		FinalStatus: skeinpb.FinalStatus(skeinpb.FinalStatus_value["FINAL_"+string(report.FinalStatus)]),
		Progress:    float32(report.Progress), Diagnostics: validText(ending.Explain(report).Diagnostics), // Programs expect just what they gave to shutdown.
		StartedMillis: skeinpb.Millis(report.Started), FinishedMillis: skeinpb.Millis(report.Finished),
		Usage: &skeinpb.Usage{
			MemorySeconds: report.MemorySeconds, VcoreSeconds: report.VCoreSeconds, Containers: int64(report.Containers),
			Used: encodeResource(report.Used), Reserved: encodeResource(report.Reserved),
			Needed: encodeResource(report.Used.Add(report.Reserved)), // YARN leaves out what is only asked for.
		},
	}
}

func encodeResource(r records.Resource) *skeinpb.Resources {
	return &skeinpb.Resources{
		MemoryMib: int32(min(max(r.MemoryMiB, 0), math.MaxInt32)), Vcores: int32(max(r.VCores, 0)),
		Gpus: r.Named[units.GPU], Fpgas: r.Named[units.FPGA],
	}
}

func encodeNode(node records.Node) *skeinpb.Node {
	// The client takes the address for host:port, so it must have no path.
	address, _, _ := strings.Cut(node.Address, "/")
	return &skeinpb.Node{
		Id: string(node.ID), HttpAddress: address, Rack: node.Rack, Labels: node.Labels,
		State: skeinpb.Node_State(skeinpb.Node_State_value[string(node.State)]), HealthReport: validText(node.Health),
		Total: encodeResource(node.Capacity), Used: encodeResource(node.Used),
	}
}

func encodeQueue(queue records.Queue) *skeinpb.Queue {
	encoded := &skeinpb.Queue{
		Name: queue.Name, NodeLabels: queue.Labels, DefaultNodeLabel: queue.DefaultLabel,
		Capacity: min(percent(queue.Capacity), 100), MaxCapacity: min(percent(queue.MaxCapacity), 100), PercentUsed: percent(queue.UsedCapacity),
	}
	if queue.Stopped {
		encoded.State = skeinpb.Queue_STOPPED
	}
	return encoded
}

// percent multiplies in 32 bits, which turns YARN's 0.9 into exactly 90.
func percent(fraction float64) float32 { return float32(fraction) * 100 }
