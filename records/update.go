package records

// UpdateType is a way in which the resource manager can change a container that it has granted.
type UpdateType string

// YARN's types of update.
const (
	Increase UpdateType = "INCREASE_RESOURCE"
	Decrease UpdateType = "DECREASE_RESOURCE"
	Promote  UpdateType = "PROMOTE_EXECUTION_TYPE"
	Demote   UpdateType = "DEMOTE_EXECUTION_TYPE"
)

// ContainerUpdate asks the resource manager to change a container. A decrease or a demotion is
// answered in the same heartbeat, and an increase or a promotion when the node has room. Asking for
// the type that a container has gets no answer.
//
// Send no update for a container whose increase is unanswered. It cancels that increase, and if YARN is
// granting it at that moment, the Capacity scheduler stops until the resource manager is restarted.
type ContainerUpdate struct {
	ID ContainerID `json:"id"`
	// Version must be the container's latest.
	Version int32      `json:"version"`
	Type    UpdateType `json:"type"`
	// Resource is the new size, for an increase or a decrease.
	Resource Resource `json:"resource,omitzero"`
}

// UpdatedContainer is a container after an update, with its next version and a token for its node.
// An increase whose token is not used expires, and a decrease then comes unasked.
type UpdatedContainer struct {
	Type      UpdateType `json:"type"`
	Container Container  `json:"container"`
}

// UpdateRefusal is why the resource manager will not update a container.
type UpdateRefusal string

// All but the last are YARN's.
const (
	UpdateUnknownContainer UpdateRefusal = "INVALID_CONTAINER_ID"
	UpdateWrongVersion     UpdateRefusal = "INCORRECT_CONTAINER_VERSION_ERROR"
	UpdateOutstanding      UpdateRefusal = "UPDATE_OUTSTANDING_ERROR"
	UpdateOutOfRange       UpdateRefusal = "RESOURCE_OUTSIDE_ALLOWED_RANGE"
	UpdateUnsupported      UpdateRefusal = "UNSUPPORTED"
)

// RefusedUpdate answers a ContainerUpdate that had no effect.
type RefusedUpdate struct {
	ID     ContainerID   `json:"id"`
	Reason UpdateRefusal `json:"reason"`
	// Version is the container's latest, if the reason is UpdateWrongVersion.
	Version int32 `json:"version,omitempty"`
	// Message says more, where the cluster does.
	Message string `json:"message,omitempty"`
}
