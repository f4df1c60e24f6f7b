package yarnfile

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// This file fills in ${NAME}. What is known now becomes text, and the rest becomes a reference to a
// variable that the container's script has.

// Hadoop's master replaces ${NAME} everywhere. A node then replaces its own markers in commands and in
// env, and puts each value of env between double quotes for a shell.
const (
	masterMarkers = `\$\{[^{}\s]+\}`
	nodeMarkers   = `|\{\{\w+\}\}|<LOG_DIR>|<CPS>`
	shellMarkers  = `|\$[A-Za-z_]\w*|\$[$({]|` + "`|\\\\[\\\\\"$`]"
)

// Each of these matches what has a meaning in one kind of text.
var (
	inFile    = lazyregexp.New(masterMarkers)
	inCommand = lazyregexp.New(masterMarkers + nodeMarkers)
	inEnv     = lazyregexp.New(masterMarkers + nodeMarkers + shellMarkers)
)

var (
	propertyPattern = lazyregexp.New(masterMarkers + `|\{\{[^{}\s]+\}\}`)
	shellName       = lazyregexp.New(`^[A-Za-z_]\w*$`)
	// shellOperation matches the inside of ${NAME:-default} and the like.
	shellOperation = lazyregexp.New(`^[#!]|^\w+[-:=+?#%/^,\[]`)
	peerVariable   = lazyregexp.New(`^(.+)-(\d+)_(HOST|IP)$`)
	// registryName matches the start of INSTANCE.SERVICE.USER.DOMAIN.
	registryName = lazyregexp.New(`([\w-]+)-\d+\.([\w-]+)\.`)
)

func literal(text string) spec.Value { return spec.Value{{Text: text}} }

func reference(name string) spec.Value { return spec.Value{{Text: "${" + name + "}", Variable: name}} }

// expand fills in the markers that have a meaning where the text stands.
func (d *draft) expand(f field, markers *regexp.Regexp) (value spec.Value) {
	if !d.Spend(len(f.text) + 1) {
		return nil
	}
	end := 0
	for _, at := range markers.FindAllStringIndex(f.text, -1) {
		meaning := d.meaningOf(f.text[at[0]:at[1]], f.at, markers == inEnv())
		if !d.Spend(len(meaning.Expand(nil))) {
			return nil
		}
		value, end = append(append(value, literal(f.text[end:at[0]])...), meaning...), at[1]
	}
	value = append(value, literal(f.text[end:])...).Joined()
	for _, match := range registryName().FindAllStringSubmatch(value.Expand(nil), -1) {
		if strings.EqualFold(match[2], d.service.name.text) && d.peer(match[1]) != nil {
			d.fail(f.at, "%s", noRegistryDNS)
		}
	}
	return value
}

func (d *draft) meaningOf(marker string, at yamlfile.Value, isEnv bool) spec.Value {
	name := strings.Trim(marker, "${}")
	switch {
	case marker == "<LOG_DIR>":
		return reference("LOG_DIR")
	case marker == "<CPS>":
		return literal(":")
	case marker[0] == '\\':
		return literal(marker[1:])
	case marker == "$$":
		return literal(marker)
	}
	if value, isKey := d.envValue(name); isKey {
		return value
	}
	if strings.HasPrefix(marker, "${") {
		if value, known := d.builtIn(name, at); known {
			return value
		}
	}
	switch {
	case name == "WORK_DIR":
		return reference("PWD")
	case shellName().MatchString(name) && (isEnv || marker[0] == '{'):
		return reference(name)
	case isEnv && (marker == "$(" || marker == "`" || marker == "${" || shellOperation().MatchString(name)):
		d.fail(at, `a value may refer to variables, but %.40q is shell code; export this in launch_command, or put a \ before it to keep it as text`, marker)
	}
	return literal(marker)
}

const noRegistryDNS = `there is no registry DNS, so such a name would not resolve; use ${COMPONENT-0_HOST} for a component in "dependencies", ` +
	`or in a spec use "ports" and "bobbin endpoints"`

