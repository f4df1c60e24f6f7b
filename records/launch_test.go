package records_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/records"
)

func TestSecretsHavePlainNamesAndALimit(t *testing.T) {
	validate := func(secrets map[string][]byte) error {
		return records.Launch{Command: []string{"true"}, Secrets: secrets}.Validate()
	}
	assert.NoError(t, validate(map[string][]byte{"a-b_C.1": make([]byte, records.MaxSecretBytes), "empty": nil}))
	for _, name := range []string{"", ".", "..", "a/b", "a b", "a\n", "é", strings.Repeat("x", 129)} {
		assert.ErrorIs(t, validate(map[string][]byte{name: nil}), records.ErrInvalid, name)
	}
	assert.ErrorContains(t, validate(map[string][]byte{"a": make([]byte, records.MaxSecretBytes), "b": {0}}), "over the limit")
	many := map[string][]byte{}
	for i := range records.MaxSecrets + 1 {
		many[strconv.Itoa(i)] = nil
	}
	assert.ErrorContains(t, validate(many), "over the limit")
}
