package staging

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/records"
)

// freshTokensFile, among a container's secrets, holds tokens that are newer than those it was launched
// with. The node's own file is left alone, since the launch travels in it.
const freshTokensFile = "fresh-tokens"

// SaveFreshTokens keeps a token file for this container's later use of the staging folder, and returns
// when the first of its tokens ends.
func SaveFreshTokens(file []byte) (end time.Time, err error) {
	credentials, err := tokens.Parse(file)
	if err != nil {
		return end, err
	}
	first, found := credentials.FirstToEnd()
	if !found {
		return end, errors.New("the master's token file has no delegation token")
	}
	path := filepath.Join(os.Getenv(records.SecretsVariable), freshTokensFile)
	if err := os.WriteFile(path+".new", file, 0o600); err != nil {
		return end, err
	}
	return first.End, os.Rename(path+".new", path)
}

// containersTokenFile returns the path of the newest tokens that this container has.
func containersTokenFile() string {
	fresh := filepath.Join(os.Getenv(records.SecretsVariable), freshTokensFile)
	if _, err := os.Stat(fresh); err != nil || !filepath.IsAbs(fresh) {
		fresh = ""
	}
	return cmp.Or(fresh, os.Getenv(tokens.FileVariable))
}
