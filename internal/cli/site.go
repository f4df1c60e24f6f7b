package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// chosenSite is the cluster that a spec is read for. It does not use the command's connection, which
// must wait until the spec has said which user to act for. Most specs never need it resolved.
type chosenSite func() (site.Config, error)

func (c *cli) chosenSite() chosenSite {
	options := site.Config(c.options)
	return sync.OnceValues(func() (site.Config, error) {
		cfg, err := site.Resolve(options)
		if !cfg.Capabilities().NeedsHadoopLogin {
			err = nil // It has no settings to read, and need not be running yet.
		}
		return cfg, err
	})
}

// Setting implements yarnfile.Site. A command that needs the cluster reports a broken configuration when it connects.
func (s chosenSite) Setting(name string) string {
	cfg, _ := s()
	return conf.Conf(cfg.HadoopConf).Get(name, "")
}

// Locate implements yarnfile.Site.
func (s chosenSite) Locate(path string) (string, error) {
	cfg, err := s()
	if err != nil {
		return "", err
	}
	return staging.Locate(cfg, path)
}

// Open implements yarnfile.Site. The site's own limit on retries bounds it.
func (s chosenSite) Open(address string) (io.ReadCloser, error) {
	cfg, err := s()
	if err != nil {
		return nil, err
	}
	return staging.OpenFile(context.Background(), cfg, address)
}

// checkRuntimes refuses the variables that ask for an image, if the cluster would run the command without it.
func (s chosenSite) checkRuntimes(app *spec.Spec) error {
	var problems yamlfile.Problems
	look := func(key string, env spec.Env) {
		asking := slices.DeleteFunc(slices.Sorted(maps.Keys(env)), func(name string) bool {
			return !strings.HasPrefix(name, spec.RuntimePrefix) || name == spec.RuntimePrefix+"TYPE" && env[name] == "default"
		})
		if len(asking) == 0 {
			return
		}
		if cfg, _ := s(); !cfg.Capabilities().RunsImages {
			problems = append(problems, yamlfile.Problem{Key: key + ".env." + asking[len(asking)-1], Message: fmt.Sprintf(
				"the embedded cluster cannot run a Docker or runC image, which the %s* variables ask for, as a Yarnfile's DOCKER artifact does; "+
					"use --cluster yarn, or leave them out to run the command on this machine", spec.RuntimePrefix)})
		}
	}
	look("master", app.Master.Env)
	for _, name := range app.ServiceNames() {
		look("services."+name, app.Services[name].Env)
	}
	if len(problems) > 0 {
		return problems
	}
	return nil
}
