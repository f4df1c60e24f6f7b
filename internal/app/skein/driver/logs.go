package driver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// hadoopTime is how Hadoop writes the time in a log's heading.
const hadoopTime = "Mon Jan 02 15:04:05 -0700 2006"

var errTooLarge = fmt.Errorf("they are over the %d MiB that Skein's client accepts", rpc.MaxMessageBytes>>20)

func (d *Driver) getLogs(ctx context.Context, request *skeinpb.ApplicationAsUser) (*skeinpb.Logs, error) {
	report, err := d.application(ctx, request.Id)
	if err != nil {
		return nil, err
	}
	if !report.State.Ended() {
		return nil, invalidf(`%s has not ended, so its logs are not complete; "bobbin logs %[1]s" prints them so far`, report.ID)
	}
	var all *skeinpb.Logs
	var missing error
	err = d.actingFor(ctx, request.User, func(rm *rmclient.Client) (err error) {
		all, err = readLogs(ctx, rm, report, func(err error) { missing = cmp.Or(missing, err) })
		return err
	})
	switch {
	case errors.Is(err, errTooLarge):
		return nil, fmt.Errorf(`the logs of %s cannot be sent: %w; "bobbin logs %[1]s" prints them`, report.ID, errTooLarge)
	case err != nil:
		return nil, fmt.Errorf("reading the logs of %s: %w", report.ID, err)
	case errors.Is(missing, records.ErrDenied), errors.Is(missing, fs.ErrPermission):
		return nil, fmt.Errorf("reading the logs of %s: %w", report.ID, missing)
	case missing != nil: // Programs try again on a ValueError, which Skein raises until the logs are aggregated.
		return nil, invalidf(`the logs of %s are not complete: %v; "bobbin logs %[1]s" prints the rest`, report.ID, missing)
	case len(all.ByContainer) == 0:
		return nil, invalidf("%s has no logs, since none of its containers ran", report.ID)
	}
	return all, nil
}

// logFiles has the content of one container's logs, by their names.
type logFiles map[string][]byte

// readLogs stops as soon as it has read more than can be sent.
func readLogs(ctx context.Context, rm *rmclient.Client, report records.ApplicationReport, missing func(error)) (*skeinpb.Logs, error) {
	source := logs.OpenOn(rm, report.ID)
	defer source.Close()
	all, reading, size := &skeinpb.Logs{ByContainer: map[string]string{}}, map[records.ContainerID]logFiles{}, 0
	err := source.Stream(ctx, logs.Options{
		Missing: missing,
		Write: func(chunk logs.Chunk) error {
			if size += len(chunk.Data); size > rpc.MaxMessageBytes {
				return errTooLarge
			}
			if reading[chunk.Container.ID] == nil {
				reading[chunk.Container.ID] = logFiles{}
			}
			files := reading[chunk.Container.ID]
			files[chunk.File] = append(files[chunk.File], chunk.Data...)
			return nil
		},
		Done: func(container logs.Container, _ bool) error {
			all.ByContainer[container.ID.String()] = reading[container.ID].text(report.Finished)
			delete(reading, container.ID)
			return nil
		},
	})
	if err == nil && proto.Size(all) > rpc.MaxMessageBytes {
		err = errTooLarge
	}
	return all, err
}

// text lays the files out as Hadoop's reader of aggregated logs does, whose output Skein passes on.
func (files logFiles) text(uploaded time.Time) string {
	var out bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&out, "LogType:%s\nLog Upload Time:%s\nLogLength:%d\nLog Contents:\n%s\nEnd of LogType:%[1]s\n\n",
			name, uploaded.Local().Format(hadoopTime), len(files[name]), files[name])
	}
	return validText(strings.TrimRight(out.String(), "\n"))
}
