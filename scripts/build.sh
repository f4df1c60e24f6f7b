#!/usr/bin/env bash
# Usage: build.sh VERSION OUTPUT. Builds the static binary, for $GOOS and $GOARCH if set.
set -euo pipefail
# The tag noasm leaves out a megabyte of assembly for erasure coding, which Bobbin seldom needs.
CGO_ENABLED=0 exec go build -tags noasm -trimpath -o "$2" \
	-ldflags "-s -w -X github.com/bobbin/bobbin/internal/cli.version=$1" ./cmd/bobbin
