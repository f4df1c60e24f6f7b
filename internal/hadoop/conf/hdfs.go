package conf

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
)

const (
	nameNodeKey  = "dfs.namenode.rpc-address"
	nameNodePort = "8020"
)

// HANameNodes reports whether the authority of an hdfs:// URL names a high-availability (HA) group
// of name nodes, and not a host.
func (c Conf) HANameNodes(authority string) bool {
	return len(c.List("dfs.ha.namenodes."+authority)) > 0
}

// NameNodes returns the host:port of each name node behind the authority of an hdfs:// URL, which
// is either a name service or a host.
func (c Conf) NameNodes(authority string) ([]string, error) {
	if !c.HANameNodes(authority) {
		address, err := hostPort("the name node's address", c.Get(nameNodeKey+"."+authority, authority), nameNodePort, "")
		if err != nil {
			return nil, err
		}
		return []string{address}, nil
	}
	var addresses []string
	for _, id := range c.List("dfs.ha.namenodes." + authority) {
		key := nameNodeKey + "." + authority + "." + id
		if c.Get(key, "") == "" {
			return nil, fmt.Errorf("name node %q of %s has no address: set %s", id, authority, key)
		}
		address, err := hostPort(key, c.Get(key, ""), nameNodePort, "")
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

// OwnHDFS returns the authority of the cluster's own HDFS, for when the default filesystem is
// something else. It depends on the configuration alone, so that every command makes the same choice.
func (c Conf) OwnHDFS() (string, error) {
	// These say outright which name services are not another cluster's.
	for _, key := range []string{"dfs.nameservice.id", "dfs.internal.nameservices"} {
		if own := c.authorities(c.List(key)); len(own) > 0 {
			return own[0], nil
		}
	}
	all := c.allHDFS()
	if len(all) == 0 {
		return "", errors.New("the configuration names no HDFS, in dfs.nameservices or " + nameNodeKey)
	}
	if len(all) == 1 {
		return all[0], nil
	}
	// Sites list other clusters' name services too, in order to copy data between them.
	if near := slices.DeleteFunc(slices.Clone(all), func(a string) bool { return !c.sharesHostWithRM(a) }); len(near) == 1 {
		return near[0], nil
	}
	return "", fmt.Errorf("the configuration names hdfs://%s, and no dfs.internal.nameservices says which is this cluster's",
		strings.Join(all, " and hdfs://"))
}

// NamesHDFS reports whether the authority of an hdfs:// URL comes from the configuration, and so is
// no slip of the user's.
func (c Conf) NamesHDFS(authority string) bool {
	leadsThere := func(address string) bool {
		parsed, err := url.Parse(strings.TrimSpace(address))
		return err == nil && parsed.Scheme == "hdfs" && parsed.Host == authority
	}
	for key, target := range c {
		if strings.HasPrefix(key, MountTablePrefix) && leadsThere(target) {
			return true
		}
	}
	return leadsThere(c.DefaultFS()) || c.HANameNodes(authority) || slices.Contains(c.allHDFS(), authority)
}

// allHDFS returns the authority of each HDFS whose name nodes the configuration gives.
func (c Conf) allHDFS() []string {
	all := c.authorities(slices.Concat(c.List("dfs.internal.nameservices"), c.List("dfs.nameservices")))
	// A site that has turned on HA may still have the address of its first name node.
	lone, ok := c.loneNameNode(nameNodeKey)
	if ok && !slices.ContainsFunc(all, func(authority string) bool {
		nodes, _ := c.NameNodes(authority)
		return slices.Contains(nodes, lone)
	}) {
		all = append(all, lone)
	}
	return all
}

// authorities returns how URLs name each of these name services, leaving out any with no address.
// Hadoop's clients, and so the nodes, know a service by its name only if it has HA.
func (c Conf) authorities(services []string) []string {
	var found []string
	for _, authority := range services {
		ok := c.HANameNodes(authority)
		if !ok {
			authority, ok = c.loneNameNode(nameNodeKey + "." + authority)
		}
		if ok && !slices.Contains(found, authority) {
			found = append(found, authority)
		}
	}
	return found
}

// loneNameNode returns the host:port in a property, unless it says only where a server binds.
func (c Conf) loneNameNode(key string) (string, bool) {
	address, err := hostPort(key, c.Get(key, ""), nameNodePort, anyHost)
	return address, err == nil && hostOf(address) != anyHost
}

func (c Conf) sharesHostWithRM(authority string) bool {
	// What has no proper address shares no host.
	nodes, _ := c.NameNodes(authority)
	managers, _ := c.ResourceManagers()
	return slices.ContainsFunc(nodes, func(node string) bool {
		return slices.ContainsFunc(managers, func(rm ResourceManager) bool { return strings.EqualFold(hostOf(rm.Client), hostOf(node)) })
	})
}

// hostOf returns the host of an address that hostPort made.
func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}
