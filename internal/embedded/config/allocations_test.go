package config

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/internal/yamlfile"
	"github.com/bobbin/bobbin/records"
)

func parse(text string) (File, error) { return Parse(strings.NewReader(text), "f.xml") }

func allocations(content string) string { return "<allocations>" + content + "</allocations>" }

func inQueue(content string) string { return allocations(`<queue name="a">` + content + "</queue>") }

func TestAnAllocationFileMeansTheSameAsYAMLHoweverItWasSaved(t *testing.T) {
	want, err := Load("testdata/site.yaml")
	require.NoError(t, err)
	assert.Equal(t, scheduler.PoolConfig{
		Weight: 3, Min: records.Resource{MemoryMiB: 4096, VCores: 2}, MaxPercent: map[string]float64{"memory": 75, "vcores": 50, "*": 0},
		MemoryOnly: true, MaxApplications: new(10), Preemption: scheduler.PoolPreemption{BelowMin: new(5 * time.Second)},
	}, want.Policy.Pools["eng"])

	data, err := os.ReadFile("testdata/fair-scheduler.xml")
	require.NoError(t, err)
	clean := string(data)
	replaced := func(old, with string) string {
		require.Contains(t, clean, old)
		return strings.ReplaceAll(clean, old, with)
	}
	encoded := func(label string, as encoding.Encoding) string {
		text, err := as.NewEncoder().String(replaced(`"1.0"?>`, `"1.0" encoding="`+label+`"?>`))
		require.NoError(t, err)
		return text
	}
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "CRLF": replaced("\n", "\r\n"), "one line": replaced("\n", ""),
		"UTF-16LE":       encoded("UTF-16", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16BE":       encoded("utf-16", unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"Latin-1":        encoded("ISO-8859-1", charmap.ISO8859_1),
		"no declaration": replaced(`<?xml version="1.0"?>`, "\n\n"),
		"stylesheet":     replaced("<allocations>", `<?xml-stylesheet href="a.xsl"?><!DOCTYPE allocations><allocations>`),
		"namespaces":     replaced("<allocations>", `<allocations xmlns="urn:a" xmlns:xsi="urn:b" xsi:schemaLocation="c">`),
		"reference":      replaced("é", "&#233;"),
		"comment inside": replaced(">3.0<", "><!-- was 2 -->\n  3.0\n<"),
		"CDATA":          replaced(">3.0<", "><![CDATA[3.0]]><"),
		"no-break space": replaced("4096 mb", "4096\u00a0mb"),
	} {
		got, err := parse(text)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestEachSpellingOfResources(t *testing.T) {
	type percents = map[string]float64
	plain := scheduler.PoolConfig{Max: records.Resource{MemoryMiB: 1024, VCores: 2}, MaxPercent: percents{"*": 0}}
	for text, want := range map[string]scheduler.PoolConfig{
		"1024 mb, 2 vcores": plain, "1024mb,2vcores": plain, "2 VCores , 1024 MB": plain, "1024 mb 2 vcores": plain,
		"\n 1024.9 mb,\n 2.5 vcores\n": plain,
		"0 mb, 0 vcores":               {MaxPercent: percents{"memory": 0, "vcores": 0, "*": 0}},
		"50%":                          {MaxPercent: percents{"memory": 50, "vcores": 50, "*": 50}},
		"12.5 %":                       {MaxPercent: ofEveryResource(12.5)},
		"25% CPU,50.0 % memory":        {MaxPercent: percents{"memory": 50, "vcores": 25, "*": 0}},
		"vcores = 2 , memory-mb=1024,": {Max: plain.Max},
		"vcores=2":                     {Max: records.Resource{VCores: 2}},
		"yarn.io/gpu=1, licence=0":     {Max: records.Resource{Named: map[string]int64{"yarn.io/gpu": 1}}, MaxPercent: percents{"licence": 0}},
		"vcores=25%, yarn.io/gpu=50 %": {MaxPercent: percents{"memory": 100, "vcores": 25, "yarn.io/gpu": 50, "*": 100}},

		"memory-mb=9223372036854775807": {Max: records.Resource{MemoryMiB: largestAmount}},
	} {
		file, err := parse(inQueue("<maxResources>" + text + "</maxResources>"))
		require.NoError(t, err, text)
		assert.Empty(t, file.Warnings, text)
		got := file.Policy.Pools["a"]
		assert.Equal(t, want, scheduler.PoolConfig{Max: got.Max, MaxPercent: got.MaxPercent}, text)
	}
}

func TestHadoopsDefaults(t *testing.T) {
	file, err := parse(allocations(`<pool name="a"/>`))
	require.NoError(t, err)
	leaf := scheduler.PoolConfig{MemoryOnly: true, MasterShare: new(0.5)}
	assert.Equal(t, File{Policy: scheduler.Config{
		Pools:      map[string]scheduler.PoolConfig{"root": {MemoryOnly: true}, "a": leaf, "*": leaf},
		Preemption: scheduler.Preemption{Threshold: new(0.5)},
	}}, file)

	const older, newer = "<fairSharePreemptionTimeout>1</fairSharePreemptionTimeout>", "<defaultFairSharePreemptionTimeout>2</defaultFairSharePreemptionTimeout>"
	for content, seconds := range map[string]time.Duration{older: 1, older + newer: 2, newer + older: 2} {
		file, err := parse(allocations(content))
		require.NoError(t, err)
		assert.Equal(t, seconds*time.Second, *file.Policy.Preemption.BelowShare, content)
	}
}

func TestThePlacementPolicyDecidesWhichQueuesAreCreated(t *testing.T) {
	const queues = `<queue name="users"><queue name="ann"/></queue>`
	for rules, want := range map[string][]bool{
		`<rule name="specified"/><rule name="default"/>`:                        {true, true},
		`<rule name="specified" create="false"/><rule name="reject"/>`:          {false, false},
		`<rule name="specified" create="false"/><rule name="nestedUserQueue"/>`: {false, true},
	} {
		file, err := parse(allocations(queues + "<queuePlacementPolicy>" + rules + "</queuePlacementPolicy>"))
		require.NoError(t, err)
		s := scheduler.New(file.Policy)
		assert.Equal(t, want, []bool{s.CheckPool("other") == nil, s.CheckPool("users.bob") == nil}, rules)
		assert.NoError(t, s.CheckPool(""), rules)
	}
}

func TestWhatIsNotHonouredIsNamed(t *testing.T) {
	file, err := parse(`<allocations xmlns:xi="http://www.w3.org/2001/XInclude">
<queue name="eng" weight="2">
  <aclSubmitApps> </aclSubmitApps>
  <queue name="web">
    <wieght>2</wieght>
    <minResources>10%</minResources>
    <maxResources>1024 mb, 1 vcores, 2 disks</maxResources>
    <schedulingPolicy>com.example.Lottery</schedulingPolicy>
  </queue>
</queue>
<user name="ann"><maxRunningApps>1</maxRunningApps></user>
<xi:include href="more.xml"/>
<queuePlacementPolicy><rule name="specified" create="false"/>
  <rule name="primaryGroup"/>
  <rule name="default"/>
</queuePlacementPolicy>
</allocations>`)
	require.NoError(t, err)
	assert.Equal(t, `f.xml:2: queue root.eng: <queue name="eng"> has the attribute "weight", which has no effect
f.xml:3: queue root.eng: <aclSubmitApps> is not honoured: the embedded cluster does not tell users apart
f.xml:5: queue root.eng.web: <wieght> is not honoured: Apache Hadoop's Fair scheduler has no such element here; did you mean <weight>?
f.xml:6: queue root.eng.web: <minResources> is not honoured: it is in percent, which Hadoop also ignores in all but a queue's maximum
f.xml:7: queue root.eng.web: <maxResources> has "2 disks", which is not honoured: this spelling has only memory and vcores
f.xml:8: queue root.eng.web: <schedulingPolicy> is not honoured: "com.example.Lottery" is none of fair, drf and fifo, so the default policy applies
f.xml:11: <user name="ann"> is not honoured: the embedded cluster does not tell users apart
f.xml:12: <include href="more.xml"> is not honoured: Hadoop does not follow an XInclude in this file either, so put its content here
f.xml:14: <rule name="primaryGroup"> of <queuePlacementPolicy> is not honoured: an application goes to the queue that it names, or else to default
f.xml:15: <rule name="default"> of <queuePlacementPolicy> is honoured only for an application that names no queue; one that names an unknown queue is refused`,
		yamlfile.Problems(file.Warnings).Error())
}

func TestWhatTakesEffectOtherwiseThanItReadsIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		inQueue("<weight>1</weight>\n<weight>2</weight>"): "f.xml:1: queue root.a: <weight> has no effect, since line 2 sets it again",
		inQueue("<weight>1e9</weight>"):                   "is taken as 1000000",
		inQueue("3"):                                      `holds the text "3"`,
		inQueue("<minResources>vcores=2</minResources><maxResources>vcores=1</maxResources>"):        "maximum raised to its minimum",
		inQueue("<schedulingPolicy>drf</schedulingPolicy>"):                                          "Hadoop would not create the queue",
		inQueue(`<schedulingPolicy>fifo</schedulingPolicy><queue name="b"/>`):                        "fifo is only for a queue without children",
		inQueue(`<maxAMShare>0.1</maxAMShare><queue name="b"/>`):                                     "<maxAMShare> has no effect",
		inQueue("<maxChildResources>5%</maxChildResources>"):                                         "the queue is not a parent",
		inQueue("<minSharePreemptionTimeout>-1</minSharePreemptionTimeout>"):                         "it starts at once",
		inQueue("<allowPreemptionFrom>yes</allowPreemptionFrom>"):                                    "taken as false",
		inQueue("<reservation/>"):                                                                    "no reservation system",
		allocations(`<queue name="root.a.b"/>`):                                                      "queue root.a.b: <queue name=\"root.a.b\"> has a dot in its name",
		allocations(`<queue name="root"/><queue name="a"/>`):                                         "has other queues beside it",
		allocations("<defaultQueueSchedulingMode>fifo</defaultQueueSchedulingMode>"):                 "applied only to queues without children",
		allocations(`<queuePlacementPolicy><rule name="default" queue="a"/></queuePlacementPolicy>`): "is not honoured",
	} {
		file, err := parse(text)
		require.NoError(t, err, text)
		require.Len(t, file.Warnings, 1, text)
		assert.Contains(t, file.Warnings[0].String(), want)
	}
}

