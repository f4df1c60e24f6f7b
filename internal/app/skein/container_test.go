//go:build unix

package skein

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/agent"
	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/spec"
)

// runContainer plays a node, in a folder whose name needs quoting. It returns the script's two logs.
func runContainer(t *testing.T, s *spec.Spec, env spec.Env, script string) (stdout, merged string) {
	root := filepath.Join(t.TempDir(), "a $b")
	work, secrets := root+"/local/c1/work", root+"/local/c1/secrets"
	for _, folder := range []string{work + "/.bobbin", secrets, root + "/logs"} {
		require.NoError(t, os.MkdirAll(folder, 0o700))
	}
	require.NoError(t, os.WriteFile(work+"/.bobbin/bobbin", nil, 0o700))
	launch := agent.Launch(&spec.Service{Script: script, Env: OrdinaryEnv(s, env)})
	Access{"host:1", rpc.Identity{Certificate: []byte("certificate\n"), Key: []byte("key\n\n")}}.AddTo(&launch, s, "web", env)
	require.NoError(t, launch.Validate())
	for name, secret := range launch.Secrets {
		require.NoError(t, os.WriteFile(filepath.Join(secrets, name), secret, 0o600))
	}
	command := exec.CommandContext(t.Context(), launch.Command[0], launch.Command[1:]...)
	command.Dir, command.Env = work, []string{
		"PATH=" + work + "/.bobbin:/usr/bin:/bin", "BOBBIN_SECRETS=" + secrets, "CONTAINER_ID=c1", "FROM_NODE=node",
		"LOCAL_DIRS=" + root + "/local,/nowhere", "LOG_DIRS=" + root + "/logs,/nowhere",
	}
	for name, value := range launch.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	output, err := command.CombinedOutput()
	written, _ := os.ReadFile(root + "/logs/web.log") // Only Skein's rules make it.
	require.NoError(t, err, "%s%s", output, written)
	return strings.ReplaceAll(string(output), root, "ROOT"), strings.ReplaceAll(string(written), root, "ROOT")
}

// findKey looks for the key as Skein's library does.
const findKey = `IFS=,; for folder in $LOCAL_DIRS; do
  [[ -e $folder/$CONTAINER_ID/.skein.crt ]] && found=$folder/$CONTAINER_ID && break
done
cat "$found"/.skein.{crt,pem}; find "$found/" -name .skein.pem -perm 600 | wc -l | tr -d ' '
[[ $found -ef . ]] && echo in the working folder; echo $SKEIN_APPMASTER_ADDRESS >&2; env | grep -c '^BOBBIN_[LOT]'; true`

func TestTheLibraryFindsTheKey(t *testing.T) {
	stdout, merged := runContainer(t, &spec.Spec{Skein: true}, nil, findKey)
	assert.Equal(t, "certificate\nkey\n\n1\nhost:1\n0\n", stdout)
	assert.Empty(t, merged)

	stdout, merged = runContainer(t, &spec.Spec{Skein: true, SkeinRules: true}, spec.Env{"A": "a$B"}, findKey)
	assert.Equal(t, "certificate\nkey\n\n1\nin the working folder\nhost:1\n0\n", merged)
	assert.Empty(t, stdout)
}

func TestSkeinsRulesExpandAnyVariableAndRunNoCode(t *testing.T) {
	const code = "$(touch x) `touch x` \"quoted\" 'too' \\n $1 $ ${A:-b} $((1+1))\nline"
	env := spec.Env{
		"A": "$Z/${FROM_NODE}x/{{FROM_NODE}}/$UNSET/", "Z": "<$TEXT>", "TEXT": "text", "FROM_NODE": "$FROM_NODE<CPS>more",
		"CODE": code + "$TEXT", "PLAIN": code, "ESCAPED": `\$PWD`, "LOG": "<LOG_DIR>/gc.log", "PATH": "$PATH:/extra",
		"LOOP1": "1$LOOP2", "LOOP2": "2$LOOP1", "CONTAINER_ID": "$TEXT",
	}
	_, merged := runContainer(t, &spec.Spec{Skein: true, SkeinRules: true}, env,
		`printf '%s|' "$A" "$CODE" "$PLAIN" "$ESCAPED" "$LOG" "$PATH" "$LOOP1" "$CONTAINER_ID" *`)
	assert.Equal(t, []string{
		"<text>/node:morex/node:more//", code + "text", code, "$PWD", "ROOT/logs/gc.log", "ROOT/local/c1/work/.bobbin:/usr/bin:/bin:/extra",
		"12", "c1", "tmp", "",
	}, strings.Split(merged, "|"))
}

func TestTheStandInDoesNotHideARealSkein(t *testing.T) {
	s, real := &spec.Spec{Skein: true, SkeinRules: true}, t.TempDir()
	_, merged := runContainer(t, s, spec.Env{"PATH": "${PWD}/none:/bin"}, "type -P skein")
	assert.Equal(t, "ROOT/local/c1/work/.bobbin/skein\n", merged)

	require.NoError(t, os.WriteFile(real+"/skein", nil, 0o700))
	_, merged = runContainer(t, s, spec.Env{"PATH": "$PATH:" + real}, "type -P skein")
	assert.Equal(t, real+"/skein\n", merged)
}
