package layout

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestFormats(t *testing.T) {
	assert.Equal(t, []string{"0", "999", "1,000", "-100", "-1,234,567"}, []string{Count(0), Count(999), Count(1000), Count(-100), Count(-1234567)})
	assert.Equal(t, []string{"0.0s", "59s", "1m 05s", "2h 00m", "1d 01h"},
		[]string{Duration(-time.Second), Duration(59 * time.Second), Duration(65 * time.Second), Duration(2 * time.Hour), Duration(25 * time.Hour)})
	assert.Equal(t, []string{"128 MiB", "1.5 GiB", "2 TiB"}, []string{memory(128), memory(1536), memory(2 << 20)})
	assert.Equal(t, strings.Repeat("é", 2000)+"…", clip(strings.Repeat("é", 2001)))
}
