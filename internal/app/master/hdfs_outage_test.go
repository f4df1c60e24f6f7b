package master

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/records"
)

func TestAFetchThatFailsWhileHDFSIsAwayIsExcusedFor15Minutes(t *testing.T) {
	const noBlock = "Caused by: org.apache.hadoop.hdfs.BlockMissingException: Could not obtain block"
	var outage hdfsOutage
	began := time.Now()
	assert.False(t, outage.caused(callbacks.Exit{Status: records.ExitUnknown, Diagnostics: "java.io.FileNotFoundException"}, began))
	assert.False(t, outage.caused(callbacks.Exit{Status: 1, Diagnostics: noBlock}, began), "the command itself ran")

	notFetched := callbacks.Exit{Status: records.ExitUnknown, Diagnostics: noBlock}
	for minutes := range 30 {
		assert.Equal(t, minutes < 15, outage.caused(notFetched, began.Add(time.Duration(minutes)*time.Minute)), minutes)
	}
	assert.True(t, outage.caused(notFetched, began.Add(24*time.Hour)), "a later outage has a time of its own")
}
