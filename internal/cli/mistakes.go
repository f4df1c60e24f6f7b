package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bobbin/bobbin/internal/yamlfile"
)

// explainFlagError adds what the user likely meant to the refusal of an unknown flag.
func explainFlagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	name := unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		if _, notNumber := strconv.ParseFloat(letters, 64); notNumber == nil {
			return fmt.Errorf("-%s reads as a flag; put \"--\" before an argument that starts with \"-\"", letters)
		}
		name = letters // as in -memory, the way Hadoop's tools spell flags
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	switch likely := yamlfile.Closest(name, names); {
	case likely != "":
		return fmt.Errorf("%w; did you mean --%s?", err, likely)
	case strings.Contains(cmd.Use, "-- CMD") && cmd.Flags().NArg() > 0:
		return fmt.Errorf("%w; a command and its own flags go after \"--\"", err)
	}
	return err
}

// unknownCommand refuses a name that is none of parent's commands, and says what they are.
func unknownCommand(parent *cobra.Command, name string) error {
	var names []string
	for _, command := range parent.Commands() {
		names = append(names, command.Name())
	}
	return usagef("unknown command %q for %q; it has %s", name, parent.CommandPath(), strings.Join(names, ", "))
}
