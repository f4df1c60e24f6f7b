package yarntest

// The variants that change how logs are aggregated. Each implies Aggregation.
const (
	IFile   Variant = "ifile"
	Rolling Variant = "rolling"
)
