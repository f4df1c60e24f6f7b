package specfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/bobbin/bobbin/internal/yamlfile"
)

// Document turns YAML or JSON into the tree of its one document, or nil if it has none.
func Document(data []byte) (*yaml.Node, *yamlfile.Problem) {
	if json.Valid(data) {
		data = joinSurrogates(data)
	}
	var documents []yaml.Node
	if err := yaml.Load(data, &documents, yaml.WithAllDocuments()); err != nil {
		return nil, syntaxProblem(err, data)
	}
	var root *yaml.Node
	for i := range documents {
		node := &documents[i]
		if node.Kind == yaml.DocumentNode {
			node = node.Content[0]
		}
		if isNull(node) {
			continue
		}
		if root != nil {
			return nil, &yamlfile.Problem{Line: node.Line, Message: "a second document starts here; the file must hold only one"}
		}
		root = node
	}
	return root, nil
}

var escapePattern = regexp.MustCompile(`(?i)\\\\|\\ud[89ab]..\\ud[c-f]..`)

// joinSurrogates rewrites the one JSON escape that YAML lacks, the pair that
// Python writes for an emoji.
func joinSurrogates(data []byte) []byte {
	return escapePattern.ReplaceAllFunc(data, func(escape []byte) []byte {
		var char string
		if string(escape) == `\\` || json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &char) != nil {
			return escape
		}
		return []byte(char)
	})
}

var slashCommentPattern = regexp.MustCompile(`(?m)^\s*//`)

// syntaxProblem rewords the YAML library's error, adding the usual cause.
func syntaxProblem(err error, data []byte) *yamlfile.Problem {
	loadErr, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &yamlfile.Problem{Message: err.Error()}
	}
	problem := &yamlfile.Problem{Line: loadErr.Mark.Line, Message: loadErr.Message}
	if loadErr.Stage == yaml.ReaderStage {
		problem.Message += "; the file must be text, saved as UTF-8"
		return problem
	}
	if start := loadErr.ContextMark.Line; loadErr.ContextMsg != "" && start > 0 && start != problem.Line {
		problem.Message += fmt.Sprintf(" (%s that starts on line %d)", loadErr.ContextMsg, start)
	}
	lines := bytes.Split(data, []byte("\n"))
	if problem.Line < 1 || problem.Line > len(lines) {
		return problem
	}
	// The parser often trips a line or two after the mistake.
	nearby := string(bytes.Join(lines[max(0, problem.Line-3):problem.Line], []byte("\n")))
	switch line := string(lines[problem.Line-1]); {
	case strings.HasPrefix(line, "```"):
		problem.Message += "; remove the Markdown fence"
	case strings.Contains(nearby, "\u00a0"):
		problem.Message += "; there is a no-break space on or just above this line, as text copied from a page may have"
	case slashCommentPattern.MatchString(nearby):
		problem.Message += `; comments start with "#", not "//"`
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		problem.Message += "; indent with spaces, not tabs"
	case strings.Contains(line, "${{"):
		problem.Message += "; inside {…} or […], put ${{ name }} in quotes"
	case strings.Count(line, ": ") > 1 && strings.Contains(loadErr.Message, "mapping values"):
		problem.Message += `; put a value that holds ": " in quotes, or write it as a | block`
	}
	return problem
}
