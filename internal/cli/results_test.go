package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNoCellIsAFormula(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"=1+1", "+A1", "-1+2", "@SUM(A1)", " =1", "\tx", "\r=1", "--verbose", "-1\n=2"} {
		assert.Equal(t, "'"+text, asCell(text))
	}
	for _, text := range []string{"", "-1", "+2.5", "-0,5", "-1e-3", "a=b", "'quoted"} {
		assert.Equal(t, text, asCell(text))
	}
}