// builtIn returns what one of Hadoop's own variables stands for.
func (d *draft) builtIn(name string, at yamlfile.Value) (value spec.Value, known bool) {
	switch name {
	case "SERVICE_NAME":
		return literal(d.service.name.text), true
	case "SERVICE_NAME.lc":
		return literal(strings.ToLower(d.service.name.text)), true
	case "COMPONENT_NAME":
		return literal(d.name.text), true
	case "COMPONENT_NAME.lc":
		return literal(strings.ToLower(d.name.text)), true
	case "COMPONENT_INSTANCE_NAME":
		return append(literal(d.name.text+"-"), reference("BOBBIN_INDEX")...), true
	case "COMPONENT_ID":
		return reference("BOBBIN_INDEX"), true
	case "USER", "CONTAINER_ID", "LOG_DIR":
		return reference(name), true
	case "CLUSTER_FS_URI":
		return literal(d.defaultFS()), true
	case "CLUSTER_FS_HOST":
		address, err := url.Parse(d.defaultFS())
		if err != nil {
			d.fail(at, "${%s} is unknown, since fs.defaultFS is not a URL", name)
			return nil, true
		}
		return literal(cmp.Or(address.Hostname(), "localhost")), true
	case "SERVICE_HDFS_DIR":
		base := cmp.Or(d.Site.Setting(propertyPrefix+"base.path"), ".yarn")
		folder := d.ResolveFile(spec.File{Source: d.locate(field{base + "/services/" + d.service.name.text, at})}).Source
		d.warn(at, "${%s} is %s, which Bobbin neither creates nor removes", name, folder)
		return literal(folder), true
	case "DOMAIN":
		d.fail(at, "%s", noRegistryDNS)
		return reference(name), true
	case "CLUSTER_ZK_QUORUM", "SERVICE_ZK_PATH":
		d.fail(at, `${%s} has no value, since there is no registry in ZooKeeper; write it out, or share values with "bobbin kv"`, name)
		return reference(name), true
	}
	return d.peerAddress(name, at)
}

func (t *translator) defaultFS() string { return cmp.Or(t.Site.Setting("fs.defaultFS"), "file:///") }

// peer finds a component by its name in either case.
func (d *draft) peer(name string) *draft {
	if i := slices.IndexFunc(d.peers, func(peer *draft) bool { return strings.EqualFold(peer.name.text, name) }); i >= 0 {
		return d.peers[i]
	}
	return nil
}

// peerAddress stands for ${WEB-0_HOST} and ${WEB-0_IP}. Each instance of web puts its own in the store
// before its command starts, and this component's script reads it from there.
func (d *draft) peerAddress(name string, at yamlfile.Value) (value spec.Value, known bool) {
	match := peerVariable().FindStringSubmatch(name)
	if match == nil || d.peer(match[1]) == nil {
		return nil, false
	}
	peer, kind := d.peer(match[1]), match[3]
	index, _ := strconv.Atoi(match[2]) // One that overflows becomes the largest int.
	switch {
	case !slices.Contains(d.dependencies, peer.name.text):
		d.fail(at, `${%s} has a value only if %s has %q in its "dependencies"`, name, d.name.text, peer.name.text)
	case index >= peer.number(peer.instances, spec.MaxInstances, 0, spec.MaxInstances):
		d.fail(at, "${%s} has no value, since %s has no instance %s", name, peer.name.text, match[2])
	case kind == "IP":
		peer.script.publishesIP = true
	default:
		peer.script.publishesHost = true
	}
	return reference(d.script.lookUp(fmt.Sprintf("%s%d_%s", peer.storePrefix(), index, kind))), true
}

// storePrefix starts the keys under which the component's instances put their addresses.
func (d *draft) storePrefix() string { return "yarnfile/" + strings.ToUpper(d.name.text) + "-" }
