package yarn

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func TestWhatAClusterWouldIgnoreIsRefusedBeforeItIsSent(t *testing.T) {
	tagged := records.Ask{AllocationTags: []string{"a"}}
	onDisk := records.Ask{Constraints: []records.Constraint{records.AnyOf(records.AttributeIs("disk", "ssd"))}}
	for words, test := range map[string]struct {
		lacks features
		ask   records.Ask
	}{
		"Hadoop 3.1 or later": {features{lacksConstraints: true, lacksAttributes: true}, tagged},
		"Hadoop 3.2 or later": {features{lacksAttributes: true}, onDisk},
		"Fair scheduler":      {features{isFair: true}, tagged},
	} {
		s := &support{features: &test.lacks}
		_, _, err := s.screen(records.AllocateRequest{Asks: []records.Ask{test.ask}})
		assert.ErrorIs(t, err, errors.ErrUnsupported)
		assert.ErrorContains(t, err, words)
	}
	_, _, err := (&support{features: &features{}}).screen(records.AllocateRequest{Asks: []records.Ask{tagged, {}}})
	assert.ErrorIs(t, err, records.ErrInvalid)
}

func TestScreeningLeavesTheHeartbeatFitToSendAgain(t *testing.T) {
	updates := []records.ContainerUpdate{{Type: records.Increase}, {Type: records.Promote}, {Type: records.Demote}}
	s := &support{features: &features{isFair: true}, lacksOpportunistic: true}
	sent, refused, err := s.screen(records.AllocateRequest{Updates: updates})
	require.NoError(t, err)
	assert.Equal(t, []records.ContainerUpdate{{Type: records.Promote}}, sent.Updates)
	assert.Equal(t, []records.RefusedUpdate{
		{Reason: records.UpdateUnsupported, Message: noResizeWithFair}, {Reason: records.UpdateUnsupported, Message: noOpportunistic},
	}, refused)
	assert.Equal(t, records.Increase, updates[0].Type)
}
