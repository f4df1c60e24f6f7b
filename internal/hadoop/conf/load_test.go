package conf

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

func property(name, value string) string {
	return fmt.Sprintf("<property><name>%s</name><value>%s</value></property>\n", name, value)
}

func document(parts ...string) string {
	return `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">` + strings.Join(parts, "") + "</configuration>"
}

func folder(t testing.TB, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return dir
}

func load(t *testing.T, files map[string]string) Conf {
	t.Helper()
	c, err := Load(folder(t, files))
	require.NoError(t, err)
	return c
}

func TestLaterValuesWinUnlessFinalOrEmpty(t *testing.T) {
	c := load(t, map[string]string{
		"core-site.xml": document(property("plain", "1"), property("kept", "1"), property(" fs.default.name\n", "hdfs://old"),
			"<property><name>fixed</name><value>1</value><final>true</final></property>",
			`<property name="short" value="1" final="true"/>`),
		"yarn-site.xml": document(property("plain", "2"), property("kept", ""), property("fixed", "2"), property("short", "2")),
	})
	assert.Equal(t, Conf{"plain": "2", "kept": "1", "fixed": "1", "short": "1", "fs.defaultFS": "hdfs://old"}, c)
}

func TestVariables(t *testing.T) {
	t.Setenv("CONF_SET", "set")
	t.Setenv("CONF_EMPTY", "")
	for value, want := range map[string]string{
		"${host}:${port}":                  "rm:80",
		"${of.${host}}":                    "nested",
		"${env.CONF_SET}":                  "set",
		"${env.CONF_EMPTY:-a-b}":           "a-b",
		"${env.CONF_EMPTY-a}":              "",
		"${env.CONF_UNSET-a}":              "a",
		"${host}/${unknown}/${port}":       "rm/${unknown}/${port}",
		"${yarn.resourcemanager.hostname}": "0.0.0.0",
		"${key}${key}":                     "${key}${key}",
		"$HOME ${}":                        "$HOME ${}",
	} {
		c := load(t, map[string]string{
			"core-site.xml": document(property("key", value), property("of.rm", "nested")),
			"yarn-site.xml": document(property("host", "rm"), property("port", "80")),
		})
		assert.Equal(t, want, c["key"], value)
	}
}

func TestIncludesApplyInPlace(t *testing.T) {
	c := load(t, map[string]string{
		"core-site.xml": document(property("a", "outer"), `<xi:include href="more/one.xml"/>`, property("b", "outer"),
			`<xi:include href="absent.xml"><xi:fallback>`+property("d", "fallback")+`</xi:fallback></xi:include>`),
		"more/one.xml": document(property("a", "inner"), property("b", "inner"), `<xi:include href="two.xml"/>`),
		"more/two.xml": document(property("c", "deep")),
	})
	assert.Equal(t, Conf{"a": "inner", "b": "outer", "c": "deep", "d": "fallback"}, c)
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	text := func(charset string) string {
		return `<?xml version="1.0" encoding="` + charset + `"?>` + "\n" +
			`<?xml-stylesheet type="text/xsl" href="configuration.xsl"?><!-- note -->` + document(property("k", "\n\t<![CDATA[café]]>\n"))
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text("UTF-16"))
	require.NoError(t, err)
	latin, err := charmap.ISO8859_1.NewEncoder().String(text("ISO-8859-1"))
	require.NoError(t, err)
	for _, content := range []string{"\ufeff" + text("UTF-8"), strings.ReplaceAll(text("utf-8"), "\n", "\r\n"), utf16, latin} {
		assert.Equal(t, "café", load(t, map[string]string{"core-site.xml": content}).Get("k", ""))
	}
}

func TestBadFilesAreNamedWithTheCause(t *testing.T) {
	for content, want := range map[string]string{
		"":                                     "no <configuration>",
		"<configuration>\n<property></conf>":   "line 2",
		"<html/>":                              "top element is <html>",
		document(`<xi:include href="x.xml"/>`): "x.xml",
		document(`<xi:include href="core-site.xml"/>`):                "includes itself",
		document(`<xi:include href="http://localhost/x"/>`):           "only local files",
		document(strings.Repeat(`<xi:include href="ok.xml"/>`, 1000)): "more than 256 files",
		document(strings.Repeat(" ", maxFileSize)):                    "larger than 16 MiB",
	} {
		_, err := Load(folder(t, map[string]string{"core-site.xml": content, "ok.xml": document()}))
		assert.ErrorContains(t, err, "core-site.xml")
		assert.ErrorContains(t, err, want)
	}
}

