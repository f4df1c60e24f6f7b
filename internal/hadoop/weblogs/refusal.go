package weblogs

import (
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/bobbin/bobbin/records"
)

const maxRefusal = 8 << 10

// refusal turns a reply other than 200 into an error of the right kind. The
// status alone will not do: nodes answer 500 or 503 for logs they lack or may not show.
func refusal(node string, response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal)) // the status still says something
	var remote struct {
		Message string `xml:"message"`
	}
	message := string(body)
	if xml.Unmarshal(body, &remote) == nil && remote.Message != "" {
		message = remote.Message
	} else if strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		message = ""
	}
	var kind error
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized, status == http.StatusForbidden, strings.Contains(message, "is not authorized"):
		kind = records.ErrDenied
	case status == http.StatusNotFound, status == http.StatusTemporaryRedirect,
		strings.Contains(message, "NotFoundException"), strings.HasPrefix(message, "HTTP 404"),
		strings.Contains(message, "was aggregated"):
		kind = records.ErrNotFound
	case status >= http.StatusInternalServerError:
		kind = records.ErrUnavailable
	}
	message, _, _ = strings.Cut(strings.TrimSpace(message), "\n")
	return &records.ServerError{Kind: kind, Message: strings.TrimSuffix(fmt.Sprintf("node %s answered %s: %s", node, response.Status, message), ": ")}
}

// isErrorPage reports whether a reply to a request for XML is the web server's own, which gives no reason.
func isErrorPage(response *http.Response) bool {
	return response.StatusCode == http.StatusInternalServerError && !strings.Contains(response.Header.Get("Content-Type"), "/xml")
}
