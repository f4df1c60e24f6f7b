package wire

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/records"
)

func TestEveryKindOfErrorCrossesTheWire(t *testing.T) {
	for _, kind := range []error{
		records.ErrNotFound, records.ErrDenied, records.ErrInvalid, records.ErrInvalidResource, records.ErrUnavailable,
		records.ErrNotRegistered, records.ErrAlreadyRegistered, records.ErrOutOfSync, records.ErrAttemptEnded,
		records.ErrInvalidContainer, records.ErrAlreadyStarted,
	} {
		sent := fmt.Errorf("%w: the reason", kind)
		received := ServerError(Refusal(sent))
		assert.Same(t, kind, received.Kind)
		assert.EqualError(t, received, sent.Error())
	}
	assert.Nil(t, Refusal(nil))
	assert.NoError(t, ServerError(Refusal(errors.New("disk full"))).Kind)
	assert.ErrorIs(t, ServerError(&httpapi.Error{Status: http.StatusBadGateway}), records.ErrUnavailable)
}

func TestCredential(t *testing.T) {
	token := records.Token{Identifier: []byte{0xff, 0xfe}, Password: []byte("pw")}
	assert.Equal(t, "//4=.cHc=", Credential(token))
	parsed, ok := ParseCredential("//4=.cHc=")
	assert.True(t, ok)
	assert.Equal(t, token, parsed)
	for _, bad := range []string{"", "cHc=", "!.cHc=", "cHc=.!", "cHc=.cHc=.cHc="} {
		_, ok := ParseCredential(bad)
		assert.False(t, ok, bad)
	}
}
