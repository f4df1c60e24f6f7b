package nm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/records"
)

// CheckLaunch reports why these nodes could not run a launch. They have no images, and a command that
// was meant for one must not run on this machine instead.
func CheckLaunch(launch records.Launch) error {
	const prefix = "YARN_CONTAINER_RUNTIME_"
	for _, name := range slices.Sorted(maps.Keys(launch.Env)) {
		if strings.HasPrefix(name, prefix) && (name != prefix+"TYPE" || launch.Env[name] != "default") {
			return fmt.Errorf("%w: the embedded cluster cannot run a Docker or runC image, which %s asks for", records.ErrInvalid, name)
		}
	}
	return launch.Validate()
}
