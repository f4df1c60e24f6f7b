package api

import "fmt"

// Summary reads like "Rollout 2 (update, revision 1 to 2) rolled out". It leaves out the reason,
// which may quote a container's output.
func (r Rollout) Summary() string {
	states := map[RolloutState]string{
		Rolling: "is rolling out", RollingBack: "is rolling back", RolledOut: "rolled out", RolledBack: "rolled back", RolloutHalted: "halted",
	}
	return fmt.Sprintf("Rollout %d (%s, revision %d to %d) %s", r.Number, r.Kind, r.From, r.To, states[r.State])
}

// DescribeCause reads like "Cause: memory, exit status -104. A container passed its memory limit." It is
// empty for a success, and quotes nothing that a user or a container wrote.
func (o Outcome) DescribeCause() string {
	meaning, known := map[Cause]string{
		CauseCommand:      "The fault is the application's own, such as a command that failed",
		CauseMemory:       "A container passed its memory limit",
		CauseDeadline:     "The application reached its deadline",
		CauseKilled:       "Someone ended the application, or stopped part of it",
		CauseNeverGranted: "The cluster refused containers, or did not grant them in time",
		CauseCluster:      "The fault is the cluster's, such as containers or masters that it lost",
	}[o.Cause]
	switch {
	case !known:
		return ""
	case o.ExitStatus != nil:
		return fmt.Sprintf("Cause: %s, exit status %d. %s.", o.Cause, *o.ExitStatus, meaning)
	}
	return fmt.Sprintf("Cause: %s. %s.", o.Cause, meaning)
}
