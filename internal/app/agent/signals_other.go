//go:build !unix

package agent

import (
	"os"
	"syscall"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/proctree"
)

// No container runs on this system, so these only let the program build.

func signalNamed(string) syscall.Signal        { return 0 }
func catchSignals(*spec.Stop) <-chan os.Signal { return nil }
func exitAs(exit proctree.Exit)                { os.Exit(exit.Code) }
