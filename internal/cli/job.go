package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
	"github.com/bobbin/bobbin/internal/plaintext"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// commandService names the one service of a job that has no spec.
const commandService = "main"

// job is what run and submit start.
type job struct {
	specFile
	// program, if set, is the user's own master. The spec then has no services.
	program string
	args    []string
	// keepContainers hands the containers of the user's own master to its next attempt.
	keepContainers bool
	// binary is the bobbin to ship in place of this one.
	binary string
	// once, if set, is the key under which the user is to have one application.
	once string
	// resume keeps what the results folder holds, and force does so even if the job has changed.
	resume, force bool
	// fromFile is set if the user wrote the spec, and unset if it was built from flags.
	fromFile bool
}

// jobFlags are the flags that run and submit share.
type jobFlags struct {
	vars            []string
	program, binary string
	keepContainers  bool
	batch           batchFlags

	// These override the spec's own keys.
	name, queue, nodeLabel string
	tags                   []string
	maxAttempts            int
	masterMemory           spec.Memory
	masterPorts            spec.PortRange

	// These describe a command.
	instances, priority, maxRestarts int
	allowFailures, control           bool
	size                             sizeFlags
	env, files                       []string
}

// sizeFlags give the size of a container or a node.
type sizeFlags struct{ spec.Resources }

// register adds the flags, with prefix before each name. The size already in f is their
// default.
func (f *sizeFlags) register(flags *pflag.FlagSet, prefix, noun string) {
	flags.Var(&f.Memory, prefix+"memory", "memory per "+noun+", such as 512MiB or 2g")
	flags.IntVar(&f.VCores, prefix+"vcores", max(f.VCores, 1), "virtual cores per "+noun)
	flags.IntVar(&f.GPUs, prefix+"gpus", 0, "GPUs per "+noun)
	flags.StringToInt64Var(&f.Named, prefix+"resource", nil, "another resource per "+noun+", as `NAME=COUNT` (repeatable)")
	flags.Lookup(prefix + "resource").DefValue = ""
}

var (
	containerFlags = []string{"instances", "memory", "vcores", "gpus", "resource", "priority", "max-restarts", "allow-failures", "control",
		"tasks", "table", "retries", "task-timeout", "speculate", "collect"}
	contentFlags = []string{"env", "file"}
)

func (f *jobFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.vars, "var", nil, varUsage)

	flags.IntVarP(&f.instances, "instances", "n", 1, "number of containers that run the command")
	f.size.Memory = 256
	f.size.register(flags, "", "container")
	flags.IntVar(&f.priority, "priority", 1, "priority of the containers; lower goes first")
	flags.StringArrayVar(&f.files, "file", nil, fileUsage)
	flags.StringArrayVarP(&f.env, "env", "e", nil, "set a variable, as `NAME=VALUE` (repeatable)")
	flags.IntVar(&f.maxRestarts, "max-restarts", 0, "failed containers to replace; -1 is no limit")
	flags.BoolVar(&f.allowFailures, "allow-failures", false, "go on when a container fails")
	flags.BoolVar(&f.control, "control", false, "let the containers scale, stop and shut down the application")
	f.batch.register(flags)

	flags.StringVar(&f.program, "master", "", "run this `PROGRAM`, written on the am package, as the master")
	flags.BoolVar(&f.keepContainers, "keep-containers", false, "if that master dies, hand its containers to the next")
	flags.StringVar(&f.name, "name", "", "name of the application")
	flags.StringVar(&f.queue, "queue", "", "queue or pool to run in")
	flags.StringArrayVar(&f.tags, "tag", nil, "add a `TAG` to the application (repeatable)")
	flags.StringVar(&f.nodeLabel, "node-label", "", "run on nodes with this `LABEL`")
	flags.IntVar(&f.maxAttempts, "max-attempts", 0, "how many masters may run (default 2)")
	flags.Var(&f.masterMemory, "master-memory", "memory of the master's container (default 512 MiB)")
	flags.Lookup("master-memory").DefValue = ""
	flags.Var(&f.masterPorts, "master-ports", "ports that the master may listen on, such as 9000-9100")
	flags.StringVar(&f.binary, "binary", "", "ship this Linux build of bobbin in place of the running one (`PATH`)")
	cmd.ValidArgsFunction = completeSpec
}

// job builds the job that a command line describes. If that names nothing to run, the job is a
// master with no services.
func (c *cli) job(cmd *cobra.Command, f *jobFlags, args []string) (*job, error) {
	own, passed := splitAtDash(cmd, args)
	j := &job{specFile: specFile{spec: spec.New()}, binary: f.binary, fromFile: len(own) == 1}
	var err error
	switch {
	case len(own) > 0 && len(passed) > 0 && len(f.files) > 0:
		return nil, unquotedGlob(own)
	case len(own) > 1 || (len(own) == 1 && f.program != ""):
		return nil, usagef("unexpected arguments %q; a command or a master's arguments go after \"--\"", strings.Join(own, " "))
	case cmd.Flags().Changed("keep-containers") && f.program == "":
		return nil, usagef("--keep-containers applies only to --master; a spec or a command always keeps its containers")
	case f.binary != "" && !isFile(f.binary):
		return nil, usagef("--binary takes the path of a Linux build of bobbin, and %s is not one", f.binary)
	case len(own) == 1 && len(passed) > 0:
		return nil, usagef("give a spec or a command, not both")
	case len(own) == 1:
		if err = refuseFlags(cmd, "applies to a command after \"--\", not to a spec", slices.Concat(containerFlags, contentFlags)); err == nil {
			j.specFile, err = unlessEnded(cmd.Context(), "while reading the spec", func() (specFile, error) {
				return c.loadSpec(own[0], f.vars)
			})
		}
	case len(f.vars) > 0:
		return nil, usagef("--var applies only to a spec")
	case f.program != "":
		err = f.useMaster(cmd, j, passed)
	case len(passed) > 0:
		err = f.useCommand(cmd, j.spec, passed)
	default:
		err = refuseFlags(cmd, "needs a command after \"--\"", slices.Concat(containerFlags, contentFlags))
	}
	if err != nil {
		return nil, err
	}
	f.override(cmd, j.spec)
	if err := f.batch.override(cmd, j); err != nil {
		return nil, err
	}
	j.spec.User = cmp.Or(c.options.User, j.spec.User)
	c.options.User = j.spec.User
	if err := specfile.Check(j.spec); err != nil {
		return nil, asFlagErrors(err)
	}
	if !j.fromFile {
		if err := c.chosenSite().checkRuntimes(j.spec); err != nil {
			return nil, asFlagErrors(err)
		}
	}
	c.warnOfScripts(j.spec)
	if err = c.checkTags(cmd.Context(), j.spec.Tags); len(f.tags) > 0 {
		err = asFlagErrors(err)
	}
	return j, err
}

