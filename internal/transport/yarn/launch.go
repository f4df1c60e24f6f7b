package yarn

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/records"
)

// filterLimit is how long the filters of a command's output have to finish. Only tests change it.
var filterLimit = records.FilterLimit

// maxWrittenBytes bounds the files that travel in a master's launch. Escapes can make them four times as
// large, and a resource manager may keep the launch in ZooKeeper, which takes 1 MiB.
const maxWrittenBytes = 64 << 10

// encodeLaunch is encodeLaunchOf for any container but a master's.
func encodeLaunch(launch records.Launch) (_ *pb.ContainerLaunchContext, err error) {
	if launch.Credentials, err = workerCredentials(launch.Credentials); err != nil {
		return nil, err
	}
	return encodeLaunchOf(records.Submission{Launch: launch})
}

// encodeLaunchOf builds the message that makes a node run exactly what a submission's launch says.
// shell.go explains how the launch gets there, and container.sh what runs it.
func encodeLaunchOf(submission records.Submission) (*pb.ContainerLaunchContext, error) {
	launch := submission.Launch
	if err := launch.Validate(); err != nil {
		return nil, err
	}
	resources, placing, err := placeFiles(launch, submission.Contents)
	if err != nil {
		return nil, err
	}
	forNode, exports, assignments := sortVariables(launch)
	argv := launch.Command
	if len(assignments) > 0 {
		if strings.Contains(argv[0], "=") || argv[0] == "-" {
			return nil, fmt.Errorf("%w: on YARN, the program %q cannot be given a variable that bash cannot export", records.ErrInvalid, argv[0])
		}
		argv = slices.Concat([]string{"/usr/bin/env", "--"}, assignments, argv)
	}
	script := fmt.Sprintf("copy_limit=%d filter_limit=%d without_shell=%t\n", records.CopyLimit>>10, int(filterLimit.Seconds()), submission.WithoutShell) +
		function("note_success", []string{"echo " + word(successNote) + ` >>"$1"/` + successLog}) +
		function("prepare", append(placing, writeSecrets(launch.Secrets)...)) +
		function("configure", exports) +
		"set -- " + strings.Join(each(argv, word), " ") + "\n" +
		containerScript()
	tokenFile, err := withScript(launch.Credentials, script)
	if err != nil {
		return nil, err
	}
	return &pb.ContainerLaunchContext{
		LocalResources: resources, Environment: forNode, Command: []string{bootstrap}, Tokens: tokenFile,
		ContainerRetryContext: encodeRetry(launch.Retry),
	}, nil
}

// encodeUpgrade is encodeLaunch for a container that runs already. The token file that it returns must
// be added to the files, as upgradeTokens.
func encodeUpgrade(launch records.Launch) (encoded *pb.ContainerLaunchContext, tokenFile []byte, err error) {
	if encoded, err = encodeLaunch(launch); err != nil {
		return nil, nil, err
	}
	tokenFile, encoded.Tokens, encoded.Command = encoded.Tokens, nil, []string{upgradeBootstrap}
	return encoded, tokenFile, nil
}

// withScript adds the script to a token file. A submitter that runs in a container may pass on its
// own file, so any script in that is taken out.
func withScript(file []byte, script string) ([]byte, error) {
	var credentials tokens.Credentials
	if len(file) > 0 {
		var err error
		if credentials, err = tokens.Parse(file); err != nil {
			return nil, fmt.Errorf("%w: the container's credentials: %w", records.ErrInvalid, err)
		}
	}
	others := slices.DeleteFunc(credentials.Secrets, func(secret tokens.Secret) bool { return secret.Alias == tokens.LaunchScript })
	credentials.Secrets = append(others, tokens.Secret{Alias: tokens.LaunchScript, Value: []byte("\x00" + scriptMarker + "\n" + script + "\x00")})
	return credentials.Marshal(), nil
}

var (
	// readByNode matches the variables that choose a container's runtime, timeline flow and FPGA.
	readByNode = lazyregexp.New(`^(YARN_CONTAINER_\w*|TIMELINE_FLOW_\w*_TAG|REQUESTED_FPGA_IP_ID)$`)
	// setByNode matches the variables that a launch cannot change.
	setByNode = lazyregexp.New(`^(CONTAINER_ID|NM_(HOST|PORT|HTTP_PORT)|(LOCAL|LOCAL_USER|LOG)_DIRS|USER|LOGNAME|PWD|JVM_PID|HADOOP_TOKEN_FILE_LOCATION)$`)
)

// sortVariables returns the variables that the node must see, the steps that export the others, and
// as NAME=value those that bash cannot export.
func sortVariables(launch records.Launch) (forNode []*pb.StringStringMap, exports, assignments []string) {
	// This comes first, since a launch's variable may have the name of one of the script's.
	if len(launch.Secrets) > 0 {
		exports = append(exports, "export "+records.SecretsVariable+`="$container/secrets"`)
	}
	for _, name := range slices.Sorted(maps.Keys(launch.Env)) {
		switch value := launch.Env[name]; {
		case setByNode().MatchString(name), name == records.SecretsVariable && len(launch.Secrets) > 0:
		case readByNode().MatchString(name):
			forNode = append(forNode, &pb.StringStringMap{Key: &name, Value: new(exportedValue(value))})
		case exportable(name):
			exports = append(exports, "export "+name+"="+word(value))
		default:
			assignments = append(assignments, name+"="+value)
		}
	}
	for _, folder := range slices.Backward(launch.Path) {
		source := word(folder)
		if !path.IsAbs(folder) {
			source = `"$PWD"/` + source
		}
		exports = append(exports, "export PATH="+source+`:"$PATH"`)
	}
	return forNode, exports, assignments
}

