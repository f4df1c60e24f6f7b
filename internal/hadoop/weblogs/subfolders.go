package weblogs

import (
	"context"
	"fmt"
	"html"
	"io"
	"net/url"
	"strings"

	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/records"
)

// A node neither lists nor aggregates the files in subfolders of a log folder. So the script that starts
// Bobbin's containers links each into the log folder itself, with storedSlash for each slash of its path.
const storedSlash = "%2F"

// LogName returns the name by which a file in a log folder is shown, such as gc/0.log for gc%2F0.log.
func LogName(stored string) string { return strings.ReplaceAll(stored, storedSlash, "/") }

var pageEntry = lazyregexp.New(`>([^<>]+) : Total file length is \d+ bytes`)

// Entries names all that is in a container's log folder, subfolders included. Only the node's page for
// people shows those, and it does not tell them from files. User is the application's owner.
func (c Client) Entries(ctx context.Context, container records.Container, user string) ([]string, error) {
	body, err := c.getPath(ctx, container, fmt.Sprintf("/node/containerlogs/%s/%s", container.ID, url.PathEscape(user)), "text/html")
	if err != nil {
		return nil, err
	}
	defer body.Close()
	page, err := io.ReadAll(io.LimitReader(body, maxListing))
	local, _, _ := strings.Cut(string(page), "Aggregated Logs:")
	var names []string
	for _, match := range pageEntry().FindAllStringSubmatch(local, -1) {
		names = append(names, LogName(html.UnescapeString(match[1])))
	}
	return names, err
}
