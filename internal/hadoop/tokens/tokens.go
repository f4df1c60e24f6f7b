// Package tokens reads and writes Hadoop's token files. A token is a credential that a server
// issues so that a process without a Kerberos ticket can act for a user or an application. A node
// manager hands each container its tokens in such a file.
package tokens

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// FileVariable is the environment variable that names a container's token file. A workflow
// scheduler such as Oozie may list several in it, with commas between them.
const FileVariable = "HADOOP_TOKEN_FILE_LOCATION"

// The kinds of token that Bobbin handles.
const (
	KindMaster = "YARN_AM_RM_TOKEN"
	KindHDFS   = "HDFS_DELEGATION_TOKEN"
	KindRM     = "RM_DELEGATION_TOKEN"
	KindKMS    = "kms-dt"
)

// MasterOnly is the alias of the delegation token with which a master asks about nodes and queues.
// It also starts the alias of any other token or secret of Bobbin's that no worker may have.
const MasterOnly = "bobbin.master"

// LaunchScript is the alias of the secret in which a container's own launch travels.
const LaunchScript = "bobbin.launch"

// webKeys starts the aliases of the keys and passwords with which a master serves its page over
// TLS. A node unpacks them for any container that has them.
const webKeys = "yarn.application.am."

// applicationKinds are the tokens that stand for one application or container, and not for its user.
var applicationKinds = []string{KindMaster, "NMToken", "ContainerToken", "Localizer", "YARN_CLIENT_TOKEN", "mapreduce.job", "tez.job"}

// Token proves an identity to one service.
type Token struct {
	Alias      string // its key in a token file; Marshal uses Service when this is empty
	Identifier []byte
	Password   []byte
	Kind       string
	Service    string
}

// String names the token without its password, so that logging one is harmless.
func (t Token) String() string { return fmt.Sprintf("%s for %q", t.Kind, t.Service) }

// Serves reports whether the token is for a server that goes by any of the given names. A resource
// manager's token lists the addresses of all in its group, and one match is enough.
func (t Token) Serves(names ...string) bool {
	services := []string{t.Service}
	if t.Kind == KindRM {
		services = strings.Split(t.Service, ",")
	}
	return slices.ContainsFunc(services, func(service string) bool { return slices.Contains(names, service) })
}

// StandsForUser reports whether the token would also serve another application of the same user.
func (t Token) StandsForUser() bool { return !slices.Contains(applicationKinds, t.Kind) }

func (t Token) alias() string { return cmp.Or(t.Alias, t.Service) }

// Secret is a named key that travels beside the tokens.
type Secret struct {
	Alias string
	Value []byte
}

// String names the secret without its value.
func (s Secret) String() string { return fmt.Sprintf("secret %q", s.Alias) }

// Credentials is the content of a token file.
type Credentials struct {
	Tokens  []Token
	Secrets []Secret
}

// Find returns the first token of a kind. It goes by kind, and not by service, because the master's
// token names no service.
func (c Credentials) Find(kind string) (Token, bool) {
	for _, token := range c.Tokens {
		if token.Kind == kind {
			return token, true
		}
	}
	return Token{}, false
}

// Without returns the credentials less every token of a kind.
func (c Credentials) Without(kind string) Credentials {
	c.Tokens = slices.DeleteFunc(slices.Clone(c.Tokens), func(t Token) bool { return t.Kind == kind })
	return c
}

// With returns the credentials and more tokens. Each replaces any that has its alias, or its kind
// and service, since Hadoop would use only one of the two.
func (c Credentials) With(more ...Token) Credentials {
	c.Tokens = slices.Clone(c.Tokens)
	for _, added := range more {
		c.Tokens = append(slices.DeleteFunc(c.Tokens, func(t Token) bool {
			return t.alias() == added.alias() || t.Kind == added.Kind && t.Service == added.Service
		}), added)
	}
	return c
}

// Secret returns the value of a secret, or nil.
func (c Credentials) Secret(alias string) []byte {
	for _, secret := range slices.Backward(c.Secrets) {
		if secret.Alias == alias {
			return secret.Value
		}
	}
	return nil
}

// ForWorkers returns the credentials less all with which a worker could act as the master.
func (c Credentials) ForWorkers() Credentials {
	c.Tokens = slices.DeleteFunc(slices.Clone(c.Tokens), func(t Token) bool {
		return t.Kind == KindMaster || strings.HasPrefix(t.Alias, MasterOnly)
	})
	c.Secrets = slices.DeleteFunc(slices.Clone(c.Secrets), func(s Secret) bool {
		return strings.HasPrefix(s.Alias, MasterOnly) || strings.HasPrefix(s.Alias, webKeys) || s.Alias == LaunchScript
	})
	return c
}

// ReadFile reads a token file.
func ReadFile(path string) (Credentials, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Credentials{}, fmt.Errorf("reading tokens: %w", err)
	}
	credentials, err := Parse(data)
	if err != nil {
		return Credentials{}, fmt.Errorf("%s: %w", path, err)
	}
	return credentials, nil
}

// ReadFiles reads a list of token files in the form of FileVariable. As in Hadoop, a later file's
// token replaces an earlier one's, and a file that does not exist is passed over. It is an error if
// none of them exists. An empty list gives no credentials.
func ReadFiles(list string) (Credentials, error) {
	var all Credentials
	var absent error
	found := false
	for path := range strings.SplitSeq(list, ",") {
		if path = strings.TrimSpace(path); path == "" {
			continue
		}
		credentials, err := ReadFile(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			absent = errors.Join(absent, err)
		case err != nil:
			return Credentials{}, err
		case !found:
			all, found = credentials, true
		default:
			all = all.With(credentials.Tokens...)
			all.Secrets = append(all.Secrets, credentials.Secrets...)
		}
	}
	if found {
		return all, nil
	}
	return Credentials{}, absent
}

// FromEnvironment reads the files that FileVariable names. If the variable is unset, there are no
// credentials and no error.
func FromEnvironment() (Credentials, error) { return ReadFiles(os.Getenv(FileVariable)) }
