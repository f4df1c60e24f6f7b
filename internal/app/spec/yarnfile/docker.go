package yarnfile

import (
	"path"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
)

// This file turns a DOCKER artifact into the variables by which a YARN node chooses a container's runtime.

const dockerPrefix = spec.RuntimePrefix + "DOCKER_"

func (d *draft) runtime() {
	network := d.setting(d.component, "docker.network")
	if a := d.artifact; a != nil && a.kind == "DOCKER" {
		set := func(name string, f field) {
			if f.text != "" {
				d.env[name] = f
			}
		}
		set(spec.RuntimePrefix+"TYPE", field{"docker", a.at})
		set(dockerPrefix+"IMAGE", field{a.id, a.at.Child("id")})
		set(dockerPrefix+"CONTAINER_NETWORK", network)
		if config := d.service.dockerConfig; config.text != "" {
			set(dockerPrefix+"CLIENT_CONFIG", field{d.locate(config), config.at})
		}
		if d.privileged {
			set(dockerPrefix+"RUN_PRIVILEGED_CONTAINER", field{"true", d.at.Child("run_privileged_container")})
		}
	}
	if !d.inDocker() {
		return
	}
	// Bobbin starts every command through the node's launch script, which these two modes leave out.
	for _, mode := range []string{"RUN_OVERRIDE_DISABLE", "SERVICE_MODE"} {
		if f := d.env[dockerPrefix+mode]; isTrue(f) {
			d.fail(f.at, "an image's entry point cannot be used; remove this, and write the entry point and its arguments as launch_command")
			d.MarkUnreadable(d.at.Child("launch_command"))
		}
	}
	mounts := d.env[dockerPrefix+"MOUNTS"]
	for mount := range strings.SplitSeq(mounts.text, ",") {
		if mount != "" && !path.IsAbs(mount) && !strings.HasPrefix(mount, "$") {
			d.fail(mounts.at, "only a node's own paths can be mounted, and %.70q is a shipped file; use it from the working folder", mount)
		}
	}
}

func (d *draft) inDocker() bool { return d.env[spec.RuntimePrefix+"TYPE"].text == "docker" }

// hasOwnNetwork reports whether the instances listen somewhere other than on their nodes' addresses.
func (d *draft) hasOwnNetwork() bool {
	network := d.env[dockerPrefix+"CONTAINER_NETWORK"].text
	return d.inDocker() && network != "" && network != "host"
}

// hostVariable names the variable that holds the host on which an instance listens.
func (d *draft) hostVariable() string {
	if d.hasOwnNetwork() {
		return "HOSTNAME"
	}
	return "NM_HOST"
}

// insideImage stops a script on a node that has passed over the runtime's variables, as those without
// the Linux container executor do. The paths that it is about to change would be the node's own.
const insideImage = `[[ -e /.dockerenv || -e /run/.containerenv ]] || { echo "this node has not started the container in its image" >&2; exit 1; }`

// mount makes a file of the working folder appear at an absolute path. A node mounts only the files
// that it has fetched, and by names that a spec does not know, so the script makes a link instead.
func (d *draft) mount(name string, destination field) {
	if !d.inDocker() {
		d.fail(destination.at, "only a DOCKER component can have an absolute path here; give a bare name")
		return
	}
	d.warn(destination.at, "this is linked, not mounted, so the container's user must be able to write in %s", path.Dir(destination.text))
	if len(d.script.mounts) == 0 {
		d.script.mounts = []string{insideImage}
	}
	folder, target := d.expand(field{path.Dir(destination.text), destination.at}, inFile()), d.expand(destination, inFile())
	d.script.mounts = append(d.script.mounts,
		"command -p mkdir -p "+word(folder)+` && command -p ln -sfT "$PWD"/`+quote(name)+" "+word(target)+" || exit")
}