// writeSecrets returns the steps, if any, that write the secrets beside the working folder. They keep the
// node's umask in a file meanwhile, since a subshell would cost every container a process.
func writeSecrets(secrets map[string][]byte) []string {
	if len(secrets) == 0 {
		return nil
	}
	steps := []string{"umask -p >restore-umask", "umask 077"}
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		steps = append(steps, printCommand(secrets[name])+" >secrets/"+name)
	}
	return append(steps, ". ./restore-umask")
}

// placeFiles returns the files for the node to fetch, and the steps that make the working folder of
// them. The node links each under a plain name of ours, outside that folder. It would mangle many
// names, and silently drop all but the first link to one source.
//
// A file whose content is at hand is written by the script, while there is room. A node that has
// nothing to fetch starts no localizer, which on most sites is a JVM.
func placeFiles(launch records.Launch, contents map[string][]byte) (resources []*pb.StringLocalResourceMap, steps []string, err error) {
	type source struct {
		url     string
		archive bool
	}
	links := make(map[source]string, len(launch.Files))
	// One mkdir makes every folder, as each costs every container a process.
	folders := map[string]bool{`"$work"`: true}
	if len(launch.Secrets) > 0 {
		folders["secrets"] = true
	}
	var chooseDisk []string
	var largestArchive int64
	var written []string
	room := maxWrittenBytes
	for _, file := range launch.Files {
		if folder := path.Dir(file.Name); folder != "." {
			folders[`"$work"/`+word(folder)] = true
		}
		if content, known := contents[file.URL]; known && !file.Archive && len(content) <= room {
			room -= len(content)
			written = append(written, `"$work"/`+word(file.Name))
			steps = append(steps, printCommand(content)+" >"+written[len(written)-1])
			continue
		}
		link, repeated := links[source{file.URL, file.Archive}]
		if !repeated {
			link = linkName(file)
			links[source{file.URL, file.Archive}] = link
			resource, err := encodeFile(file)
			if err != nil {
				return nil, nil, fmt.Errorf("%w: the file %q: %w", records.ErrInvalid, file.Name, err)
			}
			resources = append(resources, &pb.StringLocalResourceMap{Key: &link, Value: resource})
		}
		if file.Archive && file.Size >= largestArchive {
			chooseDisk, largestArchive = []string{"work_beside " + link}, file.Size
		}
		steps = append(steps, fmt.Sprintf("place %s %s %d", link, word(file.Name), max(file.Size+1023, 0)>>10))
	}
	if written != nil {
		steps = append(steps, "chmod 500 "+strings.Join(written, " ")) // as a node leaves what it has fetched
	}
	makeFolders := "mkdir -p -m 700 " + strings.Join(slices.Sorted(maps.Keys(folders)), " ")
	return resources, slices.Concat(chooseDisk, []string{makeFolders}, steps), nil
}

// linkName depends on the node's copy and nothing else. After an upgrade a node makes the links of the
// earlier launches too, so one copy must have one name in them all, and two copies never the same.
func linkName(file records.LaunchFile) string {
	sum := sha256.Sum256(fmt.Append(nil, file.URL, "\x00", file.Archive, file.Modified.UnixMilli(), cmp.Or(file.Visibility, records.VisibilityApplication)))
	return fmt.Sprintf("file-%x", sum[:8])
}

func encodeFile(file records.LaunchFile) (*pb.LocalResource, error) {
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
		return nil, errors.Unwrap(err) // The whole error quotes the URL, with any password.
	case parsed.Scheme == "" || !path.IsAbs(parsed.Path):
		return nil, fmt.Errorf("%s needs a scheme and an absolute path", parsed.Redacted())
	case parsed.RawQuery != "" || parsed.Fragment != "":
		return nil, fmt.Errorf("YARN cannot fetch a URL that has a query or a fragment, as %s has; in a name, write ? as %%3F and # as %%23", filesystem.Address(text))
	case strings.ContainsAny(path.Base(parsed.Path), "\"$`\\:"):
		// The node's copy keeps this name, which is the SOURCE of its ln.
		return nil, fmt.Errorf("YARN cannot fetch %s, whose name has one of \" $ ` \\ : in it; rename it", filesystem.Address(text))
	}
	port, err := strconv.ParseInt(cmp.Or(parsed.Port(), "-1"), 10, 32)
	return &pb.URL{
		Scheme: &parsed.Scheme, UserInfo: optional(parsed.User.Username()), Host: optional(parsed.Hostname()),
		Port: new(int32(port)), File: &parsed.Path,
	}, err
}

// workerCredentials removes the tokens and keys with which a worker could act as the master. It
// applies to every launch, since a master may pass on a token file of its own making.
func workerCredentials(file []byte) ([]byte, error) {
	if len(file) == 0 {
		return nil, nil
	}
	credentials, err := tokens.Parse(file)
	if err != nil {
		return nil, fmt.Errorf("%w: the container's credentials: %w", records.ErrInvalid, err)
	}
	return credentials.ForWorkers().Marshal(), nil
}
