package conf

import "cmp"

// formerNames gives the deprecated name of each property that concerns a client and has one.
var formerNames = map[string]string{
	"fs.defaultFS":                      "fs.default.name",
	"fs.permissions.umask-mode":         "dfs.umaskmode",
	"dfs.blocksize":                     "dfs.block.size",
	"dfs.bytes-per-checksum":            "io.bytes.per.checksum",
	"dfs.client.socket-timeout":         "dfs.socket.timeout",
	"dfs.client-write-packet-size":      "dfs.write.packet.size",
	"dfs.namenode.http-address":         "dfs.http.address",
	"dfs.namenode.https-address":        "dfs.https.address",
	"dfs.nameservices":                  "dfs.federation.nameservices",
	"dfs.nameservice.id":                "dfs.federation.nameservice.id",
	"hadoop.security.key.provider.path": "dfs.encryption.key.provider.uri",
}

var currentNames = func() map[string]string {
	names := map[string]string{}
	for current, former := range formerNames {
		names[former] = current
	}
	return names
}()

func currentName(key string) string { return cmp.Or(currentNames[key], key) }

// defaults holds the values from Hadoop's built-in files that site files refer to. They serve only
// such references: whoever reads a property gives its default.
var defaults = map[string]string{
	"fs.defaultFS":                   "file:///",
	"hadoop.tmp.dir":                 "/tmp/hadoop-${user.name}",
	"hadoop.rpc.protection":          "authentication",
	"hadoop.security.authentication": "simple",

	"dfs.blocksize":            "134217728",
	"dfs.http.policy":          "HTTP_ONLY",
	"dfs.replication":          "3",
	"dfs.user.home.dir.prefix": "/user",

	"yarn.http.policy":                           "HTTP_ONLY",
	"yarn.nodemanager.hostname":                  anyHost,
	"yarn.nodemanager.local-dirs":                "${hadoop.tmp.dir}/nm-local-dir",
	"yarn.nodemanager.remote-app-log-dir":        "/tmp/logs",
	"yarn.nodemanager.remote-app-log-dir-suffix": "logs",
	"yarn.nodemanager.webapp.address":            "${yarn.nodemanager.hostname}:8042",
	"yarn.resourcemanager.address":               "${yarn.resourcemanager.hostname}:8032",
	"yarn.resourcemanager.am.max-attempts":       "2",
	"yarn.resourcemanager.hostname":              anyHost,
	"yarn.resourcemanager.scheduler.address":     "${yarn.resourcemanager.hostname}:8030",
	"yarn.resourcemanager.webapp.address":        "${yarn.resourcemanager.hostname}:8088",
	"yarn.resourcemanager.webapp.https.address":  "${yarn.resourcemanager.hostname}:8090",
	"yarn.timeline-service.hostname":             anyHost,
	"yarn.timeline-service.webapp.address":       "${yarn.timeline-service.hostname}:8188",
}
