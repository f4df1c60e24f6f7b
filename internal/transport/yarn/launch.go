package yarn

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/records"
)

// encodeLaunch builds the message that makes a node run exactly what the launch says. Nodes pass
// the command and the environment through bash unescaped, and shell.go explains how they are
// protected from that.
func encodeLaunch(launch records.Launch) (*pb.ContainerLaunchContext, error) {
	if err := launch.Validate(); err != nil {
		return nil, err
	}
	if err := checkNames(launch.Files); err != nil {
		return nil, err
	}
	encoded := &pb.ContainerLaunchContext{}
	if len(launch.Credentials) > 0 {
		encoded.Tokens = launch.Credentials
	}
	var steps script
	// Without appending, later output would overwrite what a script sends to >>/dev/stderr.
	steps.add(`exec >>"<LOG_DIR>/stdout" 2>>"<LOG_DIR>/stderr"`)
	var err error
	if encoded.LocalResources, err = placeFiles(&steps, launch.Files); err != nil {
		return nil, err
	}
	setPath(&steps, launch)

	var assignments []string
	for _, name := range slices.Sorted(maps.Keys(launch.Env)) {
		switch {
		case name == "PATH":
		case exportable(name):
			encoded.Environment = append(encoded.Environment, &pb.StringStringMap{Key: &name, Value: new(exportedValue(launch.Env[name]))})
		default:
			assignments = append(assignments, name+"="+launch.Env[name])
		}
	}
	argv := launch.Command
	if len(assignments) > 0 {
		if strings.Contains(argv[0], "=") || argv[0] == "-" {
			return nil, fmt.Errorf("%w: on YARN, the program %q cannot be given a variable that bash cannot export", records.ErrInvalid, argv[0])
		}
		argv = slices.Concat([]string{"/usr/bin/env", "--"}, assignments, argv)
	}
	encoded.Command = []string{steps.exec(argv)}
	return encoded, nil
}

// setPath adds a step that sets PATH just before the command runs. It cannot go with the other
// variables, because the node's own script would then look for ln and mkdir on the user's PATH.
func setPath(steps *script, launch records.Launch) {
	own, replaced := launch.Env["PATH"]
	if !replaced && len(launch.Path) == 0 {
		return
	}
	var folders []string
	for _, folder := range launch.Path {
		if path.IsAbs(folder) {
			folders = append(folders, word(folder))
		} else {
			folders = append(folders, `"$PWD"/`+word(folder))
		}
	}
	if replaced {
		folders = append(folders, word(own))
	} else {
		folders = append(folders, `"$PATH"`)
	}
	steps.add("export PATH=" + steps.pass(strings.Join(folders, ":")))
}

// safeLinkName matches the file names that a node can link correctly. A node parses a name as a
// URI, and passes its folder to mkdir with no quotes at all.
var safeLinkName = regexp.MustCompile(`^[\w.][\w./+-]*$`)

// A node puts these in every working folder before it links the files.
const (
	nodeTempFolder = "tmp"
	nodeTokenFile  = "container_tokens"
)

// checkNames refuses a file that would replace the container's tokens. It also refuses one that
// lies inside another, because nodes place files as links, and it would land in a cache that other
// containers share.
func checkNames(files []records.File) error {
	taken := make(map[string]bool, len(files))
	for _, file := range files {
		taken[file.Name] = true
	}
	if taken[nodeTokenFile] {
		return fmt.Errorf("%w: YARN keeps the file name %q for itself", records.ErrInvalid, nodeTokenFile)
	}
	for _, file := range files {
		for folder := path.Dir(file.Name); folder != "."; folder = path.Dir(folder) {
			if taken[folder] {
				return fmt.Errorf("%w: the file %q would lie inside the file %q", records.ErrInvalid, file.Name, folder)
			}
		}
	}
	return nil
}