func TestBadAllocationFiles(t *testing.T) {
	maximum := func(text string) string { return inQueue("<maxResources>" + text + "</maxResources>") }
	withoutMark, err := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(inQueue(""))
	require.NoError(t, err)
	var many strings.Builder
	for i := range maxPools + 5 {
		fmt.Fprintf(&many, `<queue name="q%d"/>`, i)
	}
	for _, bad := range []struct{ text, want string }{
		{inQueue("\n<weight>1,5</weight>"), `f.xml:2: queue root.a: <weight> is "1,5": write a number`},
		{inQueue("<weight/>"), "<weight> needs a single value"},
		{inQueue("<weight>NaN</weight>"), "write a number"},
		{inQueue("<maxRunningApps>1.5</maxRunningApps>"), "write a whole number"},
		{inQueue("<fairSharePreemptionTimeout>30s</fairSharePreemptionTimeout>"), "seconds, with no unit"},
		{maximum("10 gb, 2 vcores"), "memory must be in mb"},
		{maximum("1024 mb"), "needs both memory and vcores"},
		{maximum("1,024 mb, 2 vcores"), `write "1024 mb, 2 vcores"`},
		{maximum("-1 mb, 2 vcores"), `write "1024 mb, 2 vcores"`},
		{maximum("50% memory, 2 vcores"), `write "1024 mb, 2 vcores"`},
		{maximum("1 mb, 2 mb, 2 vcores"), "one resource twice"},
		{maximum("memory-mb=4Gi"), "memory-mb needs a whole number"},
		{maximum("memory-mb=50%, vcores=2"), "all must be if one is"},
		{maximum("memory=1024"), `write "memory-mb" for "memory"`},
		{allocations("<queue/>"), "<queue> needs a name"},
		{allocations(`<queue name="*"/>`), "neither empty nor"},
		{allocations(`<queue name="root"><queue name="root"/></queue>`), "cannot be told from the root"},
		{allocations(strings.Repeat("<a/>", 200_000)), "past the limit of 10000 parts"},
		{allocations(many.String()), "past the limit of 1000 queues"},
		{allocations(strings.Repeat(`<queue name="a">`, 33) + strings.Repeat("</queue>", 33)), "more than 32 queues"},
		{strings.Repeat("<a>", 100_000), "nested more than 40 deep"},
		{allocations(strings.Repeat(" ", 1<<20)), "over the limit of 1 MiB"},
		{"<allocations>\n<queue name=\"a\">\n</allocations>", "f.xml:3: bad XML: element <queue> closed by </allocations>"},
		{"<allocations>\n<queue name=\"a\">\n", "the <queue> of line 2 is not closed"},
		{allocations("") + "\n" + allocations(""), "f.xml:2: <allocations> is a second top element"},
		{allocations("") + "EOF", `the text "EOF" is outside`},
		{"<!-- nothing -->", "no elements"},
		{`<!DOCTYPE a [<!ENTITY w "2">]>` + inQueue("<weight>&w;</weight>"), "&w;; entities that a DOCTYPE declares are not expanded"},
		{allocations(`<queue name="R&D"/>`), `write "&" as "&amp;"`},
		{allocations("<queue name=\"caf\xe9\"/>"), "save the file as UTF-8"},
		{allocations("<queue name=“a”/>"), "curly quotes"},
		{`<?xml version="1.0" encoding="x-none"?>` + allocations(""), "x-none"},
		{withoutMark, "UTF-16 without a byte order mark"},
		{"# Licensed to you\n" + allocations(""), "f.xml:2: XML starts here, but other text comes before it"},
		{"<project/>", "the top element is <project>"},
	} {
		_, err := parse(bad.text)
		assert.ErrorContains(t, err, bad.want, "%.200s", bad.text)
	}
}

