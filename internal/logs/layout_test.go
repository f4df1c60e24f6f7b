package logs

import (
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

const (
	controllers = "org.apache.hadoop.yarn.logaggregation.filecontroller."
	ifileClass  = controllers + "ifile.LogAggregationIndexedFileController"
	tfileClass  = controllers + "tfile.LogAggregationTFileController"
)

func TestLogsAreFoundInEveryLayoutAndToldApartByContent(t *testing.T) {
	tfile, _ := fixture(t)
	named := conf.Conf{
		formatsKey: "Fast, Old",
		"yarn.log-aggregation.file-controller.Fast.class": ifileClass,
		"yarn.log-aggregation.file-controller.Old.class":  tfileClass,
	}
	ownFolders := maps.Clone(named)
	ownFolders["yarn.log-aggregation.Fast.remote-app-log-dir"] = "/indexed/"
	ownFolders["yarn.log-aggregation.Fast.remote-app-log-dir-suffix"] = "mine"
	for folder, settings := range map[string]conf.Conf{
		"root/alice/bucket-logs-tfile/0001": {},
		"root/alice/logs-tfile":             {},
		"root/alice/logs":                   {},
		"root/alice/kept":                   {rootKey + "-suffix": "kept"},
		"root/alice/bucket-logs-fast/0001":  named,
		"root/alice/logs-fast":              named,
		"root/alice/logs-ifile":             named,
		"root/alice/bucket-logs-old/0001":   named,
		"indexed/alice/bucket-mine/0001":    ownFolders,
		"indexed/alice/mine":                ownFolders,
	} {
		for _, file := range [][]byte{tfile, ifileFixture(t, "gz.ifile")} {
			simulate(t, func(f *fake) {
				dir := f.TempDir()
				f.aggregate()
				maps.Copy(f.site.HadoopConf, settings)
				f.site.HadoopConf[rootKey] = filesystem.LocalURL(dir) + "/root"
				if own := "yarn.log-aggregation.Fast.remote-app-log-dir"; settings[own] != "" {
					f.site.HadoopConf[own] = filesystem.LocalURL(dir) + settings[own]
				}
				f.uploadsIn(filepath.Join(dir, folder, testApp.String()))("n1_8041", file)
				f.exit(f.launch(3, "w", "n1"), 0)
				f.endAndAggregate()
				got := f.stream(asRun)()
				assert.Equal(f, "hello\n", got.text["w/stdout"], folder)
				assert.Empty(f, got.missing, folder)
			})
		}
	}
}

func TestLogsInABucketAreNamedAtOnce(t *testing.T) {
	const command = "fetch them with `yarn logs -applicationId application_1700000000000_0001`"
	for _, root := range []string{"s3a://bucket/logs", "gs://bucket/logs", "abfs://container@account.dfs.core.windows.net/logs", "ofs://ozone/volume/bucket"} {
		simulate(t, func(f *fake) {
			f.aggregate()
			f.site.HadoopConf[rootKey] = root
			gone, kept := f.launch(2, "gone", "n1"), f.launch(3, "kept", "n2")
			f.files[gone.ID], f.files[kept.ID][Stdout] = nil, "on its node\n"
			f.exit(gone, 0)
			f.exit(kept, 0)
			f.end(records.ApplicationFinished)
			began := time.Now()
			got := f.stream(asRun)()
			assert.Less(f, time.Since(began), time.Second)
			assert.Equal(f, "on its node\n", got.text["kept/stdout"])
			require.Len(f, got.missing, 1)
			assert.Contains(f, got.missing[0], root+"/alice/")
			assert.Contains(f, got.missing[0], command)

			f.forgotten = true
			_, err := f.open().Containers(f.Context())
			assert.ErrorIs(f, err, records.ErrNotFound)
			assert.ErrorContains(f, err, command)
		})
	}
}

func TestCheckAggregation(t *testing.T) {
	root := filesystem.LocalURL(t.TempDir())
	check := func(settings conf.Conf) (Aggregation, error) {
		all := conf.Conf{enabledKey: "true", rootKey: root}
		maps.Copy(all, settings)
		return CheckAggregation(t.Context(), site.Config{Cluster: site.YARN, User: "alice", HadoopConf: all})
	}
	const class = "yarn.log-aggregation.file-controller.Mine.class"
	for want, settings := range map[Aggregation]conf.Conf{
		{}: {enabledKey: "false"},
		{Enabled: true, Format: "TFile", Folder: root + "/alice"}: {},
		{Enabled: true, Format: "IFile", Folder: root + "/own/alice"}: {
			formatsKey: "Mine,TFile", class: ifileClass, compressionKey: "gz", "yarn.log-aggregation.Mine.remote-app-log-dir": root + "/own",
		},
	} {
		got, err := check(settings)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for advice, settings := range map[string]conf.Conf{
		"set " + rootKey + " to a folder on HDFS": {rootKey: "s3a://key:secret@bucket/logs"},
		"set " + compressionKey + " to gz":        {compressionKey: "lzo"},
		"first in " + formatsKey:                  {formatsKey: "Mine", class: "com.example.Own"},
	} {
		got, err := check(settings)
		require.ErrorContains(t, err, advice)
		assert.NotContains(t, err.Error()+got.Folder, "secret")
	}
}

func TestAnArchiveOfUploadsIsNamed(t *testing.T) {
	simulate(t, func(f *fake) {
		f.aggregate()
		dir := filepath.Join(f.TempDir(), "alice/logs", testApp.String())
		require.NoError(f, os.MkdirAll(filepath.Join(dir, testApp.String()+".har"), 0o700))
		f.site.HadoopConf[rootKey] = filesystem.LocalURL(filepath.Join(dir, "../../.."))
		f.exit(f.launch(3, "w", "n1"), 0)
		f.endAndAggregate()
		missing := f.stream(asRun)().missing
		require.Len(f, missing, 1)
		assert.Regexp(f, `\.har cannot be read: .*yarn logs`, missing[0])
	})
}
