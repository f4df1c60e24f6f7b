package specfile_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
)

func TestSkeinsProtocolIsSuggestedWhereAScriptUsesSkein(t *testing.T) {
	for script, suggested := range map[string]bool{
		"skein kv ls current": true, "x=$(./env/bin/skein container ls current)": true, "a\nskein application shutdown current": true,
		`python -c "import skein"`: true, "python - <<E\nfrom skein import kv\nE": true, "python -m skein.recipes.ipython_kernel": true,
		"echo a skein of wool": false, "cat skein.yaml": false, "import skeins": false, "myskein kv": false,
	} {
		s := &spec.Spec{Services: map[string]*spec.Service{"web": {Script: script}}}
		assert.Equal(t, suggested, strings.HasPrefix(specfile.SkeinSuggestion(s), "services.web calls skein"), script)
		s.Skein = true
		assert.Empty(t, specfile.SkeinSuggestion(s))
	}
}

func TestSecurityIsReadAsSkeinWritesIt(t *testing.T) {
	parse := func(security string) (*spec.Spec, error) {
		s, _, err := specfile.Parse(strings.NewReader("{skein: true, master: {script: x, security: "+security+"}}"), specfile.Options{Dir: "/specs"})
		return s, err
	}
	s, err := parse("{cert_file: {source: 'file:///keys/c', type: FILE, size: 0}, key_file: k}")
	require.NoError(t, err)
	assert.Equal(t, spec.Security{CertFile: "/keys/c", KeyFile: "/specs/k"}, s.Master.Security)
	_, err = parse("{cert_file: c, cert_bytes: c}")
	assert.ErrorContains(t, err, "exactly one of cert_file and cert_bytes")
	assert.ErrorContains(t, err, "exactly one of key_file and key_bytes")
}
