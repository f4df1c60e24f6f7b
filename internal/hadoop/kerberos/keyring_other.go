//go:build !linux

package kerberos

import "errors"

func openKeyring(string) (collection, error) {
	return collection{}, errors.New("only Linux has keyrings")
}
