//go:build unix

package driver

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/records"
)

var testIdentity = sync.OnceValues(rpc.NewIdentity)

type harness struct {
	*testing.T
	cluster    *amtest.Cluster
	driver     *Driver
	address    string
	connection *rpc.Connection
}

// start serves a driver whose masters are a shell script.
func start(t *testing.T, options amtest.Options, masterScript string) *harness {
	options.AllowLeaks, options.Processes = true, true
	identity, err := testIdentity()
	require.NoError(t, err)
	h := &harness{T: t, cluster: amtest.Start(t, options)}
	h.driver = &Driver{RM: h.cluster.Client(), Identity: identity, Program: filepath.Join(t.TempDir(), "bobbin")}
	require.NoError(t, os.WriteFile(h.driver.Program, []byte("#!/bin/sh\n"+masterScript), 0o700))
	listener, err := Listen()
	require.NoError(t, err)
	h.address = listener.Addr().String()
	h.connection, err = rpc.Dial(h.address, identity)
	require.NoError(t, err)
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- h.driver.Serve(ctx, listener) }()
	t.Cleanup(func() {
		h.connection.Close()
		stop()
		assert.NoError(t, <-served)
	})
	return h
}

func try[Out, In any](h *harness, name string, in *In) (*Out, error) {
	reply, err := rpc.Caller[In, Out](h.connection, rpc.DriverService+name).CallUnary(h.Context(), connect.NewRequest(in))
	if err != nil {
		return nil, err
	}
	return reply.Msg, nil
}

func call[Out, In any](h *harness, name string, in *In) *Out {
	h.Helper()
	out, err := try[Out](h, name, in)
	require.NoError(h, err, name)
	return out
}

func refused[In any](h *harness, name string, in *In, code connect.Code, words string) {
	h.Helper()
	_, err := try[skeinpb.Empty](h, name, in)
	assert.ErrorContains(h, err, words, name)
	assert.Equal(h, code, connect.CodeOf(err), "%s: %v", name, err)
}

func oneService() *skeinpb.Spec {
	return &skeinpb.Spec{Services: map[string]*skeinpb.Service{
		"work": {Instances: 1, Script: "true", Resources: &skeinpb.Resources{MemoryMib: 64, Vcores: 1}},
	}}
}

func (h *harness) submit(s *skeinpb.Spec) records.ApplicationID {
	id, err := records.ParseApplicationID(call[skeinpb.ApplicationID](h, "submit", s).Id)
	require.NoError(h, err)
	return id
}

func (h *harness) status(id records.ApplicationID) *skeinpb.Application {
	return call[skeinpb.Application](h, "getStatus", &skeinpb.ApplicationID{Id: id.String()})
}

// running starts an application whose master is this process. Its type is "skein" unless it has another.
func (h *harness) running(app am.Application) *am.Master {
	app.Type = cmp.Or(app.Type, "skein")
	m, err := am.Unmanaged(h.Context(), h.driver.RM, app, am.Options{Host: "localhost", Port: 4321})
	require.NoError(h, err)
	h.Cleanup(func() { m.Close() })
	return m
}
