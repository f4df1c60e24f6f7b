package wire

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/records"
)

func TestCredential(t *testing.T) {
	token := records.Token{Identifier: []byte{0xff, 0xfe}, Password: []byte("pw")}
	assert.Equal(t, "//4=.cHc=", Credential(token))
	parsed, ok := ParseCredential("//4=.cHc=")
	assert.True(t, ok)
	assert.Equal(t, token, parsed)
	for _, bad := range []string{"", "cHc=", "!.cHc=", "cHc=.!", "cHc=.cHc=.cHc="} {
		_, ok := ParseCredential(bad)
		assert.False(t, ok, bad)
	}
}
