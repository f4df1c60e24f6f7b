package staging

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/records"
)

func TestWhichFilesystemsNeedAToken(t *testing.T) {
	const table = "fs.viewfs.mounttable.all.link."
	m := &Manifest{User: "alice", Folder: "hdfs://home/user/alice/x", Files: map[string]records.LaunchFile{
		"data": {URL: "hdfs://data/a"}, "model": {URL: "s3a://bucket/b"},
	}}
	for name, test := range map[string]struct {
		conf  conf.Conf
		extra []string
		want  map[string]bool
	}{
		"the default log folder, under ViewFS": {
			conf: conf.Conf{"fs.defaultFS": "viewfs://all", table + "/tmp": "hdfs://scratch/tmp"}, want: map[string]bool{"scratch": false},
		},
		"a mount for the user's logs": {
			conf: conf.Conf{"fs.defaultFS": "viewfs://all", table + "/tmp/logs/alice": "hdfs://hers/logs"}, want: map[string]bool{"hers": false},
		},
		"a folder for each format": {
			conf: conf.Conf{
				"fs.defaultFS": "hdfs://home", "yarn.log-aggregation.file-formats": "IFile,TFile",
				"yarn.nodemanager.remote-app-log-dir": "hdfs://old/logs/", "yarn.log-aggregation.IFile.remote-app-log-dir": "hdfs://new/logs",
			},
			want: map[string]bool{"old": false, "new": false},
		},
		"an object store by default": {
			conf: conf.Conf{"fs.defaultFS": "s3a://bucket"}, extra: []string{"s3a://bucket/", "hdfs://more"}, want: map[string]bool{"more": true},
		},
	} {
		got, err := tokenFilesystems(test.conf, m, test.extra)
		require.NoError(t, err, name)
		test.want["home"], test.want["data"] = true, true
		assert.Equal(t, test.want, got, name)
	}
	_, err := tokenFilesystems(conf.Conf{"fs.defaultFS": "hdfs://home"}, m, []string{"s3a://bucket"})
	assert.ErrorContains(t, err, "cannot get a token for s3a://bucket")
}

func TestAdviceOnTokensSaysWhenAndWhatToDo(t *testing.T) {
	end := time.Date(2030, 1, 8, 12, 0, 0, 0, time.UTC)
	before := end.Add(-time.Hour).In(time.FixedZone("", 3600))
	assert.Regexp(t, `tokens end at 2030-01-08T13:00:00\+01:00.* with --keytab`, TokenLife{End: end}.Advice(before))
	assert.Contains(t, TokenLife{End: end}.Advice(end.Add(time.Second)), "tokens ended at 2030-01-08T12:00:00Z")
	assert.Contains(t, TokenLife{End: end, Proxy: true}.Advice(before), "the user's own keytab")
	assert.Contains(t, TokenLife{End: end, MasterReplaces: true}.Advice(before), "may not start again")
	assert.NotContains(t, TokenLife{End: end, MasterReplaces: true, ClusterReplaces: true}.Advice(before), "may not")
}
