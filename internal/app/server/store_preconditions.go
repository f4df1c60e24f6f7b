package server

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/kv"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/web"
)

const (
	ifMatch     = "If-Match"
	ifNoneMatch = "If-None-Match"
)

const tagPattern = `(?:W/)?"[^"]*"`

// A conditional header holds "*", or a list of tags, each in quotes and perhaps marked as weak.
var (
	oneTag  = lazyregexp.New(tagPattern)
	tagList = lazyregexp.New(`^[ \t,]*(?:` + tagPattern + `[ \t]*(?:,[ \t,]*|$))+$`)
)

// entityTag is a key's ETag: the revision of its last put.
func entityTag(revision int64) string { return `"` + strconv.FormatInt(revision, 10) + `"` }

// preconditions holds the tags of a call's conditional headers. A header that is absent has none.
type preconditions struct{ match, noneMatch []string }

func readPreconditions(header http.Header) (p preconditions, err error) {
	if err := refuseConditions(header, ifMatch, ifNoneMatch); err != nil {
		return p, err
	}
	if p.match, err = readTags(header, ifMatch); err != nil {
		return p, err
	}
	p.noneMatch, err = readTags(header, ifNoneMatch)
	return p, err
}

func readTags(header http.Header, name string) ([]string, error) {
	switch list := strings.Join(header[name], ","); {
	case header[name] == nil:
		return nil, nil
	case list == "*":
		return []string{list}, nil
	case tagList().MatchString(list):
		return oneTag().FindAllString(list, -1), nil
	default:
		return nil, httpapi.BadRequestf(`%s takes * or revisions in double quotes, such as "7", not: %.40s`, name, list)
	}
}

// matchHolds takes nil for a key that is absent. As HTTP lays down, a weak tag matches nothing here.
func (p preconditions) matchHolds(entry *kv.Entry) bool {
	return p.match == nil || entry != nil && (p.match[0] == "*" || slices.Contains(p.match, entityTag(entry.Revision)))
}

func (p preconditions) noneMatchHolds(entry *kv.Entry) bool {
	return entry == nil || !slices.ContainsFunc(p.noneMatch, func(tag string) bool {
		return tag == "*" || strings.TrimPrefix(tag, "W/") == entityTag(entry.Revision)
	})
}

func preconditionFailed(key string) error {
	return httpapi.Errorf(http.StatusPreconditionFailed, api.PreconditionFailed, "the condition on the key %q does not hold", key)
}

// refuseConditions refuses any conditional header but those given. To ignore one would let its sender
// believe that it had held.
func refuseConditions(header http.Header, honoured ...string) error {
	for name := range header {
		if (name == "If" || strings.HasPrefix(name, "If-")) && !slices.Contains(honoured, name) {
			return httpapi.BadRequestf("%.40s is not supported here; the store takes %s and %s, on a single key", name, ifMatch, ifNoneMatch)
		}
	}
	return nil
}

// unconditional guards a route of the store that honours no conditional header.
func unconditional(next web.Handler) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := refuseConditions(r.Header); err != nil {
			return err
		}
		return next(w, r)
	}
}