func TestHadoopsOtherFilesAreToldApart(t *testing.T) {
	configuration := func(pairs ...string) string {
		text := `<?xml version="1.0"?><!-- A licence. --><configuration>`
		for i := 0; i < len(pairs); i += 2 {
			text += fmt.Sprintf("<property><name> %s </name><value>%s</value></property>", pairs[i], pairs[i+1])
		}
		return text + "</configuration>"
	}
	const class = "yarn.resourcemanager.scheduler.class"
	for text, want := range map[string]string{
		configuration("yarn.scheduler.capacity.root.queues", "default"):           "configuration of Hadoop's Capacity scheduler",
		configuration("yarn.scheduler.capacity.maximum-applications", "10"):       "configuration of Hadoop's Capacity scheduler",
		"yarn.scheduler.capacity.root.queues=default\n":                           "configuration of Hadoop's Capacity scheduler",
		configuration("yarn.scheduler.fair.allocation.file", "/etc/fair.xml"):     `the one that it names is "/etc/fair.xml"`,
		configuration(class, "org.apache.CapacityScheduler", "fs.defaultFS", "x"): "its site runs the Capacity scheduler",
		configuration("fs.defaultFS", "hdfs://a"):                                 "a Hadoop configuration file, such as yarn-site.xml",
		configuration(): "a Hadoop configuration file",
	} {
		_, err := parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

// Whatever is accepted must be something that the scheduler can run.
func FuzzParse(f *testing.F) {
	for _, name := range []string{"fair-scheduler.xml", "site.yaml"} {
		data, err := os.ReadFile("testdata/" + name)
		require.NoError(f, err)
		f.Add(string(data))
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parse(text)
		if err != nil {
			return
		}
		s, size := scheduler.New(file.Policy), records.Resource{MemoryMiB: 1024, VCores: 1}
		require.NoError(t, s.AddNode(scheduler.Node{ID: "node1:8041", Capacity: size.Times(8)}))
		for i, pool := range s.Pools() {
			id := records.ApplicationID{Sequence: int32(i)}
			require.NoError(t, s.AddApp(id, pool.Name))
			s.Ask(id, []records.Ask{{Location: records.AnyLocation, Count: 8, Resource: size}})
		}
		s.Schedule(time.Unix(1, 0), scheduler.Unlimited)
		require.NoError(t, s.Check())
	})
}
