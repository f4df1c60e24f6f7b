package records_test

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func TestIDsAreSpelledAsYARNSpellsThem(t *testing.T) {
	app := records.ApplicationID{ClusterTime: 1700000000000, Sequence: 7}
	attempt := records.AttemptID{Application: app, Number: 2}
	assert.Equal(t, "application_1700000000000_0007", app.String())
	assert.Equal(t, "appattempt_1700000000000_0007_000002", attempt.String())
	for text, id := range map[string]records.ContainerID{
		"container_1700000000000_0007_02_000003":             records.NewContainerID(attempt, 0, 3),
		"container_e05_1700000000000_0007_02_000003":         records.NewContainerID(attempt, 5, 3),
		"container_e123_1700000000000_0007_02_1099511627775": records.NewContainerID(attempt, 123, 1<<40-1),
	} {
		assert.Equal(t, text, id.String())
		parsed, err := records.ParseContainerID(text)
		require.NoError(t, err)
		assert.Equal(t, id, parsed)
	}

	type ids struct {
		App     records.ApplicationID
		Attempt records.AttemptID
	}
	data, err := json.Marshal(ids{app, attempt})
	require.NoError(t, err)
	var decoded ids
	require.NoError(t, json.Unmarshal(data, &decoded))
	assert.Equal(t, ids{app, attempt}, decoded)
}

func TestMalformedIDsAreRefused(t *testing.T) {
	for _, text := range []string{"", "application_1", "application_1_2_3", "application_1_-2", "application_1_+2", "application_1_2_", "application_1_4294967296", "job_1_2"} {
		_, err := records.ParseApplicationID(text)
		assert.ErrorContains(t, err, "is not an application id", text)
	}
	for _, text := range []string{"container_1_2_3", "container_e_1_2_3_4", "container_ex_1_2_3_4", "container_1_2_3_1099511627776", "container_e1_1_2_3"} {
		_, err := records.ParseContainerID(text)
		assert.ErrorContains(t, err, "is not a container id", text)
	}
}

func TestResourceArithmeticLeavesItsOperandsAlone(t *testing.T) {
	gpu := records.Resource{MemoryMiB: 1024, VCores: 1, Named: map[string]int64{"gpu": 1}}
	plain := records.Resource{MemoryMiB: 100, VCores: 2}

	assert.Equal(t, "3 GiB, 3 vcores, 3 gpu", gpu.Times(3).String())
	assert.Equal(t, plain, plain.Add(gpu).Sub(gpu))
	assert.Equal(t, "1 GiB, 1 vcore, 1 gpu", gpu.String())
	assert.False(t, gpu.FitsIn(plain.Times(100)))
	assert.True(t, gpu.FitsIn(gpu.Add(plain)))
	assert.True(t, records.Resource{Named: map[string]int64{"gpu": 0}}.IsZero())
	assert.False(t, records.Resource{Named: map[string]int64{"gpu": -1}}.IsZero())
}

func TestImpossibleRequestsNameTheCause(t *testing.T) {
	small := records.Resource{MemoryMiB: 1}
	require.NoError(t, records.Request{Resource: small, Priority: math.MaxInt32}.Validate())
	for cause, request := range map[string]records.Request{
		"memory must be":      {},
		"vcores cannot be -1": {Resource: records.Resource{MemoryMiB: 1, VCores: -1}},
		"priority must be":    {Resource: small, Priority: -1},
		"needs a host":        {Resource: small, Strict: true},
		`empty or "*"`:        {Resource: small, Racks: []string{"*"}},
		`resource "gpu"`:      {Resource: records.Resource{MemoryMiB: 1, Named: map[string]int64{"gpu": -1}}},
	} {
		err := request.Validate()
		assert.ErrorIs(t, err, records.ErrInvalidResource)
		assert.ErrorContains(t, err, cause)
	}
}

func TestImpossibleLaunchesNameTheCause(t *testing.T) {
	run := []string{"true"}
	require.NoError(t, records.Launch{Command: run, Files: []records.LaunchFile{{Name: "bin/tool", URL: "file:///t"}}}.Validate())
	for cause, launch := range map[string]records.Launch{
		"command is empty":     {},
		"argument 1":           {Command: []string{"echo", "a\x00"}},
		`"A=B" cannot`:         {Command: run, Env: map[string]string{"A=B": ""}},
		`"../up" cannot`:       {Command: run, Files: []records.LaunchFile{{Name: "../up", URL: "file:///t"}}},
		`"/root" cannot`:       {Command: run, Files: []records.LaunchFile{{Name: "/root", URL: "file:///t"}}},
		"has no URL":           {Command: run, Files: []records.LaunchFile{{Name: "a"}}},
		"two files are called": {Command: run, Files: []records.LaunchFile{{Name: "a", URL: "file:///t"}, {Name: "a", URL: "file:///u"}}},
	} {
		err := launch.Validate()
		assert.ErrorIs(t, err, records.ErrInvalid)
		assert.ErrorContains(t, err, cause)
	}
}

func TestPrintingAContainerShowsNoSecret(t *testing.T) {
	container := records.Container{Token: records.Token{Password: []byte{201, 202}, Kind: "ContainerToken"}}
	assert.Contains(t, fmt.Sprintf("%+v", container), "Token:token(ContainerToken)}")
}

func Example() {
	request := records.Request{
		Resource: records.Resource{MemoryMiB: 2048, VCores: 2, Named: map[string]int64{"yarn.io/gpu": 1}},
		Hosts:    []string{"node1"},
	}
	fmt.Println(request.Resource, "at priority", request.Priority)
	fmt.Println(records.ExitPreempted)
	// Output:
	// 2 GiB, 2 vcores, 1 yarn.io/gpu at priority 0
	// exit -102 (preempted)
}
