package tokens

import (
	"bytes"
	"fmt"
	"os"
	"testing"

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
		again, err := Parse(parsed.Marshal())
		require.NoError(t, err)
		require.Equal(t, parsed.Marshal(), again.Marshal())
	})
}