func (c *cli) warnOfScripts(s *spec.Spec) {
	for _, warning := range slices.Concat(specfile.ScriptWarnings(s), specfile.EnvWarnings(s)) {
		fmt.Fprintln(c.stderr, "warning:", plaintext.Printable(warning))
	}
}

func refuseFlags(cmd *cobra.Command, reason string, names []string) error {
	if i := slices.IndexFunc(names, cmd.Flags().Changed); i >= 0 {
		return usagef("--%s %s", names[i], reason)
	}
	return nil
}

func (f *jobFlags) useMaster(cmd *cobra.Command, j *job, args []string) (err error) {
	if err := refuseFlags(cmd, "does not apply to your own master", append([]string{"master-ports", "binary", "results", "resume", "force"}, containerFlags...)); err != nil {
		return err
	}
	if !isFile(f.program) {
		return usagef("--master takes the path of a built program, and %s is not one", f.program)
	}
	if err := checkArguments(args); err != nil {
		return err
	}
	j.program, j.args, j.keepContainers = f.program, args, f.keepContainers
	j.spec.Name = filepath.Base(f.program)
	// The values are not escaped, as a service's are, since this spec is never sent and nothing expands them.
	j.spec.Master.Env, j.spec.Master.Files, err = f.contents()
	return err
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

// checkArguments refuses an argument that could not reach a process unchanged.
func checkArguments(args []string) error {
	for _, arg := range args {
		if err := specfile.CheckArgument(arg); err != nil {
			return usagef("the argument %.40q %w", arg, err)
		}
	}
	return nil
}

func (f *jobFlags) useCommand(cmd *cobra.Command, s *spec.Spec, argv []string) error {
	service := spec.NewService()
	service.Command, service.Resources = argv, f.size.Resources
	service.Instances, service.Priority = f.instances, f.priority
	service.MaxRestarts, service.AllowFailures, service.Control = f.maxRestarts, f.allowFailures, f.control
	if err := f.batch.describe(cmd, service); err != nil {
		return err
	}
	if argv[0] != "" {
		s.Name = filepath.Base(argv[0])
	}
	s.Services[commandService] = service
	env, files, err := f.contents()
	if err != nil {
		return err
	}
	service.Env, service.Files = spec.LiteralEnv(env), files
	return shipProgram(argv[0], files)
}

// contents reads --env and --file.
func (f *jobFlags) contents() (map[string]string, map[string]spec.File, error) {
	env, err := assignments("env", f.env)
	if err != nil {
		return nil, nil, err
	}
	files, err := filesOfFlags(f.files)
	return env, files, err
}

func (f *jobFlags) override(cmd *cobra.Command, s *spec.Spec) {
	given := cmd.Flags().Changed
	if given("name") {
		s.Name = f.name
	}
	if given("queue") {
		s.Queue = f.queue
	}
	if given("node-label") {
		for _, service := range s.Services {
			if service.NodeLabel == s.NodeLabel {
				service.NodeLabel = f.nodeLabel
			}
		}
		s.NodeLabel = f.nodeLabel
	}
	if given("max-attempts") {
		s.MaxAttempts = f.maxAttempts
	}
	if given("master-memory") {
		s.Master.Resources.Memory = f.masterMemory
	}
	if given("master-ports") {
		s.Master.Ports = f.masterPorts
	}
	s.Tags = append(s.Tags, f.tags...)
}

// flagsByKey names the flag behind each spec key. The first prefix to match wins.
var flagsByKey = [][2]string{
	{"master.resources.memory", "--master-memory"}, {"master.env.", "--env "}, {"master.files.", "--file "},
	{"resources.named.", "--resource "}, {"resources.", "--"}, {"env.", "--env "}, {"files.", "--file "},
	{"tasks.retries", "--retries"}, {"tasks.table", "--table"}, {"max_", "--max-"}, {"tags", "--tag"}, {"command", "command"}, {"", "--"},
}

// asFlagErrors rewords the problems of a spec that was built from flags, so that they name the
// flags and not the spec's keys.
func asFlagErrors(err error) error {
	problems, ok := errors.AsType[yamlfile.Problems](err)
	if !ok {
		return err
	}
	reworded := make([]error, len(problems))
	for i, problem := range problems {
		key := strings.TrimPrefix(problem.Key, "services."+commandService+".")
		match := flagsByKey[slices.IndexFunc(flagsByKey, func(pair [2]string) bool { return strings.HasPrefix(key, pair[0]) })]
		reworded[i] = fmt.Errorf("%s%s: %s", match[1], strings.TrimPrefix(key, match[0]), problem.Message)
	}
	return usageError{errors.Join(reworded...)}
}
