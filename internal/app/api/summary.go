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

// DescribeCause reads like "Cause: command, exit status 3. A command failed, timed out or failed its
// checks." It is empty for a success, and quotes nothing that a user or a container wrote.
func (o Outcome) DescribeCause() string {
	meaning, known := map[Cause]string{
		CauseCommand:      "A command failed, timed out or failed its checks",
		CauseMemory:       "A container passed its memory limit",
		CauseDeadline:     "The application reached its deadline",
		CauseKilled:       "Someone ended the application, or stopped part of it",
		CauseNeverGranted: "The cluster refused containers, or did not grant them in time",
		CauseCluster:      "Containers or masters were lost more often than is allowed",
	}[o.Cause]
	switch {
	case !known:
		return ""
	case o.ExitStatus != nil:
		return fmt.Sprintf("Cause: %s, exit status %d. %s.", o.Cause, *o.ExitStatus, meaning)
	}
	return fmt.Sprintf("Cause: %s. %s.", o.Cause, meaning)
}
