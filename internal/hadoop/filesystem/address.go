package filesystem

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// A place has two spellings. Its address is what people write, in flags, specs and Hadoop's
// settings, and what they are shown. As in Hadoop's Path class, every character of it stands for
// itself: hdfs://main/a b%. Its URL is what programs store and send, and has escapes:
// hdfs://main/a%20b%25. Open and Resolve take an address, FS.URL and NodeURL give a URL, and Address
// turns the second into the first.

// ErrScheme is a filesystem that only Hadoop's Java clients can reach.
var ErrScheme = errors.New("only hdfs:// and file:// can be reached without Java")

// Open returns the filesystem that an address lies on, and its path there. An address with no scheme
// is on the cluster's default filesystem. No connection is made until one is needed.
func Open(options Options, location string) (FS, string, error) {
	way, err := findRoute(options.Login.Conf, location)
	if err != nil {
		return nil, "", err
	}
	files, err := openTarget(options, way.target)
	if err != nil {
		return nil, "", err
	}
	if way.forNodes != way.target {
		files = mountedFS{files, way}
	}
	return files, way.target.Path, nil
}

func openTarget(options Options, target *url.URL) (FS, error) {
	switch target.Scheme {
	case "file":
		if target.Host != "" && !strings.EqualFold(target.Host, "localhost") {
			return nil, fmt.Errorf("%s names the host %q: a local path needs three slashes, as in file:///data", spell(target), target.Host)
		}
		return Local{}, nil
	case "hdfs":
		return newHDFS(options, target.Host)
	}
	return nil, fmt.Errorf("%s: %w", spell(target), ErrScheme)
}

// CanOpen reports whether Open knows the scheme of a place that Resolve gave.
func CanOpen(target *url.URL) bool { return target.Scheme == "file" || target.Scheme == "hdfs" }

// DefaultIsLocal reports whether the default filesystem is each machine's own.
func DefaultIsLocal(hadoop conf.Conf) bool {
	base, err := complete(hadoop, "/")
	return err == nil && base.Scheme == "file" && !hadoop.Overloaded(base.Scheme)
}

// mountedFS is a filesystem that nodes can reach only through a mount table.
type mountedFS struct {
	FS
	way route
}

// URL implements FS, for the path that was opened and those under it.
func (m mountedFS) URL(name string) string {
	place := *m.way.forNodes
	place.Path = path.Join(place.Path, strings.TrimPrefix(name, m.way.target.Path))
	return place.String()
}

// Resolve completes an address from the default filesystem, and follows mount tables to where it
// really lies. The result has no password.
func Resolve(hadoop conf.Conf, location string) (*url.URL, error) {
	way, err := findRoute(hadoop, location)
	return way.target, err
}

// NodeURL returns the URL by which nodes fetch what lies at an address, on any filesystem.
func NodeURL(hadoop conf.Conf, location string) (string, error) {
	way, err := findRoute(hadoop, location)
	if err != nil {
		return "", err
	}
	return way.forNodes.String(), nil
}

// Address returns the address of a URL that FS.URL, NodeURL or Resolve gave, to open or to show.
// What is no URL comes back as it is.
func Address(fileURL string) string {
	parsed, err := url.Parse(fileURL)
	if err != nil || parsed.Scheme == "" {
		return fileURL
	}
	return spell(parsed)
}

// Home returns the address of a user's home folder on the filesystem of another address.
func Home(hadoop conf.Conf, location, user string) (string, error) {
	home, err := complete(hadoop, location)
	if err != nil {
		return "", err
	}
	table, err := mountTableOf(hadoop, home)
	if err != nil {
		return "", err
	}
	homes := "/user"
	if table != nil {
		homes = hadoop.Get(table.prefix+"homedir", homes)
	} else if home.Scheme == "hdfs" {
		homes = hadoop.Get("dfs.user.home.dir.prefix", homes)
	}
	home.Path = path.Join("/", homes, user)
	return spell(home), nil
}

func spell(place *url.URL) string { return place.Scheme + "://" + authorityOf(place) + place.Path }

