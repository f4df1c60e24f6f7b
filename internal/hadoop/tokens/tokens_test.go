package tokens

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sample is what testdata/Fixtures.java has Hadoop write.
var sample = Credentials{
	Tokens: []Token{{
		Alias: "hdfs", Identifier: bytes.Repeat([]byte("i"), 300), Password: []byte("made-up"),
		Kind: KindHDFS, Service: "ha-hdfs:main",
	}},
	Secrets: []Secret{{Alias: "key", Value: []byte("value")}},
}

var fixtures = []string{"testdata/writable.bin", "testdata/protobuf.bin"}

func TestReadsBothOfHadoopsFormats(t *testing.T) {
	for _, path := range fixtures {
		t.Setenv(FileVariable, path)
		got, err := FromEnvironment()
		require.NoError(t, err)
		assert.Equal(t, sample, got, path)
	}
}

func TestWritesWhatHadoopWrites(t *testing.T) {
	want, err := os.ReadFile(fixtures[0])
	require.NoError(t, err)
	assert.Equal(t, want, sample.Marshal())
}

func TestRefusesEveryTruncation(t *testing.T) {
	for _, path := range fixtures {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		for size := range len(data) {
			_, err := Parse(data[:size])
			assert.Error(t, err, "%s cut to %d bytes", path, size)
		}
	}
}

func TestRefusesANewerVersion(t *testing.T) {
	_, err := Parse([]byte("HDTS\x02"))
	assert.ErrorContains(t, err, "version 2")
}

func TestWithoutLeavesTheOriginalWhole(t *testing.T) {
	both := Credentials{Tokens: []Token{{Kind: KindMaster}, {Kind: KindHDFS}}}
	assert.Equal(t, []Token{{Kind: KindHDFS}}, both.Without(KindMaster).Tokens)
	_, found := both.Find(KindMaster)
	assert.True(t, found)
}

func TestAListOfFilesIsReadAsHadoopDoes(t *testing.T) {
	write := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "tokens")
		require.NoError(t, os.WriteFile(path, content, 0o600))
		return path
	}
	newer := Token{Alias: "hdfs", Kind: KindHDFS, Service: "ha-hdfs:other"}
	forRM := Token{Alias: "rm", Kind: KindRM}
	got, err := ReadFiles(fixtures[0] + ", absent ,," + write(Credentials{Tokens: []Token{newer, forRM}}.Marshal()) + "\n")
	require.NoError(t, err)
	assert.Equal(t, Credentials{Tokens: []Token{newer, forRM}, Secrets: sample.Secrets}, got)

	_, err = ReadFiles("absent,missing")
	assert.ErrorIs(t, err, os.ErrNotExist)
	_, err = ReadFiles(fixtures[0] + "," + write([]byte("text")))
	assert.ErrorContains(t, err, "not a Hadoop token file")
}

func TestBothFormsOfIdentifierSayWhoseAndUntilWhen(t *testing.T) {
	want := Delegation{Owner: "al", Issued: time.UnixMilli(100), End: time.UnixMilli(300)}
	for kind, identifier := range map[string]string{
		KindHDFS: "\x00\x02al\x02rm\x00\x64\x8e\x01\x2c",
		KindRM:   "\x0a\x02al\x12\x02rm\x1a\x00\x20\x64\x28\xac\x02",
	} {
		got, known := Token{Kind: kind, Identifier: []byte(identifier)}.Delegation()
		assert.True(t, known)
		assert.Equal(t, want, got)
		token := Token{Kind: kind, Identifier: []byte(identifier)}
		assert.Empty(t, token.Ended(want.End))
		assert.Equal(t, "the "+kind+" ended at 1970-01-01T00:00:00Z", FindEnded("bobbin: "+token.Ended(time.Now())+": refused"))
		for size := range len(identifier) {
			_, known := Token{Kind: kind, Identifier: []byte(identifier[:size])}.Delegation()
			assert.False(t, known, "%s cut to %d bytes", kind, size)
		}
		_, known = Token{Kind: KindMaster, Identifier: []byte(identifier)}.Delegation()
		assert.False(t, known)
	}
}

func TestANodesRefusalIsKnownInEachWording(t *testing.T) {
	for diagnostics, want := range map[string]bool{
		"Token has expired": true,
		"token (token for bob: HDFS_DELEGATION_TOKEN owner=bob) is expired, current time: 1": true,
		"Token for real user: , can't be found in cache":                                     true,
		"File does not exist: /user/bob/token":                                               false,
	} {
		assert.Equal(t, want, NodeWasRefused(diagnostics), diagnostics)
	}
}

func TestPrintingHidesSecrets(t *testing.T) {
	assert.Equal(t, `{[HDFS_DELEGATION_TOKEN for "ha-hdfs:main"] [secret "key"]}`, fmt.Sprint(sample))
}

func FuzzParse(f *testing.F) {
	for _, path := range fixtures {
		data, err := os.ReadFile(path)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := Parse(data)
		if err != nil {
			return
		}
		parsed.FirstToEnd() // It decodes identifiers, which must not panic.
		again, err := Parse(parsed.Marshal())
		require.NoError(t, err)
		require.Equal(t, parsed.Marshal(), again.Marshal())
	})
}
