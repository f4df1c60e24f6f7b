package records

import "fmt"

// String leaves out the credentials and the secrets.
func (l Launch) String() string {
	type fields Launch // Without the methods, printing it does not call String again.
	l.Credentials, l.Secrets = nil, nil
	return fmt.Sprintf("%+v", fields(l))
}

// GoString is String.
func (l Launch) GoString() string { return l.String() }
