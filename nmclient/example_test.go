package nmclient_test

import (
	"context"
	"fmt"
	"log"

	"github.com/bobbin/bobbin/nmclient"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// This lists the log files of an application's live containers.
func Example() {
	ctx := context.Background()
	rm, err := rmclient.New(rmclient.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer rm.Close()
	nodes := nmclient.New(rm, nmclient.Options{})
	defer nodes.Close()

	reports, err := rm.Containers(ctx, records.ApplicationID{ClusterTime: 1700000000000, Sequence: 1})
	if err != nil {
		log.Print(err)
	}
	for _, report := range reports {
		fmt.Println(nodes.LogFiles(ctx, report.Container))
	}
}
