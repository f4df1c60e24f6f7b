#!/usr/bin/env bash
# Usage: dist.sh VERSION FOLDER OS/ARCH...  Builds an archive per platform, and their checksums.
set -euo pipefail
version=$1 folder=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$folder"

archives=()
for platform in "$@"; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	name=bobbin_${version}_${GOOS}_${GOARCH}
	scripts/build.sh "$version" "$work/$name/bobbin$(go env GOEXE)"
	cp -R LICENSE README.md docs examples "$work/$name/"
	tar -C "$work" -czf "$folder/$name.tar.gz" "$name"
	archives+=("$name.tar.gz")
done
cd "$folder"
shasum -a 256 "${archives[@]}" | tee SHA256SUMS
