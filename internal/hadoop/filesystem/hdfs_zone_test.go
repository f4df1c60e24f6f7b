package filesystem

import (
	"errors"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/hadoop/hdfs"
	"github.com/bobbin/bobbin/records"
)

func TestOnlyAnUnusableZoneGetsAdviceToMove(t *testing.T) {
	locked := withZoneAdvice(errors.Join(hdfs.ErrEncrypted, fs.ErrPermission))
	assert.ErrorIs(t, locked, fs.ErrPermission)
	assert.ErrorContains(t, locked, "choose another folder")
	for _, err := range []error{errors.Join(hdfs.ErrEncrypted, records.ErrDenied), fs.ErrPermission} {
		assert.Equal(t, err, withZoneAdvice(err))
	}
}
