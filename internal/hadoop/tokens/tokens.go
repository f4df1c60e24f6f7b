// Package tokens reads and writes Hadoop's token files. A token is a credential that a server
// issues so that a process without a Kerberos ticket can act for a user or an application. A node
// manager hands each container its tokens in such a file.
package tokens

import (
	"fmt"
	"os"
	"slices"
)

// FileVariable is the environment variable that names a container's token file.
const FileVariable = "HADOOP_TOKEN_FILE_LOCATION"

// The kinds of token that Bobbin handles.
const (
	KindMaster = "YARN_AM_RM_TOKEN"
	KindHDFS   = "HDFS_DELEGATION_TOKEN"
	KindRM     = "RM_DELEGATION_TOKEN"
)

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

// FromEnvironment reads the file that FileVariable names. If the variable is unset, there are no
// credentials and no error.
func FromEnvironment() (Credentials, error) {
	path := os.Getenv(FileVariable)
	if path == "" {
		return Credentials{}, nil
	}
	return ReadFile(path)
}