// placeFiles returns the files for the node to fetch and link. It adds steps to the script for the
// links that a node would get wrong: those with an unsafe name, and any but the first to one
// source, which a node silently drops.
func placeFiles(steps *script, files []records.File) (resources []*pb.StringLocalResourceMap, err error) {
	type source struct {
		url     string
		archive bool
	}
	firstName := make(map[source]string, len(files))
	folders := folderSet{".": true}
	for i, file := range files {
		first, repeated := firstName[source{file.URL, file.Archive}]
		if repeated {
			folders.link(steps, "cp -P -- "+steps.pass(word("./"+first)), file.Name)
			continue
		}
		firstName[source{file.URL, file.Archive}] = file.Name
		resource := &pb.StringLocalResourceMap{Key: &file.Name}
		if resource.Value, err = encodeFile(file); err != nil {
			return nil, fmt.Errorf("%w: the file %q: %w", records.ErrInvalid, file.Name, err)
		}
		if !safeLinkName.MatchString(file.Name) || file.Name == nodeTempFolder {
			resource.Key = new(".bobbin-link-" + strconv.Itoa(i))
			folders.link(steps, "mv -- "+*resource.Key, file.Name)
		}
		folders[path.Dir(*resource.Key)] = true // the node makes it
		resources = append(resources, resource)
	}
	return resources, nil
}

// folderSet holds the folders known to exist, as each mkdir costs every container a process.
type folderSet map[string]bool

// link adds a step that creates the link called name. The command is complete but for its
// destination.
func (made folderSet) link(steps *script, command, name string) {
	if folder := path.Dir(name); !made[folder] {
		made[folder] = true
		steps.add("mkdir -p -- " + steps.pass(word(folder)))
	} else if name == nodeTempFolder {
		steps.add("rm -rf " + nodeTempFolder) // it is empty, and the link would land inside it
	}
	steps.add(command + " " + steps.pass(word("./"+name)))
}

func encodeFile(file records.File) (*pb.LocalResource, error) {
	source, err := encodeURL(file.URL)
	if err != nil {
		return nil, err
	}
	visibility, known := pb.LocalResourceVisibility_value[string(cmp.Or(file.Visibility, records.VisibilityApplication))]
	if !known {
		return nil, fmt.Errorf("unknown visibility %q", file.Visibility)
	}
	resource := &pb.LocalResource{
		Resource:   source,
		Size:       &file.Size,
		Timestamp:  new(int64(0)), // what Hadoop's http filesystem reports for every file
		Type:       pb.LocalResourceType_FILE.Enum(),
		Visibility: pb.LocalResourceVisibility(visibility).Enum(),
	}
	if !file.Modified.IsZero() {
		*resource.Timestamp = file.Modified.UnixMilli()
	}
	if file.Archive {
		resource.Type = pb.LocalResourceType_ARCHIVE.Enum()
	}
	return resource, nil
}

func encodeURL(text string) (*pb.URL, error) {
	parsed, err := url.Parse(text)
	switch {
	case err != nil:
		return nil, err
	case parsed.Scheme == "" || !path.IsAbs(parsed.Path):
		return nil, fmt.Errorf("%s needs a scheme and an absolute path", parsed.Redacted())
	case parsed.RawQuery != "" || parsed.Fragment != "":
		return nil, fmt.Errorf("YARN cannot fetch a URL that has a query or a fragment, as %s://%s%s has", parsed.Scheme, parsed.Host, parsed.Path)
	case strings.ContainsAny(path.Base(parsed.Path), "\"$`\\:"):
		// The node's copy keeps this name, which is the SOURCE of its ln.
		return nil, fmt.Errorf("YARN cannot fetch %s, whose name has one of \" $ ` \\ : in it; rename it", parsed.Redacted())
	}
	port, err := strconv.ParseInt(cmp.Or(parsed.Port(), "-1"), 10, 32)
	return &pb.URL{
		Scheme: &parsed.Scheme, UserInfo: optional(parsed.User.Username()), Host: optional(parsed.Hostname()),
		Port: new(int32(port)), File: &parsed.Path,
	}, err
}

// masterOnlyAlias marks the delegation token with which a master asks about nodes and queues.
const masterOnlyAlias = "bobbin.master"

// workerCredentials removes the tokens with which a worker could speak to the resource manager as
// the master or its owner.
func workerCredentials(file []byte) ([]byte, error) {
	if len(file) == 0 {
		return nil, nil
	}
	credentials, err := tokens.Parse(file)
	if err != nil {
		return nil, fmt.Errorf("%w: the container's credentials: %w", records.ErrInvalid, err)
	}
	credentials.Tokens = slices.DeleteFunc(credentials.Tokens, func(token tokens.Token) bool {
		return token.Kind == tokens.KindMaster || token.Alias == masterOnlyAlias
	})
	return credentials.Marshal(), nil
}
