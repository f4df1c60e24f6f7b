// Bobbin runs applications on Apache Hadoop YARN, or on a cluster of its own
// on this machine. Run "bobbin help" for its commands.
package main

import (
	"os"

	"github.com/bobbin/bobbin/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args))
}
