package httpapi

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func TestEveryKindOfErrorCrossesTheWire(t *testing.T) {
	for _, kind := range []error{
		records.ErrNotFound, records.ErrDenied, records.ErrInvalid, records.ErrInvalidResource, records.ErrUnavailable,
		records.ErrNotRegistered, records.ErrAlreadyRegistered, records.ErrOutOfSync, records.ErrAttemptEnded,
		records.ErrInvalidContainer, records.ErrAlreadyStarted, records.ErrTooLarge, records.ErrEnding,
	} {
		sent := fmt.Errorf("%w: the reason", kind)
		var received *records.ServerError
		require.ErrorAs(t, Refusal(sent), &received)
		assert.Same(t, kind, received.Kind)
		assert.EqualError(t, received, sent.Error())
	}
	assert.Nil(t, Refusal(nil))
	assert.NoError(t, errors.Unwrap(Refusal(errors.New("disk full")).Unwrap()))
	assert.ErrorIs(t, &Error{Status: http.StatusBadGateway}, records.ErrUnavailable)
}
