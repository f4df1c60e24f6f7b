package staging

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/rmclient"
)

// linuxBuildName is the file that archives and wheels for other systems hold beside bobbin.
const linuxBuildName = "bobbin-linux"

// LinuxBuild returns the build of bobbin that was installed beside the running one, if the cluster's
// nodes could not run the running one. Otherwise it returns "".
func LinuxBuild(cluster rmclient.Options) string {
	self, err := os.Executable()
	if err != nil || !site.Config(cluster).Capabilities().RemoteNodes {
		return ""
	}
	return linuxBuildBeside(self)
}

func linuxBuildBeside(program string) string {
	// Installers such as pipx put only a link on the PATH.
	program, err := filepath.EvalSymlinks(program)
	if err != nil || !errors.Is(CheckForLinux(program), ErrNotLinux) {
		return ""
	}
	build := filepath.Join(filepath.Dir(program), linuxBuildName)
	if _, err := os.Stat(build); err != nil {
		return ""
	}
	return build
}