func TestSearch(t *testing.T) {
	home := folder(t, map[string]string{"etc/hadoop/core-site.xml": document(property("from", "home"))})
	empty, usual := t.TempDir(), systemDir
	systemDir = t.TempDir()
	t.Cleanup(func() { systemDir = usual })
	t.Setenv("HADOOP_CONF_DIR", "")
	t.Setenv("YARN_CONF_DIR", "")

	t.Setenv("HADOOP_HOME", empty)
	_, err := Load("")
	require.ErrorIs(t, err, ErrNotFound)
	assert.ErrorContains(t, err, filepath.Join(empty, "etc", "hadoop"))
	assert.ErrorContains(t, err, systemDir)

	t.Setenv("HADOOP_HOME", home)
	c, err := Load("")
	require.NoError(t, err)
	assert.Equal(t, Conf{"from": "home"}, c)

	t.Setenv("HADOOP_CONF_DIR", empty)
	_, err = Load("")
	assert.ErrorIs(t, err, ErrNotFound, "a mistyped folder must not fall through to another cluster")

	t.Setenv("HADOOP_CONF_DIR", folder(t, map[string]string{"core-site.xml": document(property("core", "1"))}))
	t.Setenv("YARN_CONF_DIR", folder(t, map[string]string{"yarn-site.xml": document(property("yarn", "1"))}))
	c, err = Load("")
	require.NoError(t, err)
	assert.Equal(t, Conf{"core": "1", "yarn": "1"}, c)
}

func TestOnlyTheTrustStoreIsTakenFromSSLSettings(t *testing.T) {
	c := load(t, map[string]string{
		"core-site.xml":  document(),
		"ssl-client.xml": document(property(trustStoreKey, "/ca.jks"), property("ssl.client.truststore.password", "private")),
	})
	assert.Equal(t, Conf{trustStoreKey: "/ca.jks"}, c)
}

func TestPortableLeavesOutCredentials(t *testing.T) {
	c := Conf{"fs.defaultFS": "a", "yarn.acl.enable": "b", "fs.s3a.access.key": "c", "hadoop.security.group.mapping.ldap.bind.password": "d"}
	assert.Equal(t, Conf{"fs.defaultFS": "a", "yarn.acl.enable": "b"}, c.Portable())
}

func TestPortableKeepsWhatLeadsToFiles(t *testing.T) {
	kept := Conf{
		"fs.hdfs.impl": OverloadClass, "fs.viewfs.ignore.port.in.mount.table.name": "false",
		MountTablePrefix + "t.link./secrets": "hdfs://nn:8020/of/a@b",
		"hadoop.security.key.provider.path":  "kms://https@one;two:9600/kms", "hadoop.kms.authentication.type": "kerberos",
		"fs.defaultFS": "abfs://box@account", "bobbin.staging": "hdfs://[::1]:8020/a@b",
	}
	c := Conf{"fs.s3a.impl": "S3AFileSystem", "hadoop.kms.authentication.signature.secret": "hush"}
	maps.Copy(c, kept)
	assert.Equal(t, kept, c.Portable())
}

func TestPortableLeavesOutThePasswordsOfURLs(t *testing.T) {
	for _, password := range []string{"hush", "hu/sh+", "1hu/sh", "1234", "hu:sh", "hu%2Fsh"} {
		assert.Equal(t, Conf{"fs.defaultFS": "s3a://id@bucket/a"}, Conf{"fs.defaultFS": "s3a://id:" + password + "@bucket/a"}.Portable())
	}
}

func TestTheSourceListsWhatWasRead(t *testing.T) {
	dir := folder(t, map[string]string{
		"core-site.xml": document(`<xi:include href="more.xml"/>`), "more.xml": document(), "yarn-site.xml": document(), "mapred-site.xml": document(),
	})
	_, source, err := LoadWithSource(dir)
	require.NoError(t, err)
	assert.Equal(t, Source{Dirs: []string{dir}, Files: []string{
		filepath.Join(dir, "core-site.xml"), filepath.Join(dir, "more.xml"), filepath.Join(dir, "yarn-site.xml"),
	}}, source)
}

func TestTheNewestLocalMountTableIsRead(t *testing.T) {
	const key = MountTablePrefix + "t.linkFallback"
	tables := folder(t, map[string]string{
		"table.9.xml": document(property(key, "nine")), "table.10.xml": document(property(key, "ten")), "notes": "",
	})
	for location, want := range map[string]Conf{
		"file://" + tables:                 {key: "ten"},
		"file:" + tables + "/table.9.xml":  {key: "nine"},
		"file://" + tables + "/none.1.xml": {MountTableFileKey: "file://" + tables + "/none.1.xml"},
		"hdfs://nn" + tables:               {MountTableFileKey: "hdfs://nn" + tables},
	} {
		assert.Equal(t, want, load(t, core(property(MountTableFileKey, location))), location)
	}
}

func TestTheGroupsOfARegexLinkAreNoVariables(t *testing.T) {
	const key = MountTablePrefix + "t.linkRegex.^/(?&lt;team>\\w+)"
	c := load(t, core(property("team", "other"), property(key, "hdfs://nn/${team}")))
	assert.Equal(t, "hdfs://nn/${team}", c[strings.Replace(key, "&lt;", "<", 1)])
}

func FuzzParse(f *testing.F) {
	f.Add(document(property("a", "${b}${a}"), property("b", "${env.X:-${a}}")))
	f.Fuzz(func(t *testing.T, content string) {
		root, err := parse(strings.NewReader(content))
		if err != nil {
			return
		}
		props := newProperties()
		for _, child := range root.Children {
			props.set(child)
		}
		for key, value := range expandAll(props.values) {
			require.LessOrEqual(t, len(value), max(maxValueSize, len(props.values[key])))
		}
	})
}
