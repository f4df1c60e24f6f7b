package yarntest

// The variants that concern TLS.
const (
	// CNOnly gives HTTPS a certificate that has the host's name only as its common name.
	CNOnly Variant = "cnonly"
	// Strict has the web proxy call masters only over TLS.
	Strict Variant = "strict"
)
