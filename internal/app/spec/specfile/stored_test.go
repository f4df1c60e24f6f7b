package specfile

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/spec"
)

func TestStoredVersion1(t *testing.T) {
	fixture, err := os.ReadFile("../testdata/stored-v1.json")
	require.NoError(t, err)
	decoded, err := spec.Decode(fixture)
	require.NoError(t, err)
	assert.Equal(t, everyKeyOfVersion1(), decoded)
}

func TestAStoredSpecKeepsEveryKey(t *testing.T) {
	encoded, err := everyKey().Encode()
	require.NoError(t, err)
	decoded, err := spec.Decode(encoded)
	require.NoError(t, err)
	assert.Equal(t, everyKey(), decoded)
}

func TestVersion1HasNoReferencesInEnv(t *testing.T) {
	const body = `"spec": {"master": {"env": {"A": "$PWD $$PWD"}}, "services": {"a": {"env": {"A": "$PWD $$PWD"}}}}`
	for version, want := range map[string]string{"1": "$PWD $$PWD", "2": "/work $PWD"} {
		s, err := spec.Decode([]byte(`{"version": ` + version + `, ` + body + `}`))
		require.NoError(t, err)
		for _, env := range []spec.Env{s.Master.Env, s.Services["a"].Env} {
			assert.Equal(t, want, spec.ParseValue(env["A"]).Expand(map[string]string{"PWD": "/work"}))
		}
	}
}

func TestDecodeRefusesOtherVersions(t *testing.T) {
	_, err := spec.Decode([]byte(`{"version": 6, "spec": []}`))
	assert.ErrorContains(t, err, "has version 6")
	_, err = spec.Decode([]byte(`{"name": "x"}`))
	assert.ErrorContains(t, err, "no version")
}
