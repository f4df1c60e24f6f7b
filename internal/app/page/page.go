// Package page shows one application to people, as a live status page, and to Prometheus, as
// metrics. The page has two forms. [Tracking] is the read-only one, which the master serves
// at the URL that it registers with YARN. [Listen] serves the full one for `bobbin ui`,
// which adds logs, tasks, the spec and stored values, needs a password, and outlasts the master.
// [WithAdded] serves an application's own pages beside the read-only one, and never beside the full one.
//
// Both forms take a snapshot of the application, and make a view of it for the templates in assets.
package page

import (
	"embed"

	"github.com/bobbin/bobbin/internal/web/layout"
)

//go:embed assets/*.html
var templateFiles embed.FS

var templates = layout.NewPages(templateFiles)
