// Package pages is the table of web pages that an application has added to its master's tracking
// page, and the mapping between their addresses there and on the servers that hold them.
package pages

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

// keyPrefix, then the route, is where the journal keeps a page.
const keyPrefix = "page/"

const (
	maxPages       = 1024
	maxNameBytes   = 256
	maxTargetBytes = 2048
)

// The reasons for which the table refuses a change that is well formed.
var (
	ErrTaken   = errors.New("is already taken by a page")
	ErrMissing = errors.New("no page has the route")
	ErrFull    = fmt.Errorf("the application has reached its limit of %d pages", maxPages)
)

// Page is one added page, with all that lies under it.
type Page struct {
	// Route is the page's segment in the path of its address.
	Route string `json:"-"`
	// Target is the URL at which the master fetches it.
	Target string `json:"target"`
	// LinkName is the text of its link on the tracking page. Without one, it gets no link.
	LinkName string `json:"linkName,omitempty"`
}

func (p Page) check() error {
	switch {
	case len(p.Route) > maxNameBytes || len(p.LinkName) > maxNameBytes:
		return records.Refusal(records.ErrTooLarge, "a page's route and its link name may each have at most %d bytes", maxNameBytes)
	case len(p.Target) > maxTargetBytes:
		return records.Refusal(records.ErrTooLarge, "a page's target may have at most %d bytes", maxTargetBytes)
	case p.Route == "" || p.Route == "." || p.Route == ".." || strings.Contains(p.Route, "/") || strings.ContainsFunc(p.Route, unicode.IsControl):
		return records.Refusal(records.ErrInvalid, `a page's route must be one segment of a path, such as "dashboard", not %q`, p.Route)
	}
	_, err := p.target()
	return err
}

// Table holds the pages in memory. It is not safe for concurrent use.
type Table struct {
	byRoute map[string]Page
	// restored holds the routes of the pages that an earlier attempt added.
	restored map[string]bool
	// unsaved holds the routes that have changed since TakeChanges.
	unsaved map[string]bool
}

// New returns the table that earlier attempts saved, which is empty on the first.
func New(saved journal.Entries) (*Table, error) {
	t := &Table{byRoute: map[string]Page{}, restored: map[string]bool{}, unsaved: map[string]bool{}}
	err := saved.Restore(keyPrefix, func(route string, encoded json.RawMessage) error {
		page := Page{Route: route}
		err := json.Unmarshal(encoded, &page)
		t.byRoute[route], t.restored[route] = page, true
		return err
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

// Add adds a page, unless another has its route or its link name. A page of an earlier attempt gives
// those up, because a master's script runs again in each attempt, and adds its pages again.
func (t *Table) Add(page Page) error {
	if err := page.check(); err != nil {
		return err
	}
	_, replaces := t.byRoute[page.Route]
	namesake, shared := t.linkedAs(page.LinkName)
	switch {
	case replaces && !t.restored[page.Route]:
		return fmt.Errorf("the route %q %w", page.Route, ErrTaken)
	case shared && !t.restored[namesake.Route]:
		return fmt.Errorf("the link name %q %w", page.LinkName, ErrTaken)
	case !replaces && len(t.byRoute) >= maxPages:
		return ErrFull
	case shared:
		namesake.LinkName = ""
		t.put(namesake)
	}
	t.put(page)
	delete(t.restored, page.Route)
	return nil
}

func (t *Table) put(page Page) { t.byRoute[page.Route], t.unsaved[page.Route] = page, true }

func (t *Table) linkedAs(name string) (page Page, found bool) {
	for _, page := range t.byRoute {
		if name != "" && page.LinkName == name {
			return page, true
		}
	}
	return Page{}, false
}

// Get returns the page that has a route.
func (t *Table) Get(route string) (Page, error) {
	page, found := t.byRoute[route]
	if !found {
		return Page{}, fmt.Errorf("%w %.256q", ErrMissing, route)
	}
	return page, nil
}

// Remove removes the page that has a route.
func (t *Table) Remove(route string) error {
	if _, err := t.Get(route); err != nil {
		return err
	}
	delete(t.byRoute, route)
	delete(t.restored, route)
	t.unsaved[route] = true
	return nil
}

// All lists the pages in order of route.
func (t *Table) All() []Page {
	return slices.SortedFunc(maps.Values(t.byRoute), func(a, b Page) int { return strings.Compare(a.Route, b.Route) })
}

// TakeChanges returns what has changed since its last call, for the journal.
func (t *Table) TakeChanges() (changes []journal.Change) {
	for route := range t.unsaved {
		if page, found := t.byRoute[route]; found {
			changes = append(changes, journal.Set(keyPrefix+route, page))
		} else {
			changes = append(changes, journal.Delete(keyPrefix+route))
		}
	}
	clear(t.unsaved)
	return changes
}
