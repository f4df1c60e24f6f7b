package logs

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/records"
)

// The formats that can be read, by Hadoop's usual names for them.
const tfileFormat, ifileFormat = "TFile", "IFile"

const (
	formatsKey = "yarn.log-aggregation.file-formats"
	rootKey    = "yarn.nodemanager.remote-app-log-dir"
)

// A format is one of the site's formats of aggregated logs.
type format struct {
	// name is the site's choice, and kind is tfileFormat, ifileFormat or empty for any other class.
	name, class, kind string
	// A user's logs are under root/USER, in a folder that is named after suffix. The property rootKey
	// gives root.
	root, rootKey, suffix string
}

func siteFolder(c conf.Conf) (root, suffix string) {
	return c.Get(rootKey, "/tmp/logs"), c.Get(rootKey+"-suffix", "logs")
}

// siteFormats returns the site's formats. Nodes write the first, and may once have written the others.
func siteFormats(c conf.Conf) (formats []format) {
	root, suffix := siteFolder(c)
	names := c.List(formatsKey)
	if len(names) == 0 {
		names = []string{tfileFormat}
	}
	for _, name := range names {
		ownKey := "yarn.log-aggregation." + name + ".remote-app-log-dir"
		f := format{
			name: name, class: c.Get("yarn.log-aggregation.file-controller."+name+".class", ""),
			root: root, rootKey: rootKey, suffix: c.Get(ownKey+"-suffix", suffix+"-"+strings.ToLower(name)),
		}
		if own := c.Get(ownKey, ""); own != "" {
			f.root, f.rootKey = own, ownKey
		}
		switch {
		case strings.HasSuffix(f.class, ".LogAggregationIndexedFileController"):
			f.kind = ifileFormat
		case strings.HasSuffix(f.class, ".LogAggregationTFileController"), f.class == "" && name == tfileFormat:
			f.kind = tfileFormat
		}
		formats = append(formats, f)
	}
	return formats
}

func userFolder(root, user string) string { return strings.TrimSuffix(root, "/") + "/" + user }

// folders returns the addresses at which Hadoop's releases keep an application's logs in this format.
// The site's files do not say which release it runs.
func (f format) folders(c conf.Conf, user string, id records.ApplicationID) []string {
	const buckets = 10_000
	home := userFolder(f.root, user)
	folders := []string{
		fmt.Sprintf("%s/bucket-%s/%04d/%s", home, f.suffix, id.Sequence%buckets, id), // 3.3 and later
		fmt.Sprintf("%s/%s/%s", home, f.suffix, id),                                  // 3.1.4 and 3.2.4
	}
	// In 2.10, a format's name plays no part in its default folder, and TFile ignores its own settings.
	root, suffix := siteFolder(c)
	if f.kind != tfileFormat {
		folders = append(folders, fmt.Sprintf("%s/%s-ifile/%s", home, suffix, id))
	}
	if f.kind != ifileFormat {
		folders = append(folders, fmt.Sprintf("%s/%s/%s", userFolder(root, user), suffix, id))
	}
	return folders
}

// An upload is called HOST_PORT, with _MILLISECONDS added if it may be one of several.
var uploadName = lazyregexp.New(`^(.+)_(\d{1,5})(_\d{6,})?$`)

// uploadedAt returns the time in an upload's name, or the zero time if it has none.
func uploadedAt(upload string) time.Time {
	match := uploadName().FindStringSubmatch(upload)
	if match == nil || match[3] == "" {
		return time.Time{}
	}
	millis, _ := strconv.ParseInt(match[3][1:], 10, 64) // It is all digits.
	return time.UnixMilli(millis)
}

// uploader returns how the names of a node's uploads begin.
func uploader(node records.NodeID) string { return strings.ReplaceAll(string(node), ":", "_") }

// nodeOf returns the node that made an upload. It is empty for a file of another kind, such as an
// archive of many uploads.
func nodeOf(upload string) records.NodeID {
	if match := uploadName().FindStringSubmatch(upload); match != nil {
		return records.NodeID(match[1] + ":" + match[2])
	}
	return ""
}
