package httpapi

import (
	"errors"
	"net/http"

	"github.com/bobbin/bobbin/records"
)

const yarnExceptions = "org.apache.hadoop.yarn.exceptions."

// codes gives each kind of error an exception name of its own, even where YARN has one class for
// two and tells them apart by their text. The first match wins, so the general kinds come last.
var codes = []struct {
	kind             error
	status           int
	exception, class string
}{
	{records.ErrInvalidResource, http.StatusBadRequest, "InvalidResourceRequestException", yarnExceptions + "InvalidResourceRequestException"},
	{records.ErrNotRegistered, http.StatusConflict, "ApplicationMasterNotRegisteredException", yarnExceptions + "ApplicationMasterNotRegisteredException"},
	{records.ErrAlreadyRegistered, http.StatusConflict, "AlreadyRegisteredException", yarnExceptions + "InvalidApplicationMasterRequestException"},
	{records.ErrOutOfSync, http.StatusConflict, "InvalidApplicationMasterRequestException", yarnExceptions + "InvalidApplicationMasterRequestException"},
	{records.ErrAttemptEnded, http.StatusGone, "ApplicationAttemptNotFoundException", yarnExceptions + "ApplicationAttemptNotFoundException"},
	{records.ErrInvalidContainer, http.StatusConflict, "InvalidContainerException", yarnExceptions + "InvalidContainerException"},
	{records.ErrAlreadyStarted, http.StatusConflict, "AlreadyStartedException", yarnExceptions + "YarnException"},
	{records.ErrUnavailable, http.StatusServiceUnavailable, "RetriableException", "org.apache.hadoop.ipc.RetriableException"},
	{records.ErrEnding, http.StatusConflict, "ApplicationEndingException", ""},
	{errors.ErrUnsupported, http.StatusConflict, "UnsupportedOperationException", "java.lang.UnsupportedOperationException"},
	{records.ErrTooLarge, http.StatusRequestEntityTooLarge, TooLarge, ""},
	{records.ErrNotFound, http.StatusNotFound, NotFound, ""},
	{records.ErrDenied, http.StatusUnauthorized, Unauthorized, ""},
	{records.ErrDenied, http.StatusForbidden, Forbidden, ""},
	{records.ErrInvalid, http.StatusBadRequest, BadRequest, ""},
}

// Refusal is the wire form of a server's error. It returns nil for nil.
func Refusal(err error) *Error {
	if refusal, ok := errors.AsType[*Error](err); ok || err == nil {
		return refusal
	}
	for _, code := range codes {
		if errors.Is(err, code.kind) {
			return &Error{Status: code.status, Exception: code.exception, Class: code.class, Message: err.Error()}
		}
	}
	return Errorf(http.StatusInternalServerError, Internal, "%v", err)
}

// Unwrap reverses [Refusal]. It returns a *records.ServerError, so that errors.Is finds the kind.
func (e *Error) Unwrap() error {
	restored := &records.ServerError{Exception: e.Class, Message: e.Message}
	if restored.Exception == "" {
		restored.Exception = e.Exception
	}
	for _, code := range codes {
		if code.exception == e.Exception {
			restored.Kind = code.kind
			return restored
		}
	}
	if e.Status > http.StatusInternalServerError {
		restored.Kind = records.ErrUnavailable
	}
	return restored
}
