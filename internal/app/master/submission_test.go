package master

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/spec"
)

func TestTheSubmissionCarriesWindowDeadlineAndRolling(t *testing.T) {
	s := spec.New()
	s.Services["plain"], s.Services["web"] = spec.NewService(), spec.NewService()
	app, err := Application(s)
	require.NoError(t, err)
	assert.Equal(t, []any{time.Duration(0), time.Duration(0), false}, []any{app.AttemptWindow, app.Lifetime, app.RollingAggregation})

	s.AttemptWindow.Duration, s.Deadline.Duration, s.Services["web"].Logs = time.Hour, time.Minute, spec.NewLogs()
	app, err = Application(s)
	require.NoError(t, err)
	assert.Equal(t, []any{time.Hour, time.Minute, true}, []any{app.AttemptWindow, app.Lifetime, app.RollingAggregation})
}
