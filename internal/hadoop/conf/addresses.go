package conf

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strings"
)

const rmPrefix = "yarn.resourcemanager."

// ResourceManager says where one resource manager listens.
type ResourceManager struct {
	ID        string // its id in an HA group; empty without HA
	Client    string // host:port of the client protocol
	Scheduler string // host:port of the master protocol
	Web       string // base URL of the web endpoints, with no trailing slash
}

// ResourceManagers returns the cluster's resource managers, in the order to try them.
func (c Conf) ResourceManagers() ([]ResourceManager, error) {
	ids := []string{""}
	if c.Bool(rmPrefix+"ha.enabled", false) {
		if ids = c.List(rmPrefix + "ha.rm-ids"); len(ids) == 0 {
			return nil, fmt.Errorf("%sha.enabled is true, but %sha.rm-ids is not set", rmPrefix, rmPrefix)
		}
	}
	managers := make([]ResourceManager, len(ids))
	for i, id := range ids {
		var err error
		if managers[i], err = c.resourceManager(id); err != nil {
			return nil, err
		}
	}
	return managers, nil
}

func (c Conf) resourceManager(id string) (ResourceManager, error) {
	client, err := c.rmAddress(id, "address", "8032", "")
	if err != nil {
		return ResourceManager{}, err
	}
	// Client-side files often name only the client address; its host is then the best guess.
	host := hostOf(client)
	scheme, webKey, webPort := "http", "webapp.address", "8088"
	if c.HTTPS() {
		scheme, webKey, webPort = "https", "webapp.https.address", "8090"
	}
	scheduler, schedulerErr := c.rmAddress(id, "scheduler.address", "8030", host)
	web, webErr := c.rmAddress(id, webKey, webPort, host)
	return ResourceManager{ID: id, Client: client, Scheduler: scheduler, Web: scheme + "://" + web},
		cmp.Or(schedulerErr, webErr)
}

// rmAddress resolves one of a resource manager's addresses: its own property, or else the
// resource manager's host name with the service's usual port.
func (c Conf) rmAddress(id, service, port, knownHost string) (string, error) {
	suffix := ""
	if id != "" {
		suffix = "." + id
	}
	key, hostKey := rmPrefix+service+suffix, rmPrefix+"hostname"+suffix
	if value := c.Get(key, ""); value != "" {
		return hostPort(key, value, port, knownHost)
	}
	host := c.Get(hostKey, "")
	if host == "" && knownHost == "" && id != "" {
		return "", fmt.Errorf("resource manager %q has no address: set %s or %s", id, hostKey, key)
	}
	return hostPort(hostKey, cmp.Or(host, anyHost), port, knownHost)
}

// anyHost is Hadoop's default host name, which its clients take to mean this machine.
const anyHost = "0.0.0.0"

// hostPort checks an address and completes it with a port, and with a host that can be dialled.
func hostPort(key, value, defaultPort, knownHost string) (string, error) {
	if strings.Contains(value, "${") {
		return "", fmt.Errorf("%s is %q, which uses a variable that is not set", key, value)
	}
	address := value
	if !strings.Contains(address, "://") {
		address = "//" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" {
		return "", fmt.Errorf("%s is %q, which is not HOST or HOST:PORT", key, value)
	}
	host := parsed.Hostname()
	if host == anyHost {
		host = cmp.Or(knownHost, "localhost")
	}
	return net.JoinHostPort(host, cmp.Or(parsed.Port(), defaultPort)), nil
}

// DefaultFS returns the URL of the default filesystem.
func (c Conf) DefaultFS() string {
	value := c.Get("fs.defaultFS", "file:///")
	if value == "local" {
		return "file:///"
	}
	if !strings.Contains(value, "/") {
		return "hdfs://" + value // the oldest form: a bare HOST:PORT
	}
	return value
}
