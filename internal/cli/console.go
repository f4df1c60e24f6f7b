package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

// console shares the screen between output, notes and progress. On a terminal
// progress is a block of lines kept below the rest; elsewhere each line of it
// is printed once, when it changes. It is safe for concurrent use.
type console struct {
	stderr io.Writer
	// size is nil unless progress is drawn in place.
	size func() (columns, rows int)

	mu       sync.Mutex
	progress []string
	drawn    int  // lines of progress on the screen
	midLine  bool // output on the screen stopped short of a newline
}

func (c *cli) newConsole() *console {
	screen := &console{stderr: c.stderr}
	// Progress is not redrawn if stdout is a pipe, because the program that reads it may print
	// to the same screen, and redrawing would erase its output. Nor is it on Windows, whose
	// consoles may not understand escape codes.
	file, _ := c.stderr.(*os.File)
	if isTerminal(c.stderr) && !isPipe(c.stdout) && os.Getenv("TERM") != "dumb" && runtime.GOOS != "windows" {
		screen.size = func() (int, int) {
			if columns, rows, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
				return columns, rows
			}
			return 80, 24
		}
	}
	return screen
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func isPipe(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeNamedPipe != 0
}

var flatten = strings.NewReplacer("\n", " ", "\t", " ")

func (s *console) live() bool { return s.size != nil }

// write passes containers' output to w. It first erases the progress lines, which the next show
// draws again.
func (s *console) write(w io.Writer, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if w == s.stderr || isTerminal(w) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.erase()
		s.midLine = !bytes.HasSuffix(data, []byte("\n"))
	}
	_, err := w.Write(data)
	return err
}

// notef prints a message that, unlike progress, is never erased.
func (s *console) notef(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	s.printLine(fmt.Sprintf(format, args...))
}

// show replaces the progress lines. Passing none clears them.
func (s *console) show(lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	previous := s.progress
	s.progress = lines
	if !s.live() {
		for _, line := range lines {
			if !slices.Contains(previous, line) {
				s.printLine(line)
			}
		}
		return
	}
	if s.midLine || (s.drawn > 0 && slices.Equal(previous, lines)) {
		return
	}
	// The lines are cut to fit the screen, because a block that had wrapped or scrolled could
	// not be erased.
	columns, rows := s.size()
	if most := max(rows/2, 2); len(lines) > most {
		lines = append(slices.Clone(lines[:most-1]), fmt.Sprintf("and %d more", len(lines)-most+1))
	}
	var block strings.Builder
	for _, line := range lines {
		block.WriteString(runewidth.Truncate(printable(flatten.Replace(line)), columns-1, "…") + "\n")
	}
	s.erase()
	fmt.Fprint(s.stderr, block.String())
	s.drawn = len(lines)
}

func (s *console) printLine(text string) {
	if s.midLine {
		text, s.midLine = "\n"+text, false
	}
	fmt.Fprintln(s.stderr, printable(text))
}

func (s *console) erase() {
	if s.drawn > 0 {
		fmt.Fprintf(s.stderr, "\r\x1b[%dA\x1b[J", s.drawn)
		s.drawn = 0
	}
}
