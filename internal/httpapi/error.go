// Package httpapi is the HTTP plumbing that the embedded cluster and the master's control API
// share: YARN's error shape, bounded JSON bodies, credentials, and a retrying client.
package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Exceptions for faults in the HTTP exchange itself, named as YARN's web services name them.
const (
	BadRequest       = "BadRequestException"
	Unauthorized     = "AuthorizationException"
	Forbidden        = "ForbiddenException"
	NotFound         = "NotFoundException"
	MethodNotAllowed = "NotAllowedException"
	TooLarge         = "RequestTooLargeException"
	Internal         = "RuntimeException"
)

// Error is a refusal as it crosses the wire. Exception is the stable code that programs test.
type Error struct {
	Status    int    `json:"-"`
	Exception string `json:"exception"`
	Message   string `json:"message"`
	// Class is the Java class that YARN would name, where there is one.
	Class string `json:"javaClassName,omitempty"`
}

// Errorf returns a refusal with the given HTTP status and code.
func Errorf(status int, exception, format string, args ...any) *Error {
	return &Error{Status: status, Exception: exception, Message: fmt.Sprintf(format, args...)}
}

// BadRequestf returns a refusal of malformed input.
func BadRequestf(format string, args ...any) *Error {
	return Errorf(http.StatusBadRequest, BadRequest, format, args...)
}

func (e *Error) Error() string { return e.Message }

type errorBody struct {
	RemoteException Error
}

var javaClasses = map[string]string{
	BadRequest:   "org.apache.hadoop.yarn.webapp.BadRequestException",
	Unauthorized: "org.apache.hadoop.security.authorize.AuthorizationException",
	Forbidden:    "org.apache.hadoop.yarn.webapp.ForbiddenException",
	NotFound:     "org.apache.hadoop.yarn.webapp.NotFoundException",
	Internal:     "java.lang.RuntimeException",
}

// WriteError answers with err in YARN's error shape. Anything but an [*Error] is a 500.
func WriteError(w http.ResponseWriter, err error) {
	refusal, ok := errors.AsType[*Error](err)
	if !ok {
		refusal = Errorf(http.StatusInternalServerError, Internal, "%v", err)
	}
	body := errorBody{*refusal}
	if refusal.Class == "" {
		body.RemoteException.Class = javaClasses[refusal.Exception]
	}
	if refusal.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	_ = WriteJSON(w, refusal.Status, body) // Strings always encode.
}

const maxErrorBody = 64 << 10

// readError decodes a refusal. One that is not in our shape, a proxy's say, keeps its first line.
func readError(resp *http.Response) *Error {
	data, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // The status says enough if this fails.
	var body errorBody
	if json.Unmarshal(data, &body) == nil && body.RemoteException.Exception != "" {
		body.RemoteException.Status = resp.StatusCode
		return &body.RemoteException
	}
	line, _, _ := strings.Cut(strings.TrimSpace(string(data)), "\n")
	return Errorf(resp.StatusCode, "", "%s answered %s: %.200q", resp.Request.URL.Host, resp.Status, line)
}
