// Package httpapi is the HTTP client of Bobbin's two REST APIs, the embedded cluster's and the
// master's. It also defines how an error crosses HTTP: in the JSON shape that YARN uses, with a
// code for each kind of error in package records.
package httpapi

import (
	"cmp"
	"encoding/json"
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

// ErrorBody is the JSON that carries a refusal.
type ErrorBody struct {
	RemoteException Error
}

var javaClasses = map[string]string{
	BadRequest:   "org.apache.hadoop.yarn.webapp.BadRequestException",
	Unauthorized: "org.apache.hadoop.security.authorize.AuthorizationException",
	Forbidden:    "org.apache.hadoop.yarn.webapp.ForbiddenException",
	NotFound:     "org.apache.hadoop.yarn.webapp.NotFoundException",
	Internal:     "java.lang.RuntimeException",
}

// Body returns the JSON for a refusal, naming the Java class that YARN would.
func (e *Error) Body() ErrorBody {
	body := ErrorBody{*e}
	body.RemoteException.Class = cmp.Or(e.Class, javaClasses[e.Exception])
	return body
}

// BodyTooLarge returns the refusal of a request body of more than limit bytes.
func BodyTooLarge(limit int64) error {
	return Errorf(http.StatusRequestEntityTooLarge, TooLarge, "the request body is over the limit of %d bytes", limit)
}

const maxErrorBody = 64 << 10

// readError decodes a refusal. One that is not in our shape, a proxy's say, keeps its first line.
func readError(resp *http.Response) *Error {
	data, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // The status says enough if this fails.
	var body ErrorBody
	if json.Unmarshal(data, &body) == nil && body.RemoteException.Exception != "" {
		body.RemoteException.Status = resp.StatusCode
		return &body.RemoteException
	}
	line, _, _ := strings.Cut(strings.TrimSpace(string(data)), "\n")
	return Errorf(resp.StatusCode, "", "%s answered %s: %.200q", resp.Request.URL.Host, resp.Status, line)
}
