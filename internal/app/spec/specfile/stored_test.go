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
	assert.Equal(t, everyKey(), decoded)

	encoded, err := everyKey().Encode()
	require.NoError(t, err)
	assert.JSONEq(t, string(fixture), string(encoded))
}

func TestDecodeRefusesOtherVersions(t *testing.T) {
	_, err := spec.Decode([]byte(`{"version": 2, "spec": []}`))
	assert.ErrorContains(t, err, "has version 2")
	_, err = spec.Decode([]byte(`{"name": "x"}`))
	assert.ErrorContains(t, err, "no version")
}
