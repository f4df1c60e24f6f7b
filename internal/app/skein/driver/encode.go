package driver

import (
	"cmp"
	"math"
	"time"

	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/records"
)

// notAvailable is what YARN reports for an address that it does not have.
const notAvailable = "N/A"

func encodeApplication(report records.ApplicationReport) *skeinpb.Application {
	return &skeinpb.Application{
		Id: report.ID.String(), Name: validText(report.Name), User: report.User, Queue: report.Queue, Tags: report.Tags,
		Host: cmp.Or(report.Host, notAvailable), Port: int32(cmp.Or(report.Port, -1)), TrackingUrl: cmp.Or(report.TrackingURL, notAvailable),
		State:       skeinpb.Application_State(skeinpb.Application_State_value[string(report.State)]),
		FinalStatus: skeinpb.FinalStatus(skeinpb.FinalStatus_value["FINAL_"+string(report.FinalStatus)]),
		Progress:    float32(report.Progress), Diagnostics: validText(report.Diagnostics),
		StartedMillis: millis(report.Started), FinishedMillis: millis(report.Finished),
		Usage: &skeinpb.Usage{
			Containers: int64(report.Containers), Used: encodeResource(report.Used),
			Needed: encodeResource(report.Used), Reserved: encodeResource(records.Resource{}),
		},
	}
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func encodeResource(r records.Resource) *skeinpb.Resources {
	return &skeinpb.Resources{
		MemoryMib: int32(min(max(r.MemoryMiB, 0), math.MaxInt32)), Vcores: int32(max(r.VCores, 0)),
		Gpus: r.Named["yarn.io/gpu"], Fpgas: r.Named["yarn.io/fpga"],
	}
}
