package logs

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/records"
)

// remoteFolders returns the URLs where an application's aggregated logs may be, likeliest first. It
// includes the folders of formats that cannot be read, so that their files are reported as
// unreadable instead of being missed.
func remoteFolders(c conf.Conf, user string, id records.ApplicationID) []string {
	const buckets = 10_000
	root := c.Get("yarn.nodemanager.remote-app-log-dir", "/tmp/logs")
	suffix := c.Get("yarn.nodemanager.remote-app-log-dir-suffix", "logs")
	formats := c.List("yarn.log-aggregation.file-formats")
	if len(formats) == 0 {
		formats = []string{"TFile"}
	}
	under := func(root string) string { return strings.TrimSuffix(root, "/") + "/" + user }
	var folders []string
	for _, format := range formats {
		home := under(c.Get("yarn.log-aggregation."+format+".remote-app-log-dir", root))
		suffix := c.Get("yarn.log-aggregation."+format+".remote-app-log-dir-suffix", suffix+"-"+strings.ToLower(format))
		folders = append(folders,
			fmt.Sprintf("%s/bucket-%s/%04d/%s", home, suffix, id.Sequence%buckets, id),
			fmt.Sprintf("%s/%s/%s", home, suffix, id)) // before Hadoop 3.3
	}
	return append(folders, fmt.Sprintf("%s/%s/%s", under(root), suffix, id)) // before formats had names
}

// An upload is called HOST_PORT, with _MILLISECONDS added if it is one of several.
var uploadName = regexp.MustCompile(`^(.+)_(\d{1,5})(_\d{6,})?$`)

// uploadedAt returns when one of several uploads was made, or the zero time for a node's only upload.
func uploadedAt(upload string) time.Time {
	match := uploadName.FindStringSubmatch(upload)
	if match == nil || match[3] == "" {
		return time.Time{}
	}
	millis, _ := strconv.ParseInt(match[3][1:], 10, 64) // It is all digits.
	return time.UnixMilli(millis)
}

// uploader returns how the names of a node's uploads begin.
func uploader(node records.NodeID) string { return strings.ReplaceAll(string(node), ":", "_") }

func nodeOf(upload string) records.NodeID {
	return records.NodeID(uploadName.ReplaceAllString(upload, "$1:$2"))
}

// belongsTo reports whether an uploaded file is from a node, given as HOST_PORT. An empty node
// matches every file.
func belongsTo(upload, node string) bool {
	return node == "" || upload == node || strings.HasPrefix(upload, node+"_")
}
