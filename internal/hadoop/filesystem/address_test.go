package filesystem

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/login"
)

const (
	table   = conf.MountTablePrefix + "t."
	refused = "refused"
)

// sites says where addresses lead under several configurations. The address ~ is the home of the user
// "me". They are also put to Hadoop, in address_yarn_test.go.
var sites = map[string]struct {
	hadoop conf.Conf
	leads  map[string]string
}{
	"plain HDFS": {conf.Conf{"fs.defaultFS": " hdfs://main/ignored/\n", "dfs.user.home.dir.prefix": "/homes/"}, map[string]string{
		"/a/../b//c/./": "hdfs://main/b/c", "hdfs:///a": "hdfs://main/a", "hdfs:/a": "hdfs://main/a", "hdfs://other:1/": "hdfs://other:1/",
		"/a%20b/100%/%2F": "hdfs://main/a%20b/100%/%2F", "/a b?c=d#e": "hdfs://main/a b?c=d#e", "/é+[x]@y:z": "hdfs://main/é+[x]@y:z",
		"file:///a%20b": "file:///a%20b", "file:/a": "file:///a", "hdfs:relative": refused, "~": "hdfs://main/homes/me",
	}},
	"a former name and form":   {conf.Conf{"fs.default.name": "nn:9000"}, map[string]string{"/a": "hdfs://nn:9000/a"}},
	"a default with no scheme": {conf.Conf{"fs.defaultFS": "/data"}, map[string]string{"/a": refused}},
	"an object store": {conf.Conf{"fs.defaultFS": "abfs://box@account.example"}, map[string]string{
		"/a%41": "abfs://box@account.example/a%41", "abfs:///a": "abfs://box@account.example/a", "hdfs://nn/a": "hdfs://nn/a",
		"abfs://other@account.example/a": "abfs://other@account.example/a",
	}},
	"links": {conf.Conf{
		"fs.defaultFS": "viewfs://t/", table + "link./user/": "hdfs://homes/people/", table + "link./a.b/c": "s3a://bucket",
		table + "link./100%": "hdfs://nn/all%25%20of", table + "link./azure": "abfs://box@account.example/x", table + "link./on": "viewfs://u/in",
		conf.MountTablePrefix + "u.link./in": "hdfs://far/",
	}, map[string]string{
		"/user": "hdfs://homes/people", "viewfs:///user/me/": "hdfs://homes/people/me", "/a.b/c/%41 d": "s3a://bucket/%41 d",
		"/100%/x": "hdfs://nn/all% of/x", "/azure/y": "abfs://box@account.example/x/y", "/on/x": "hdfs://far/x", "~": "hdfs://homes/people/me",
		"/users": refused, "viewfs://none/x": refused, "viewfs://t:1/user": refused,
	}},
	"a fallback and homes": {conf.Conf{
		"fs.defaultFS": "viewfs://t", table + "link./data/hot": "hdfs://fast/", table + "linkFallback": "hdfs://rest/base/",
		table + "homedir": "/people", "dfs.user.home.dir.prefix": "/unused", "fs.viewfs.ignore.port.in.mount.table.name": "TRUE",
	}, map[string]string{
		"/data/hot/x": "hdfs://fast/x", "/data/cold": "hdfs://rest/base/data/cold", "viewfs://t:1/x": "hdfs://rest/base/x", "~": "hdfs://rest/base/people/me",
	}},
	"nested links": {conf.Conf{
		"fs.defaultFS": "viewfs://t", table + "link./a": "hdfs://outer/o", table + "link./a/b": "hdfs://middle/m", table + "link./a/b/c/d": "hdfs://inner/i",
	}, map[string]string{
		"/a/x/y": "hdfs://outer/o/x/y", "/a/b": "hdfs://middle/m", "/a/b/x": "hdfs://middle/m/x", "/a/b/c/d/x": "hdfs://inner/i/x",
		"/a/b/c": "hdfs://middle/m/c", "/a/b/c/x/y": "hdfs://middle/m/x/y",
	}},
	"nesting forbidden": {
		conf.Conf{table + "link./a": "hdfs://outer", table + "link./a/b": "hdfs://inner", nestingKey: "false"}, map[string]string{"viewfs://t/a/x": refused},
	},
	"a merged root": {conf.Conf{"fs.defaultFS": "viewfs:///", conf.MountTablePrefix + "default.linkMergeSlash": "hdfs://nn/base/"}, map[string]string{
		"/a/b": "hdfs://nn/base/a/b", "~": "hdfs://nn/base/user/me",
	}},
	"a named default table": {
		conf.Conf{defaultTableKey: "t", table + "linkMergeSlash": "hdfs://nn"}, map[string]string{"viewfs:///a": "hdfs://nn/a"},
	},
	"a merged root and a link": {
		conf.Conf{table + "linkMergeSlash": "hdfs://nn", table + "link./a": "hdfs://nn/a"}, map[string]string{"viewfs://t/a": refused},
	},
	"a link at the root": {conf.Conf{table + "link./": "hdfs://nn"}, map[string]string{"viewfs://t/a": refused}},
	"a link twice":       {conf.Conf{table + "link./a": "hdfs://one", table + "link./a/": "hdfs://two"}, map[string]string{"viewfs://t/a": refused}},
	"a misspelt link":    {conf.Conf{table + "Link./a": "hdfs://one", table + "linkFallback": "hdfs://two"}, map[string]string{"viewfs://t/a": refused}},
	"regular expressions": {conf.Conf{
		"fs.defaultFS": "viewfs://t",
		table + `linkRegex.^/user/(?<name>[^/]+)`: "hdfs://homes/${name}/of-$name",
		table + `linkRegex.^/logs/(\d+)-(\d+)`:    "hdfs://logs$1/${2}x",
		table + `linkRegex.^/logs/1`:              "hdfs://later/",
		table + `linkRegex./v(\d)`:                "hdfs://versions/$1",
		table + `linkRegex.replaceresolveddstpath:_:-;ReplaceResolvedDstPath:(a)-:$1x\$#.^/team/(\w+)`: "hdfs://teams/$1",
		table + "link./user": "hdfs://plain/", table + "linkFallback": "hdfs://rest/",
	}, map[string]string{
		"~": "hdfs://homes/me/of-me", "/user/me/a b%41": "hdfs://homes/me/of-me/a b%41", "/logs/1-2/x": "hdfs://logs1/2x/x",
		"/logs/1b": "hdfs://later/b", "/x/v1/y/v2/z": "hdfs://versions/1/z", "/team/a_b_c/d_e": "hdfs://teams/ax$b-c/d_e",
		"/user/a%41/x": "hdfs://homes/aA/of-aA/x", "/user/a b/x": "hdfs://plain/a b/x", "/user/100%/x": "hdfs://plain/100%/x", "/other": "hdfs://rest/other",
	}},
	"an unknown interceptor": {conf.Conf{table + "linkRegex.upper:a:b#.^/a": "hdfs://nn"}, map[string]string{"viewfs://t/a": refused}},
	"the overload scheme": {conf.Conf{
		"fs.defaultFS": "hdfs://t:8020", "fs.hdfs.impl": " " + conf.OverloadClass + " ", table + "link./user": "hdfs://t:8020/homes",
		table + "link./data": "s3a://bucket/", table + "link./chain": "hdfs://u/a", conf.MountTablePrefix + "u.link./a": "hdfs://not-followed/",
		conf.MountTablePrefix + "view.link./v": "hdfs://u/a",
	}, map[string]string{
		"~": "hdfs://t:8020/homes/me", "hdfs://t/data/x": "s3a://bucket/x", "/chain/x": "hdfs://u/a/x", "/homes/me": refused,
		"hdfs://plain:1/a%41": "hdfs://plain:1/a%41", "viewfs://view/v/x": "hdfs://not-followed/x",
	}},
	"the overload scheme, with ports": {conf.Conf{
		"fs.hdfs.impl": conf.OverloadClass, "fs.viewfs.ignore.port.in.mount.table.name": "false", conf.MountTablePrefix + "t:1.linkFallback": "hdfs://one/",
	}, map[string]string{"hdfs://t:1/a": "hdfs://one/a", "hdfs://t:2/a": "hdfs://t:2/a"}},
	"an overloaded object store": {
		conf.Conf{"fs.defaultFS": "s3a://t", "fs.s3a.impl": conf.OverloadClass, table + "link./user": "hdfs://nn/user"},
		map[string]string{"~": "hdfs://nn/user/me", "s3a://other/a": "s3a://other/a"},
	},
	"ViewDistributedFileSystem": {conf.Conf{
		"fs.defaultFS": "hdfs://t", "fs.hdfs.impl": conf.ViewHDFSClass, table + "link./user": "hdfs://homes/", table + "linkFallback": "hdfs://t/",
		conf.MountTablePrefix + "localhost.link./": "hdfs://faulty/",
	}, map[string]string{"/user/me": "hdfs://homes/me", "/a": "hdfs://t/a", "hdfs://localhost:1/a": "hdfs://localhost:1/a", "hdfs://127.0.0.1:1/a": "hdfs://127.0.0.1:1/a"}},
}

