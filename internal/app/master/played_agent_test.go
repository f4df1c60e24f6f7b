package master

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/records"
)

const forEver = 1000 * time.Hour

// playAgent is the agent of a service with a stop, on virtual time. Its command is a timer. Only the
// service db has no port. The test lasts for life, and the container for ctx.
func playAgent(life, ctx context.Context, master *client.Client, c amtest.Container, command func(generation int) (lasts time.Duration, code int)) records.ExitStatus {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	id, next := c.ID.String(), make(chan api.Orders)
	go func() {
		// The master answers the last call when the container has ended. Cutting it off would cost a new connection.
		for version := int64(0); ctx.Err() == nil; {
			if orders, err := master.NextOrders(life, id, version); err != nil {
				pause(ctx, time.Second)
			} else if orders.Version != version {
				version = orders.Version
				select {
				case next <- orders:
				case <-ctx.Done():
				}
			}
		}
	}()
	report, code := api.AgentReport{}, 143
	if c.Launch.Env["BOBBIN_SERVICE"] != "db" {
		report.Ports = []int{7000}
	}
	var exited <-chan time.Time
	var exitTime time.Time
	for {
		select {
		case <-ctx.Done():
			return 143
		case <-exited:
			if c.Launch.Env["BOBBIN_WORLD_SIZE"] == "" {
				return records.ExitStatus(code)
			}
			report.Exit = &api.CommandExit{Generation: report.Generation, Code: code, Time: exitTime}
		case orders := <-next:
			switch exited, report.Generation, report.Ready = nil, orders.Generation, nil; orders.Order {
			case api.OrderExit:
				return records.ExitStatus(code)
			case api.OrderRun:
				var lasts time.Duration
				lasts, code = command(orders.Generation)
				exited, exitTime, report.Ready = time.After(lasts), time.Now().Add(lasts), new(true)
			}
		}
		for master.Report(life, id, report) != nil && pause(ctx, time.Second) {
			continue
		}
	}
}
