package yarntest

// The variants of HDFS.
const (
	// DataNodes runs three data nodes, with three replicas of each block.
	DataNodes Variant = "datanodes"
	// Batched has blocks of 1 MiB, which data nodes report once a second.
	Batched Variant = "batched"
	// Erasure is DataNodes, with the erasure-coded folder /erasure.
	Erasure Variant = "erasure"
	// KMS runs a key server, with the encryption zones /zone, and /locked whose key nobody may use.
	KMS Variant = "kms"
)

// The further daemons of those variants.
const (
	DataNode2 Daemon = "dn2"
	DataNode3 Daemon = "dn3"
	KeyServer Daemon = "kms"
)
