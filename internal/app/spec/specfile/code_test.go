package specfile

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const password = "pa$$word $(echo ran)"

// running returns a spec whose service "a" runs what the given keys say. VAR stands for a variable.
func running(keys string) string {
	return strings.ReplaceAll("services:\n  a:\n    resources: {memory: 1}\n    "+keys+"\n", "VAR", "${{ db-pass }}")
}

func withValue(value string) Options { return Options{Vars: map[string]string{"db-pass": value}} }

func output(t *testing.T, text, value string) string {
	t.Helper()
	s, _ := parse(t, text, withValue(value))
	argv := s.Services["a"].Command
	if argv == nil {
		argv = []string{"bash", "-c", s.Services["a"].Script}
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	for name, value := range s.Services["a"].Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	out, err := cmd.Output()
	require.NoError(t, err)
	return string(out)
}

func TestAValueThatWouldBeCodeIsRefusedUnseen(t *testing.T) {
	for _, text := range []string{
		running("script: echo VAR VAR"),
		running(`commands: ["true", "echo 'VAR'"]`),
		running("script: x\n    ready: {script: 'check VAR'}"),
		running("script: x\n    ready: {command: [sh, -c, 'check VAR']}"),
		running("command: [sh, -c, 'echo VAR']"),
		running("command: [/bin/bash, -euo, pipefail, -c, 'echo VAR']"),
		running("command: [timeout, 5, bash, --norc, -lc, --, 'echo VAR']"),
		running("command: [bash, -c, -O, extglob, 'VAR']"),
		running("command: [python3.12, -W, ignore, -c, 'print(\"VAR\")']"),
		running("command: [perl, -e, 'print \"VAR\"']"),
		"master: {script: 'echo ${{ db-pass }}'}",
		"x-line: &line echo ${{ db-pass }}\n" + running("env: {A: *line}\n    script: *line"),
	} {
		problems := problemsOf(t, text, withValue(password))
		require.Len(t, problems, 1, text)
		assert.Contains(t, problems[0].Message, `add env: {VAR_DB_PASS: "${{ db-pass }}"} and use "$VAR_DB_PASS"`, text)
		assert.NotContains(t, problems.Error(), "word", text)
	}
}

func TestEveryValueThatIsAcceptedInCodeArrivesUnchanged(t *testing.T) {
	text := running("script: |\n      v=VAR; printf '%s\\n' VAR \"VAR\" 'VAR' \"$v\" \"$(echo VAR)\"; cat <<END\n      VAR\n      END")
	accepted := []string{"2026-03-01T10:00:00+01:00", "-1.5", "50%", "hdfs://nn:8020/data/day=1/a_b,c", "me@site", "données/日本"}
	for char := range rune(128) {
		value := string(char) + "a" + string(char)
		if _, _, err := Parse(strings.NewReader(text), withValue(value)); err == nil {
			accepted = append(accepted, value)
		}
	}
	for _, value := range accepted {
		assert.Equal(t, strings.Repeat(value+"\n", 6), output(t, text, value))
	}
}

func TestAnyValueIsDataOutsideCode(t *testing.T) {
	for _, keys := range []string{
		"env: {SECRET: 'VAR'}\n    script: printf %s \"$SECRET\"",
		"command: [printf, '%s', 'VAR']",
		`command: [sh, -c, 'printf %s "$1"', sh, 'VAR']`,
		`command: [sh, -c, 'printf %s "$0"', 'VAR']`,
	} {
		assert.Equal(t, password, output(t, running(keys), password), keys)
	}
	for _, command := range []string{"[grep, -c, 'VAR']", "[bash, job.sh, -c, 'VAR']", "[python, -m, tool, -c, 'VAR']"} {
		s, _ := parse(t, running("command: "+command), withValue(password))
		assert.Contains(t, s.Services["a"].Command, password)
	}
}
