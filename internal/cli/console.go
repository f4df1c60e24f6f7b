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
	"sync/atomic"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/bobbin/bobbin/internal/plaintext"
)

// console shares the screen between output, notes and progress. On a terminal
// progress is a block of lines kept below the rest; elsewhere each line of it
// is printed once, when it changes. It is safe for concurrent use.
type console struct {
	stderr io.Writer
	// size is nil unless progress is drawn in place.
	size func() (columns, rows int)

	// shared means that standard output is the same file or terminal as standard error.
	shared bool

	mu       sync.Mutex
	progress []string
	drawn    int // lines of progress on the screen
	screen   position
	// postponed holds the notes that came within a piece of output.
	postponed []byte

	// stdout is where standard output stands, unless it is shared. It has a lock of its own, so
	// that notes are still printed while it is blocked.
	stdoutMu sync.Mutex
	stdout   position
}

// A position is how the output to one file stands.
type position struct {
	// midLine means that it stopped short of a newline. That is added only if something else follows,
	// so that one container's output stays byte for byte.
	midLine bool
	// more means that the next write goes on from the last.
	more bool
}

func (p *position) write(w io.Writer, data []byte, more bool) error {
	if p.midLine && !p.more {
		data = slices.Concat([]byte("\n"), data)
	}
	p.midLine, p.more = !bytes.HasSuffix(data, []byte("\n")), more
	_, err := w.Write(data)
	return err
}

// A messageStream is standard error as the rest of the command sees it. Once there is a console, it
// writes through that, so that a warning does not land within a line of output or of progress.
type messageStream struct {
	writer io.Writer
	screen atomic.Pointer[console]
}

func (m *messageStream) Write(data []byte) (int, error) {
	s := m.screen.Load()
	if s == nil {
		return m.writer.Write(data)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	s.postponed = append(s.postponed, data...)
	return len(data), s.printPostponed()
}

func (c *cli) newConsole() *console {
	screen := &console{stderr: c.stderr}
	if messages, is := c.stderr.(*messageStream); is {
		screen.stderr = messages.writer
		defer messages.screen.Store(screen)
	}
	screen.shared = os.SameFile(statOf(c.stdout), statOf(c.stderr)) || (isTerminal(c.stdout) && isTerminal(c.stderr))
	// Progress is not redrawn if stdout is a pipe, because the program that reads it may print
	// to the same screen, and redrawing would erase its output. Nor is it on Windows, whose
	// consoles may not understand escape codes.
	file := fileOf(c.stderr)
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
	file := fileOf(stream)
	return file != nil && term.IsTerminal(int(file.Fd()))
}

func isPipe(stream io.Writer) bool {
	info := statOf(stream)
	return info != nil && info.Mode()&os.ModeNamedPipe != 0
}

var flatten = strings.NewReplacer("\n", " ", "\t", " ")

func (s *console) live() bool { return s.size != nil }

// write passes containers' output to w. It first erases the progress lines, which the next show
// draws again.
func (s *console) write(w io.Writer, data []byte) error { return s.writePart(w, data, false) }

// writePart is write. If more is set, nothing else is printed to the same file until the next call.
func (s *console) writePart(w io.Writer, data []byte, more bool) error {
	if len(data) == 0 {
		return nil
	}
	if w != s.stderr && !s.shared {
		s.stdoutMu.Lock()
		defer s.stdoutMu.Unlock()
		return s.stdout.write(w, data, more)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	if err := s.screen.write(w, data, more); err != nil {
		return err
	}
	_ = s.printPostponed() // The output itself has been written.
	return nil
}

// release prints the notes that wait for the rest of some output, which will not come.
func (s *console) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.screen.more = false
	_ = s.printPostponed() // There is nowhere to report this.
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
	if s.screen.midLine || s.screen.more || (s.drawn > 0 && slices.Equal(previous, lines)) {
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
		block.WriteString(runewidth.Truncate(plaintext.Printable(flatten.Replace(line)), columns-1, "…") + "\n")
	}
	s.erase()
	fmt.Fprint(s.stderr, block.String())
	s.drawn = len(lines)
}

func (s *console) printLine(text string) {
	s.postponed = append(s.postponed, plaintext.Printable(text)+"\n"...)
	_ = s.printPostponed() // There is nowhere to report this.
}

func (s *console) printPostponed() error {
	if s.screen.more || len(s.postponed) == 0 {
		return nil
	}
	err := s.screen.write(s.stderr, s.postponed, false)
	s.postponed, s.screen = nil, position{}
	return err
}

func (s *console) erase() {
	if s.drawn > 0 {
		fmt.Fprintf(s.stderr, "\r\x1b[%dA\x1b[J", s.drawn)
		s.drawn = 0
	}
}
