package specfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/spec"
)

func TestAVarNeitherMakesNorSpoilsAReference(t *testing.T) {
	vars := map[string]string{"dollar": "$", "name": "PWD", "whole": "$PWD"}
	for written, want := range map[string]string{
		"${{ whole }}":             "$PWD",
		"${{ dollar }}PWD":         "$PWD",
		"${{ dollar }}${{ name }}": "$PWD",
		"${{ dollar }}$PWD":        "$/work",
		"$PWD${{ name }}":          "/workPWD",
		"$${{ name }} $PWD":        "${{ name }} /work",
	} {
		s, _ := parse(t, withService(`env: {A: "`+written+`"}`), Options{Vars: vars})
		assert.Equal(t, want, spec.ParseValue(s.Services["a"].Env["A"]).Expand(map[string]string{"PWD": "/work"}), written)
	}
}

func TestALikelyReferenceThatStaysTextIsPointedOut(t *testing.T) {
	s, warnings := parse(t, withService(`env: {A: $JAVA_HOME/bin, B: "${C}", C: pa$SWORD, D: $HOME}`), Options{})
	assert.Equal(t, spec.Env{"A": "$JAVA_HOME/bin", "B": "${C}", "C": "pa$SWORD", "D": "$HOME"}, s.Services["a"].Env)
	require.Len(t, warnings, 2)
	assert.Contains(t, warnings[0].String(), "env.A: $JAVA_HOME stays text")
	assert.Contains(t, warnings[1].String(), "env.B: $C stays text")
}

func TestAReferenceToAPortOrAGangThatAServiceLacksIsPointedOut(t *testing.T) {
	const env = "\n    env: {A: $BOBBIN_PORT_HTTP $BOBBIN_WORLD_SIZE $BOBBIN_PEERS $PWD}"
	for keys, want := range map[string]int{"ports: [htpp]": 3, "ports: [http]": 2, "gang: true": 2, "gang: true\n    ports: [http]": 0} {
		s, _ := parse(t, withService(keys+env), Options{})
		assert.Len(t, EnvWarnings(s), want, keys)
	}
}
