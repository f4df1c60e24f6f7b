package plaintext

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEscapesGoAndTextStays(t *testing.T) {
	for written, want := range map[string]string{
		"\x1b[1;31merror\x1b[0m: no":                     "error: no",
		"\x1b[38:2::255:0:0mred\x1b(B\x1b[m":             "red",
		"\x1b[?25l\x1b[2K\x1b[1A50%\x1b7":                "50%",
		"\x1b]8;;http://a/\x1b\\link\x1b]8;;\x1b\\ done": "link done",
		"\x1b]0;title\atext":                             "text",
		"\x1b]0;unended\nnext\a":                         "0;unended\nnext\a",
		"a[31m é \xff":                                   "a[31m é \xff",
	} {
		assert.Equal(t, want, WithoutEscapes(written), "%q", written)
	}
}
