package yarnfile

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/spec"
)

const thisHost = "${THIS_HOST}"

// readiness translates the component's check. Hadoop's default one passes once a container has started,
// which is also when an instance with no check is ready.
func (d *draft) readiness() {
	d.property(d.component, "default-readiness-check.enabled")
	interval := d.duration(d.property(nil, "readiness-check-interval.seconds"), 0, time.Second)
	if d.check == nil {
		return
	}
	d.origins[d.key+".ready"] = d.check.at
	switch d.check.kind {
	case "PORT":
		d.out.Ready = d.portCheck()
	case "HTTP":
		d.out.Ready = d.httpCheck()
	}
	if d.out.Ready != nil && !interval.IsZero() {
		d.out.Ready.Interval = interval
	}
	for _, name := range d.check.properties.names() {
		switch f := d.check.properties[name]; {
		case d.used[f.at.Key], name == "dns.check.enabled" && !isTrue(f):
		case strings.HasPrefix(name, "dns."):
			d.warn(f.at, "ignored: there is no registry DNS to wait for")
		case name == "timeout":
			d.warn(f.at, "ignored: one try may take 30 s")
		default:
			d.warn(f.at, "ignored: a %s check has no such property", cmp.Or(d.check.kind, "DEFAULT"))
		}
	}
}

func (d *draft) checkProperty(name string) field {
	f := field{d.check.properties[name].text, d.check.at.Child("properties").Child(name)}
	d.used[f.at.Key] = true
	return f
}

func (d *draft) portCheck() *spec.Check {
	written := d.checkProperty("port")
	if written.text == "" {
		d.require(written.at, "the port to connect to")
	}
	check, port := spec.NewReady(), d.number(written, 1, 1, math.MaxUint16)
	if d.hasOwnNetwork() {
		check.Script = fmt.Sprintf(`: <"/dev/tcp/$%s/%d"`, d.hostVariable(), port)
	} else {
		check.Port.Number = port
	}
	return check
}

func (d *draft) httpCheck() *spec.Check {
	written := d.checkProperty("url")
	least, most := d.number(d.checkProperty("min.success"), 200, 0, math.MaxInt32), d.number(d.checkProperty("max.success"), 299, 0, math.MaxInt32)
	const standIn = "this-host.invalid"
	address, err := url.Parse(strings.ReplaceAll(written.text, thisHost, standIn))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		d.require(written.at, "a URL such as http://"+thisHost+":8080/health, with no other variable in its host or port")
		return nil
	}
	check := spec.NewReady()
	isPlain := address.Scheme == "http" && address.User == nil && address.Hostname() == standIn && strings.Count(written.text, thisHost) == 1
	if isPlain && least == 200 && most == 299 && !d.hasOwnNetwork() {
		check.Port.Number, _ = strconv.Atoi(cmp.Or(address.Port(), "80")) // Parse has seen digits, and the spec's checks bound them.
		check.HTTP = address.RequestURI()
		return check
	}
	var target spec.Value
	for i, text := range strings.Split(written.text, thisHost) {
		if i > 0 {
			target = append(target, reference(d.hostVariable())...)
		}
		target = append(target, literal(text)...)
	}
	d.warn(d.check.at, "this check needs curl in the container, since it is more than a GET from the instance's node that must give 2xx")
	check.Script = fmt.Sprintf("code=$(curl -gsSL --noproxy '*' -o /dev/null -w '%%{http_code}' %s) || exit\n"+
		"echo \"HTTP $code\"\n((code >= %d && code <= %d))\n", word(target), least, most)
	return check
}
