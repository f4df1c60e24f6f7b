package compatibility

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// commandLister is a file for package cli that makes the program print its
// commands and flags, and exit. The help text would not do, because it shows a
// placeholder such as FILE where a flag's type would be.
const commandLister = `package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func init() {
	bobbin := new(cli).rootCommand()
	bobbin.InitDefaultCompletionCmd()
	bobbin.InitDefaultVersionFlag()
	printSurface(bobbin)
	printSurface(new(cli).skeinCommand())
	os.Exit(0)
}

func printSurface(command *cobra.Command) {
	if command.Hidden {
		return
	}
	fmt.Printf("%s :: command\n", command.CommandPath())
	for _, alias := range command.Aliases {
		fmt.Printf("%s :: has the alias %s\n", command.CommandPath(), alias)
	}
	required := []string{}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		name := command.CommandPath() + " --" + flag.Name
		fmt.Printf("%s :: flag of type %s, default %q\n", name, flag.Value.Type(), flag.DefValue)
		if flag.Shorthand != "" {
			fmt.Printf("%s :: has the shorthand -%s\n", name, flag.Shorthand)
		}
		if command.PersistentFlags().Lookup(flag.Name) != nil {
			fmt.Printf("%s :: applies to every subcommand\n", name)
		}
		if flag.Annotations[cobra.BashCompOneRequiredFlag] != nil {
			required = append(required, "--"+flag.Name)
		}
	})
	fmt.Printf("%s :: requires the flags %v\n", command.CommandPath(), required)
	for _, subcommand := range command.Commands() {
		printSurface(subcommand)
	}
}
`

// listCommands adds the visible commands of the program under both of its
// names. An overlay gives commandLister to the compiler, so the checkout is not touched.
func listCommands(t *testing.T, s surface) {
	folder := t.TempDir()
	lister, overlay := filepath.Join(folder, "lister.go"), filepath.Join(folder, "overlay.json")
	writeFile(t, lister, commandLister)
	replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{"internal/cli/surface_lister.go": lister}})
	require.NoError(t, err)
	writeFile(t, overlay, string(replacements))

	listing, err := goCommand("run", "-buildvcs=false", "-overlay", overlay, "./cmd/bobbin")
	require.NoError(t, err, "If package cli now builds its commands in another way, change commandLister to match.")
	commands, err := parseSurface(string(listing))
	require.NoError(t, err)
	maps.Copy(s, commands)
}
