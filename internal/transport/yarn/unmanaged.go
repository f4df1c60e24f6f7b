package yarn

import (
	"context"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/records"
)

// MasterToken polls the application's report, which carries the token from the attempt's launch
// until it registers.
func (r *rm) MasterToken(ctx context.Context, id records.ApplicationID) (records.AttemptID, records.Token, error) {
	var report *pb.ApplicationReport
	err := poll(ctx, func() (bool, error) {
		// The attempt's state is read before the report. If it was launched by then and the report
		// still has no token, none will ever come.
		launched, err := r.isLaunched(ctx, id)
		if err != nil {
			return false, err
		}
		if report, err = r.report(ctx, id); err != nil || report.GetAmRmToken() != nil {
			return true, err
		}
		return false, whyNoToken(decodeApplication(report), launched)
	})
	if err != nil {
		return records.AttemptID{}, records.Token{}, err
	}
	return decodeAttemptID(report.GetCurrentApplicationAttemptId()), decodeToken(report.GetAmRmToken()), nil
}

func (r *rm) isLaunched(ctx context.Context, id records.ApplicationID) (bool, error) {
	attempts, err := r.attemptReports(ctx, id)
	return slices.ContainsFunc(attempts, func(attempt *pb.ApplicationAttemptReport) bool {
		return attempt.GetYarnApplicationAttemptState() == pb.YarnApplicationAttemptState_APP_ATTEMPT_LAUNCHED
	}), err
}

// whyNoToken returns nil while a token may yet come.
func whyNoToken(application records.ApplicationReport, launched bool) error {
	switch {
	case application.State.Ended():
		return fmt.Errorf("%w: %s is %s: %s", records.ErrAttemptEnded, application.ID, application.State, application.Diagnostics)
	case !application.Unmanaged:
		return fmt.Errorf("%w: %s has a managed master", records.ErrInvalid, application.ID)
	case application.State == records.ApplicationRunning:
		return fmt.Errorf("%w: %s", records.ErrAlreadyRegistered, application.ID)
	case launched:
		return fmt.Errorf("%w: YARN gives an unmanaged master its token only if the caller's full name is exactly %q, "+
			"which a Kerberos principal never is: use a managed master, or act through a proxy user", records.ErrDenied, application.User)
	}
	return nil
}
