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