func leadsTo(hadoop conf.Conf, address string) string {
	if address == "~" {
		var err error
		if address, err = Home(hadoop, "/", "me"); err != nil {
			return refused
		}
	}
	target, err := Resolve(hadoop, address)
	if err != nil {
		return refused
	}
	return Address(target.String())
}

func TestWhereAddressesLead(t *testing.T) {
	for name, site := range sites {
		for address, want := range site.leads {
			assert.Equal(t, want, leadsTo(site.hadoop, address), "%s: %s", name, address)
		}
	}
}

// Masters and later commands open stored URLs with the settings that were shipped, and nodes with the site's.
func TestAURLLeadsBackToItsFile(t *testing.T) {
	for name, site := range sites {
		for address, want := range site.leads {
			if want == refused || address == "~" {
				continue
			}
			sent, err := NodeURL(site.hadoop, address)
			require.NoError(t, err)
			assert.Equal(t, want, leadsTo(site.hadoop.Portable(), Address(sent)), "%s: %s", name, address)
		}
	}
}

func TestNodesGetTheTargetUnlessATableWouldLeadThemAway(t *testing.T) {
	for _, c := range [][3]string{
		{"links", "/user/a b", "hdfs://homes/people/a%20b/file"},
		{"ViewDistributedFileSystem", "/user/me", "hdfs://homes/me/file"},
		{"the overload scheme", "/user/a b", "hdfs://t:8020/user/a%20b/file"},
		{"the overload scheme", "/user", "hdfs://t:8020/user/file"},
	} {
		files, dir, err := Open(Options{Login: login.Options{Conf: sites[c[0]].hadoop}}, c[1])
		require.NoError(t, err)
		assert.Equal(t, c[2], files.URL(dir+"/file"))
		require.NoError(t, files.Close())
	}
}

