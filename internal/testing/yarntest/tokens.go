package yarntest

// These variants go with Secure.
const (
	// ShortTokens makes delegation tokens end after a minute, and lapse in 25 s unless they are renewed.
	ShortTokens Variant = "shorttokens"
	// ReplacedTokens lets the resource manager fetch new HDFS tokens for its nodes.
	ReplacedTokens Variant = "replacedtokens"
)
