package yarntest

// Attributes gives each node the attribute nm.yarn.io/host, whose value is its host.
const Attributes Variant = "attributes"