func TestBobbinAcceptsALittleMoreThanHadoop(t *testing.T) {
	hadoop := conf.Conf{"fs.defaultFS": "GS://bucket", "dfs.namenode.rpc-address": "nn:1", table + "link./a": "\n HDFS://nn/a b\n"}
	for address, want := range map[string]string{"/a": "gs://bucket/a", "Hdfs:///a": "hdfs://nn:1/a", "viewfs://t/a/c": "hdfs://nn/a b/c"} {
		assert.Equal(t, want, leadsTo(hadoop, address))
	}
}

func TestErrorsNameTheCauseAndNoPassword(t *testing.T) {
	hadoop := conf.Conf{
		"fs.defaultFS": "wasb://box:hush@account", "fs.s3a.impl": conf.OverloadClass, conf.MountTableFileKey: "hdfs://nn/tables",
		table + "linkNfly.minReplication=2./copies": "hdfs://a,hdfs://b", table + "link./loop": "viewfs://t/loop",
		table + "link./bad": "gs://id:hush@bucket/100%", conf.MountTablePrefix + "java.linkRegex.^/(?!tmp)": "hdfs://nn",
	}
	for address, want := range map[string]string{
		"/a b%":                  "wasb://box@account/a b%: only hdfs://",
		"gs://id:hush@bucket/a":  "gs://id@bucket/a: only hdfs://",
		"gs://id:hush/hush@b/a":  "starts gs://id has no proper HOST",
		"hdfs://${nn}/a":         "a variable that is not set",
		"hdfs:///a":              "names no HDFS",
		"relative":               "must be absolute",
		"file://tmp/x":           "three slashes",
		"s3a://t/a":              "fs.viewfs.mounttable.path keeps the mount table",
		"viewfs://t/x":           "under no link of fs.viewfs.mounttable.t",
		"viewfs://t/copies/x":    "cannot follow " + table + "linkNfly.minReplication=2./copies",
		"viewfs://t/loop":        "link to each other",
		"viewfs://t/bad":         table + "link./bad is not a URL",
		"viewfs://java/anything": "cannot follow fs.viewfs.mounttable.java.linkRegex.^/(?!tmp)",
	} {
		_, _, err := Open(Options{Login: login.Options{Conf: hadoop}}, address)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hush")
	}
}

func FuzzResolve(f *testing.F) {
	f.Add("/a/b%41", "link./a", "hdfs://nn/x%20")
	f.Add("viewfs://t/u/v", `linkRegex.replaceresolveddstpath:a:$1#.^/(\w)`, "abfs://a@b/$1")
	f.Fuzz(func(t *testing.T, address, entry, target string) {
		hadoop := conf.Conf{"fs.defaultFS": "viewfs://t", table + entry: target}
		if sent, err := NodeURL(hadoop, address); err == nil {
			require.Equal(t, leadsTo(hadoop, address), leadsTo(hadoop, Address(sent)))
		}
	})
}
