package skein

import (
	"maps"

	"github.com/bobbin/bobbin/internal/app/agent"
	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
)

const (
	addressVariable = "SKEIN_APPMASTER_ADDRESS"
	// These two exist only while the code below runs.
	logFolderVariable, outputVariable = "BOBBIN_LOG_FOLDER", "BOBBIN_OUTPUT_FILE"
	// setupFile names the launch's secret with that code.
	setupFile = "skein-setup"
	// scriptOutput is the log file of a master.script.
	scriptOutput = "application.driver.log"
)

// Skein's library takes the first folder $CONTAINER_ID under one of $LOCAL_DIRS that has the certificate
// and the key, and tells programs that it is their working folder. Bobbin's working folder is elsewhere.
const (
	// copySecrets defines a function that copies each secret $2… into the folder $1, with a dot before its name.
	copySecrets = `copy_secrets() (
  umask 077
  for name in "${@:2}"; do
    IFS= read -rd '' text <"$BOBBIN_SECRETS/$name"
    printf %s "$text" >"$1/.$name" || exit
  done
)
`
	// keyBesideWork keeps the key out of the working folder, whose files a program might publish.
	keyBesideWork = `copy_secrets "${LOCAL_DIRS%%,*}/$CONTAINER_ID" skein.crt skein.pem || exit 126
`
	// keyInWork puts the files where Skein does, beside the tmp that YARN would make, and gives the library a way there.
	keyInWork = `copy_secrets . skein.crt skein.pem skein.sh && command -p mkdir -p "$PWD-link" tmp &&
  command -p ln -sfn "$PWD" "$PWD-link/$CONTAINER_ID" || exit 126
LOCAL_DIRS+=,$PWD-link
BOBBIN_LOG_FOLDER=${LOG_DIRS%%,*}
`
	// mergeOutput writes the marker first, so that a reader of the logs never sees the file without it.
	mergeOutput = `: >"$BOBBIN_LOG_FOLDER/$BOBBIN_OUTPUT_FILE` + logs.MergedMarker + `" && exec >>"$BOBBIN_LOG_FOLDER/$BOBBIN_OUTPUT_FILE" 2>&1 || exit 126
unset -v BOBBIN_LOG_FOLDER BOBBIN_OUTPUT_FILE
`
	// standIn gives the name skein to our program, which is first on the PATH, unless the real one is there.
	standIn = `type -P skein >/dev/null || command -p ln -sf bobbin "${PATH%%:*}/skein"
`
)

// Access is how containers reach an attempt through Skein's protocol.
type Access struct {
	Address  string
	Identity rpc.Identity
}

// OutputFile returns the log file that takes the stdout of a service, or of master.script if that is empty.
func OutputFile(s *spec.Spec, service string) string {
	switch {
	case !s.SkeinRules:
		return logs.Stdout
	case service == "":
		return scriptOutput
	}
	return service + ".log"
}

// AddTo gives what Skein's library expects to the launch of a service's container, or of master.script if
// the service is empty. The launch must have the OrdinaryEnv of env already.
func (a Access) AddTo(launch *records.Launch, s *spec.Spec, service string, env spec.Env) {
	launch.Env[addressVariable] = a.Address
	launch.Secrets[rpc.CertificateFile], launch.Secrets[rpc.KeyFile] = a.Identity.Certificate, a.Identity.Key
	code := copySecrets + keyBesideWork
	if s.SkeinRules {
		launch.Secrets["skein.sh"], launch.Env[outputVariable] = launch.Secrets[agent.ScriptFile], OutputFile(s, service)
		code = copySecrets + keyInWork
		if _, assignments := split(env); len(assignments) > 0 {
			assigning, texts := agent.AssignmentCode(assignments)
			maps.Copy(launch.Env, texts)
			code += assigning
		}
		code += mergeOutput
	}
	launch.Secrets[setupFile] = []byte(code + standIn)
	launch.Command = agent.AfterSecret(setupFile, launch.Command)
}
