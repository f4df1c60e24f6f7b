package conf

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// A reading is what one of Conf's methods makes of a property in some files.
type reading struct {
	files             map[string]string
	reader, key, want string
}

func (r reading) byBobbin(t *testing.T) string {
	c := load(t, r.files)
	return map[string]string{
		"text":  c.Get(r.key, ""),
		"bool":  fmt.Sprint(c.Bool(r.key, false)),
		"int":   fmt.Sprint(c.Int(r.key, -1)),
		"float": fmt.Sprint(c.Float(r.key, -1)),
		"list":  strings.Join(c.List(r.key), "|"),
	}[r.reader]
}

func core(parts ...string) map[string]string {
	return map[string]string{"core-site.xml": document(parts...)}
}

func typed(reader, value, want string) reading {
	return reading{core(property("k", value)), reader, "k", want}
}

func text(want string, parts ...string) reading { return reading{core(parts...), "text", "k", want} }

// readings are also put to Hadoop, in hadoop_test.go.
var readings = []reading{
	typed("text", "\n\t a b \n", "a b"),
	typed("bool", " TRUE\n", "true"), typed("bool", "yes", "false"), typed("bool", "1", "false"),
	typed("int", " 010 ", "10"), typed("int", "+7", "7"), typed("int", "0x1F", "31"), typed("int", "-0X10", "-16"), typed("int", "", "-1"),
	typed("float", " 2.5 ", "2.5"), typed("float", "2.5f", "2.5"), typed("float", "25e-1D", "2.5"),
	typed("list", " a , b,", "a|b"), typed("list", "\n a\n b,\n c d\n", "a|b|c d"),

	text("hdfs://nn/logs", property("fs.defaultFS", "hdfs://nn"), property("k", "${fs.default.name}/logs")),
	text("hdfs://nn/logs", property("fs.default.name", "hdfs://nn"), property("k", "${fs.defaultFS}/logs")),
	text("hdfs://b", property("fs.defaultFS", "hdfs://a"), property("fs.default.name", "hdfs://b"), property("k", "${fs.defaultFS}")),
	text("file:///", property("k", "${fs.default.name}")),
	{map[string]string{
		"yarn-site.xml": document(property(rmPrefix+"hostname", "rm"), property("k", "${yarn.resourcemanager.webapp.address}")),
	}, "text", "k", "rm:8088"},
	text("/big/nm-local-dir", property("hadoop.tmp.dir", "/big"), property("k", "${yarn.nodemanager.local-dirs}")),
	text("${unset}/${a}", property("a", "1"), property("k", "${unset}/${a}")),

	text("2", property("k", "1"), "<property><name>k</name><value>3</value><value>2</value></property>"),
	text("", property("k", "1"), property("k", " ")),
	text("", property("k", "1"), `<property name="k" value=""/>`),
	text("1", property("k", "1"), "<property><name>k</name><value/><final>true</final></property>", property("k", "2")),
	text("2", "<property><name>k</name><value>1</value><final>TRUE</final></property>", property("k", "2")),
	text("2", "<property><name>k</name><value>1</value><final> true </final></property>", property("k", "2")),
	text("1", "<group>", property("k", "1"), "</group>"),
	text("a&b", property("k", "a<!-- and -->&amp;b")),
	{map[string]string{
		"core-site.xml": document(`<xi:include href="more/one.xml"/>`),
		"more/one.xml":  document(`<xi:include href="more/two.xml"/>`),
		"more/two.xml":  document(property("k", "found from the top")),
	}, "text", "k", "found from the top"},
}

func TestReadings(t *testing.T) {
	for _, r := range readings {
		assert.Equal(t, r.want, r.byBobbin(t), r.files)
	}
}

// Hadoop throws an exception for these, or makes an address that it then cannot use.
func TestWhatHadoopCannotRead(t *testing.T) {
	for _, r := range []reading{
		typed("int", "0x", "-1"), typed("int", "1_0", "-1"), typed("float", "Infinity", "-1"), typed("float", "NaN", "-1"),
		text("rm:80", property("host", "\n rm\n"), property("k", "${host}:80")),
	} {
		assert.Equal(t, r.want, r.byBobbin(t), r.files)
	}
}

func TestAnAccessControlListKeepsItsSpaces(t *testing.T) {
	c := load(t, core(property("yarn.admin.acl", " admins"), property("yarn.other.acl", "me${yarn.admin.acl}")))
	assert.Equal(t, Conf{"yarn.admin.acl": " admins", "yarn.other.acl": "me admins"}, c.Portable())
}

func TestARenamedPropertyAnswersToBothNamesWithoutLoad(t *testing.T) {
	old := Conf{"fs.default.name": "hdfs://nn", "dfs.encryption.key.provider.uri": "kms://http@kms/kms"}
	assert.Equal(t, "hdfs://nn", old.DefaultFS())
	assert.Equal(t, Conf{"fs.defaultFS": "hdfs://nn", "hadoop.security.key.provider.path": "kms://http@kms/kms"}, old.Portable())
	assert.Equal(t, "hdfs://nn", old.Portable().Get("fs.default.name", ""))
}
