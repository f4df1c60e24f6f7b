package skein

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
)

func TestWhatASecondAttemptInherits(t *testing.T) {
	failed := &api.Outcome{Status: api.Failed}
	for name, c := range map[string]struct {
		script   string
		attempts int
		outcome  *api.Outcome
		moved    bool
		want     Inheritance
	}{
		"the same address":                {attempts: 2, want: Everything},
		"another address":                 {attempts: 2, moved: true, want: OnlyTheStore},
		"a script that runs again":        {script: "x", attempts: 2, want: OnlyTheStore},
		"a script that may not run again": {script: "x", attempts: 1, moved: true, want: Everything},
		"a failure":                       {attempts: 2, outcome: failed, want: Nothing},
		"a failure with no attempt left":  {attempts: 1, outcome: failed, moved: true, want: Everything},
		"a success":                       {script: "x", attempts: 2, outcome: &api.Outcome{Status: api.Succeeded}, moved: true, want: Everything},
	} {
		s := &spec.Spec{Skein: true, MaxAttempts: c.attempts, Master: spec.Master{Script: c.script}}
		assert.Equal(t, Everything, InheritanceOf(s, 2, c.outcome, c.moved), name)
		s.SkeinRules = true
		assert.Equal(t, c.want, InheritanceOf(s, 2, c.outcome, c.moved), name)
	}
}
