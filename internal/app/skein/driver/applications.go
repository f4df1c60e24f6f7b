package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/internal/app/skein"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

func parseID(text string) (records.ApplicationID, error) {
	id, err := records.ParseApplicationID(text)
	if err != nil {
		return id, invalidf("%v", err)
	}
	return id, nil
}

// application returns the report on an application that Skein's client can talk to.
func (d *Driver) application(ctx context.Context, text string) (records.ApplicationReport, error) {
	id, err := parseID(text)
	if err != nil {
		return records.ApplicationReport{}, err
	}
	report, err := d.RM.Application(ctx, id)
	switch {
	case errors.Is(err, records.ErrNotFound):
		return report, invalidf("the cluster does not know %s", id)
	case err == nil && report.Type != skein.ApplicationType:
		return report, invalidf("%s is not a Skein application: its type is %s", id, report.Type)
	}
	return report, err
}

func (d *Driver) getStatus(ctx context.Context, request *skeinpb.ApplicationID) (*skeinpb.Application, error) {
	report, err := d.application(ctx, request.Id)
	return encodeApplication(report), err
}

func (d *Driver) waitForStart(ctx context.Context, request *skeinpb.ApplicationID) (*skeinpb.Application, error) {
	report, err := d.application(ctx, request.Id)
	for err == nil && report.State != records.ApplicationRunning && !report.State.Ended() {
		report, err = d.RM.AwaitChange(ctx, report)
	}
	return encodeApplication(report), err
}

func (d *Driver) getApplications(ctx context.Context, filter *skeinpb.ApplicationFilter) (*skeinpb.ApplicationList, error) {
	states := []records.ApplicationState{records.ApplicationSubmitted, records.ApplicationAccepted, records.ApplicationRunning}
	if len(filter.States) > 0 {
		states = nil
		for _, state := range filter.States {
			states = append(states, records.ApplicationState(state.String()))
		}
	}
	reports, err := d.RM.Applications(ctx, records.ApplicationFilter{
		Types: []string{skein.ApplicationType}, States: states, User: filter.User, Queue: filter.Queue,
	})
	if err != nil {
		return nil, fmt.Errorf("listing the applications: %w", err)
	}
	var list skeinpb.ApplicationList
	for _, report := range reports {
		if app := encodeApplication(report); (filter.Name == "" || filter.Name == app.Name) &&
			within(app.StartedMillis, filter.StartedFromMillis, filter.StartedUntilMillis) &&
			within(app.FinishedMillis, filter.FinishedFromMillis, filter.FinishedUntilMillis) {
			list.Applications = append(list.Applications, app)
		}
	}
	return &list, nil
}

// within includes both ends. An until of zero is no limit. The finish of an application that is still
// running counts as zero, so it is within any range that has only an until.
func within(millis, from, until int64) bool { return from <= millis && (until == 0 || millis <= until) }

// kill is no error for an application that has ended.
func (d *Driver) kill(ctx context.Context, request *skeinpb.ApplicationAsUser) (*skeinpb.Empty, error) {
	report, err := d.application(ctx, request.Id)
	if err != nil {
		return nil, err
	}
	return &skeinpb.Empty{}, d.actingFor(ctx, request.User, func(rm *rmclient.Client) error {
		if err := rm.Kill(ctx, report.ID, ""); err != nil {
			return fmt.Errorf("%s was not killed: %w", report.ID, err)
		}
		staging.Discard(ctx, rm, report.ID)
		return nil
	})
}

// moveApplication takes an application of any type, as Skein does.
func (d *Driver) moveApplication(ctx context.Context, request *skeinpb.Move) (*skeinpb.Empty, error) {
	id, err := parseID(request.Id)
	if err != nil {
		return nil, err
	}
	err = d.RM.Move(ctx, id, request.Queue)
	if _, refused := errors.AsType[*records.ServerError](err); refused && !errors.Is(err, records.ErrUnavailable) {
		return nil, invalidf("%v", err)
	}
	return &skeinpb.Empty{}, err
}
