package wire

import (
	"errors"
	"net/http"

	"github.com/bobbin/bobbin/internal/httpapi"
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
	{records.ErrNotFound, http.StatusNotFound, httpapi.NotFound, ""},
	{records.ErrDenied, http.StatusUnauthorized, httpapi.Unauthorized, ""},
	{records.ErrDenied, http.StatusForbidden, httpapi.Forbidden, ""},
	{records.ErrInvalid, http.StatusBadRequest, httpapi.BadRequest, ""},
	{records.ErrInvalid, http.StatusRequestEntityTooLarge, httpapi.TooLarge, ""},
}

// Refusal is the wire form of a server's error. It returns nil for nil.
func Refusal(err error) *httpapi.Error {
	if refusal, ok := errors.AsType[*httpapi.Error](err); ok || err == nil {
		return refusal
	}
	for _, code := range codes {
		if errors.Is(err, code.kind) {
			return &httpapi.Error{Status: code.status, Exception: code.exception, Class: code.class, Message: err.Error()}
		}
	}
	return httpapi.Errorf(http.StatusInternalServerError, httpapi.Internal, "%v", err)
}

// ServerError reverses [Refusal].
func ServerError(refusal *httpapi.Error) *records.ServerError {
	restored := &records.ServerError{Exception: refusal.Class, Message: refusal.Message}
	if restored.Exception == "" {
		restored.Exception = refusal.Exception
	}
	for _, code := range codes {
		if code.exception == refusal.Exception {
			restored.Kind = code.kind
			return restored
		}
	}
	if refusal.Status > http.StatusInternalServerError {
		restored.Kind = records.ErrUnavailable
	}
	return restored
}
