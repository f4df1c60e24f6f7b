package skein

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/records"
)

func specMessage(t *testing.T, text string) *skeinpb.Spec {
	message := &skeinpb.Spec{}
	require.NoError(t, prototext.Unmarshal([]byte(text), message))
	return message
}

func TestASpecComesBackAsItWasSubmitted(t *testing.T) {
	local := filepath.Join(t.TempDir(), "100% #1?.zip")
	require.NoError(t, os.WriteFile(local, nil, 0o600))
	submitted := specMessage(t, `
		name: "n" queue: "q" user: "u" node_label: "ssd" max_attempts: 3 tags: ["a", "b"] file_systems: "hdfs://other:1"
		acls {enable: true view_users: "a" view_groups: "b" modify_users: "c" modify_groups: "d" ui_users: "e"}
		master {
			log_level: DEBUG resources {memory_mib: 100 vcores: 2} script: "lead" env {key: "A" value: "$B"}
			files {key: "f" value {source {scheme: "file" path: "`+local+`"} visibility: PRIVATE}}
		}
		services {key: "db" value {resources {memory_mib: 1 vcores: 1} script: "db" node_label: "gpu"}}
		services {key: "web" value {
			instances: 2 node_label: "ssd" nodes: "a" racks: "/r" relax_locality: true max_restarts: -1 allow_failures: true
			resources {memory_mib: 128 vcores: 2 gpus: 3 fpgas: 4} script: "serve" depends: "db"
			files {key: "env" value {source {scheme: "hdfs" host: "nn" port: 8020 path: "/a b%.zip"} type: ARCHIVE size: 5 modified_millis: 6}}
			files {key: "here" value {source {scheme: "hdfs" path: "/x"} visibility: APPLICATION}}
		}}`)
	s, err := SpecFrom(submitted, rpc.Identity{Certificate: []byte("c"), Key: []byte("k")})
	require.NoError(t, err)
	assert.Equal(t, "hdfs://nn:8020/a b%.zip", s.Services["web"].Files["env"].Source)
	assert.Equal(t, spec.Security{CertBytes: "c", KeyBytes: "k"}, s.Master.Security)
	assert.True(t, proto.Equal(submitted, Message(s)), "%v", Message(s))
}

func TestABadSpecIsInvalid(t *testing.T) {
	for text, want := range map[string]string{
		``:                    "neither a service nor",
		`services {key: "a"}`: "services.a",
		`master {script: "x" security {key_text: "k"}}`:                                                         "exactly one of cert_file and cert_bytes",
		`master {script: "x" files {key: "f"}}`:                                                                 "master.files.f",
		`master {script: "x" files {key: "f" value {source {scheme: "file" path: "/no"} visibility: PRIVATE}}}`: "/no",
	} {
		_, err := SpecFrom(specMessage(t, text), rpc.Identity{})
		assert.ErrorIs(t, err, records.ErrInvalid, text)
		assert.ErrorContains(t, err, want)
	}
}

func TestACommandIsShownAsAScript(t *testing.T) {
	assert.Equal(t, `exec 'echo' 'it'\''s $A'`, scriptOf(&spec.Service{Command: []string{"echo", "it's $A"}}))
}

func TestTheIdentityIsTheSpecsOrTheUsersOrAFreshOne(t *testing.T) {
	config := t.TempDir()
	t.Setenv("SKEIN_CONFIG", config)
	shipped := func(security spec.Security) (rpc.Identity, error) {
		files, err := IdentityFiles(&spec.Spec{Skein: true, Master: spec.Master{Security: security}})
		if err != nil {
			return rpc.Identity{}, err
		}
		return rpc.Identity{Certificate: files[0].Content, Key: files[1].Content}, nil
	}
	fresh, err := shipped(spec.Security{})
	require.NoError(t, err)
	users, err := rpc.NewIdentity()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(config, rpc.CertificateFile), users.Certificate, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(config, rpc.KeyFile), users.Key, 0o600))

	found, err := shipped(spec.Security{})
	require.NoError(t, err)
	assert.Equal(t, users, found)
	found, err = shipped(securityOf(fresh))
	require.NoError(t, err)
	assert.Equal(t, fresh, found)
	_, err = shipped(spec.Security{CertBytes: string(fresh.Certificate), KeyFile: filepath.Join(config, rpc.KeyFile)})
	assert.ErrorContains(t, err, "master.security: the certificate and key for Skein's protocol cannot be used")

	files, err := IdentityFiles(&spec.Spec{})
	require.NoError(t, err)
	assert.Empty(t, files, "no key is shipped unless the spec asks")
}