// authorityOf keeps what stands before an @, which on Azure is the container, but never a password.
func authorityOf(place *url.URL) string {
	if name := place.User.Username(); name != "" {
		return name + "@" + place.Host
	}
	return place.Host
}

var addressParts = lazyregexp.New(`(?s)^(?:([A-Za-z][A-Za-z0-9+.-]*):)?(?://(?:([^/]*)@)?([^/]*))?(.*)$`)

// parseAddress splits an address, and drops its password, so that nothing can show or send it.
func parseAddress(address string) (*url.URL, error) {
	parts := addressParts().FindStringSubmatch(address)
	place := &url.URL{Scheme: strings.ToLower(parts[1]), Host: parts[3], Path: parts[4]}
	if name, _, _ := strings.Cut(parts[2], ":"); name != "" {
		place.User = url.User(name)
	}
	if strings.Contains(place.Host, "${") {
		return nil, fmt.Errorf("%s uses a variable that is not set", spell(place))
	}
	if parsed, err := url.Parse("//" + place.Host); err != nil || parsed.Host != place.Host {
		// What follows a colon may be the start of a password that has a slash in it.
		host, _, _ := strings.Cut(place.Host, ":")
		return nil, fmt.Errorf("the address that starts %s://%s has no proper HOST or HOST:PORT", place.Scheme, host)
	}
	if place.Path != "" && !path.IsAbs(place.Path) {
		return nil, fmt.Errorf("%s: the path must be absolute", address)
	}
	place.Path = path.Clean("/" + place.Path)
	return place, nil
}

// complete parses an address, and takes what it leaves out from the default filesystem.
func complete(hadoop conf.Conf, address string) (*url.URL, error) {
	place, err := parseAddress(address)
	if err != nil || (place.Scheme != "" && place.Host != "") {
		return place, err
	}
	base, err := parseAddress(hadoop.DefaultFS())
	if err == nil && base.Scheme == "" {
		err = fmt.Errorf("%s has no scheme, such as hdfs://", hadoop.DefaultFS())
	}
	if err != nil {
		return nil, fmt.Errorf("fs.defaultFS: %w", err)
	}
	if place.Scheme == "" {
		place.Scheme = base.Scheme
	}
	if place.Scheme == base.Scheme && place.Host == "" {
		place.User, place.Host = base.User, base.Host
	}
	return place, nil
}

// A route is where an address leads.
type route struct {
	target *url.URL
	// forNodes is the same as target, unless a mount table stands in front of the target's own
	// filesystem. Nodes and containers would then be led elsewhere, so they get the way in.
	forNodes *url.URL
}

// maxMounts is how many tables an address may pass through, so that a loop among them ends.
const maxMounts = 8

func findRoute(hadoop conf.Conf, location string) (route, error) {
	written, err := complete(hadoop, location)
	if err != nil {
		return route{}, err
	}
	target, last, err := followMounts(hadoop, written)
	if err != nil {
		return route{}, err
	}
	if again, _, err := followMounts(hadoop, target); err != nil || spell(again) != spell(target) {
		return route{target: target, forNodes: last}, nil //nolint:nilerr // The fault would be the nodes', and this avoids it.
	}
	if target.Scheme == "hdfs" && target.Host == "" {
		if target.Host, err = hadoop.OwnHDFS(); err != nil {
			return route{}, fmt.Errorf("%s needs a name node, since fs.defaultFS is not on HDFS and %w", spell(written), err)
		}
	}
	return route{target: target, forNodes: target}, nil
}

// followMounts returns where a place really lies, and what the last mount table was asked for.
func followMounts(hadoop conf.Conf, start *url.URL) (target, last *url.URL, err error) {
	target = start
	for range maxMounts {
		table, err := mountTableOf(hadoop, target)
		if table == nil || err != nil {
			return target, last, err
		}
		last = target
		if target, err = table.follow(last); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", spell(last), err)
		}
		// A link from an overloaded scheme to the same scheme means the filesystem behind the table.
		if target.Scheme == last.Scheme && target.Scheme != viewScheme {
			return target, last, nil
		}
	}
	return nil, nil, fmt.Errorf("%s passes through more than %d mount tables, which must link to each other", spell(start), maxMounts)
}
