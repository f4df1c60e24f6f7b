package filesystem

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
)

const (
	viewScheme      = "viewfs"
	defaultTableKey = conf.MountTablePrefix + "default.name.key"
	nestingKey      = conf.MountTablePrefix + "nested.mount.point.supported"
)

// A mountTable is how ViewFS joins several filesystems into one tree.
type mountTable struct {
	hadoop  conf.Conf
	prefix  string          // of its properties
	links   map[string]link // by the path that each is mounted at
	regexes []regexLink     // in the order to try them
	// root takes what no other link does. It is the linkFallback or the linkMergeSlash.
	root *link
}

// A link is one property of a mount table.
type link struct {
	key, target string
	// replicated marks a linkNfly or a linkMerge, which has several targets.
	replicated bool
}

// mountTableOf returns the table in front of a place's filesystem, or nil if there is none.
func mountTableOf(hadoop conf.Conf, place *url.URL) (*mountTable, error) {
	overloaded := hadoop.Overloaded(place.Scheme)
	if !overloaded && place.Scheme != viewScheme {
		return nil, nil
	}
	if overloaded && hadoop.Get(conf.MountTableFileKey, "") != "" {
		return nil, fmt.Errorf("%s keeps the mount table for %s:// in a file, and Bobbin finds no NAME.VERSION.xml there on this machine: "+
			"copy the file here and give its file:// address in that property", conf.MountTableFileKey, place.Scheme)
	}
	name := cmp.Or(authorityOf(place), hadoop.Get(defaultTableKey, "default"))
	if place.Port() != "" && hadoop.Bool("fs.viewfs.ignore.port.in.mount.table.name", overloaded) {
		name = place.Hostname()
	}
	table := &mountTable{hadoop: hadoop, prefix: conf.MountTablePrefix + name + ".", links: map[string]link{}}
	entries, err := table.read()
	switch {
	case hadoop.Get("fs."+place.Scheme+".impl", "") == conf.ViewHDFSClass && (entries == 0 || err != nil):
		return nil, nil //nolint:nilerr // Hadoop does the same, and the two must find the same files.
	case entries == 0 && place.Scheme != viewScheme:
		table.root = &link{key: table.prefix + "linkFallback", target: (&url.URL{Scheme: place.Scheme, User: place.User, Host: place.Host, Path: "/"}).String()}
	}
	return table, err
}

// read fills the table from the configuration, and refuses what Hadoop would.
func (t *mountTable) read() (entries int, err error) {
	for _, key := range slices.Sorted(maps.Keys(t.hadoop)) {
		if entry, ours := strings.CutPrefix(key, t.prefix); ours && key != defaultTableKey {
			entries++
			if err := t.add(entry, link{key: key, target: t.hadoop.Get(key, "")}); err != nil {
				return entries, fmt.Errorf("%s %w", key, err)
			}
		}
	}
	slices.SortStableFunc(t.regexes, func(a, b regexLink) int { return strings.Compare(a.pattern, b.pattern) })
	if key := t.prefix + "linkMergeSlash"; t.hadoop.Get(key, "") != "" && len(t.links)+len(t.regexes) > 0 {
		return entries, fmt.Errorf("%s must be its table's only link", key)
	}
	if !t.hadoop.Bool(nestingKey, true) {
		for _, mount := range slices.Sorted(maps.Keys(t.links)) {
			if outer := t.nearestMount(path.Dir(mount)); outer != "/" {
				return entries, fmt.Errorf("%s is within the link at %s, but %s is false", t.links[mount].key, outer, nestingKey)
			}
		}
	}
	return entries, nil
}

func (t *mountTable) add(entry string, l link) error {
	kind, mount, _ := strings.Cut(entry, ".")
	switch {
	case entry == "homedir":
		return nil
	case entry == "linkFallback" || entry == "linkMergeSlash":
		if t.root != nil {
			return fmt.Errorf("cannot stand beside %s", t.root.key)
		}
		t.root = &l
		return nil
	case kind == "linkRegex":
		t.regexes = append(t.regexes, newRegexLink(mount, l))
		return nil
	case kind == "linkNfly":
		_, mount, _ = strings.Cut(mount, ".") // Its settings come first.
	case kind != "link" && kind != "linkMerge":
		return errors.New("is no kind of entry that a mount table has")
	}
	if mount = path.Clean(mount); !path.IsAbs(mount) || mount == "/" {
		return errors.New("must end in an absolute path other than /, for which there is linkMergeSlash")
	}
	if other, taken := t.links[mount]; taken {
		return fmt.Errorf("has the same path as %s", other.key)
	}
	l.replicated = kind != "link"
	t.links[mount] = l
	return nil
}

// follow returns where the table leads a place.
func (t *mountTable) follow(place *url.URL) (*url.URL, error) {
	for _, regex := range t.regexes {
		if l, rest, err := regex.match(place.Path); err != nil {
			return nil, fmt.Errorf("cannot follow %s: %w", regex.key, err)
		} else if l != nil {
			return t.enter(*l, rest)
		}
	}
	if mount := t.nearestMount(place.Path); mount != "/" {
		return t.enter(t.links[mount], t.restOf(place.Path, mount))
	}
	if t.root == nil {
		return nil, fmt.Errorf("it is under no link of %s", strings.TrimSuffix(t.prefix, "."))
	}
	return t.enter(*t.root, place.Path)
}

// nearestMount returns the path of the innermost link that holds a name, or "/" if none does.
func (t *mountTable) nearestMount(name string) string {
	for ; name != "/"; name = path.Dir(name) {
		if _, linked := t.links[name]; linked {
			break
		}
	}
	return name
}

// restOf returns the part of a name that is looked up in its link's target. Given links at /a and
// /a/b/c, Hadoop leads /a/b/x to x in the target of /a, and not to b/x: it drops the folders that
// lead towards the inner link. That is where the site's other programs have put the file.
func (t *mountTable) restOf(name, mount string) string {
	for dir := name; dir != mount; dir = path.Dir(dir) {
		for inner := range t.links {
			if !strings.HasPrefix(inner, dir+"/") {
				continue
			}
			if dir == name {
				return name[len(mount):]
			}
			return name[len(dir):]
		}
	}
	return name[len(mount):]
}

// enter returns the place of a path within a link's target. Unlike other settings, a target is a URL
// with escapes.
func (t *mountTable) enter(l link, rest string) (*url.URL, error) {
	if l.replicated {
		return nil, fmt.Errorf("cannot follow %s, which keeps a copy on each of several filesystems: use the address of one of them", l.key)
	}
	parsed, err := url.Parse(l.target)
	if err != nil || l.target == "" || parsed.Opaque != "" {
		// The parser's own message would show a password.
		return nil, fmt.Errorf("%s is not a URL such as hdfs://namenode/data, with any %% in it written as %%25", l.key)
	}
	address := path.Join("/", parsed.Path, rest)
	if parsed.Scheme != "" {
		address = parsed.Scheme + "://" + authorityOf(parsed) + address
	}
	return complete(t.hadoop, address)
}
