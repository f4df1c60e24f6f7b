#!/usr/bin/env bash
# Usage: dist.sh VERSION FOLDER OS/ARCH...  Builds an archive and a wheel per platform, and their checksums.
set -euo pipefail
version=$1 folder=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$folder"
GOOS='' GOARCH='' go build -C tools -o "$work/wheel" ./wheel

built=()
for platform in "$@"; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	name=bobbin_${version//\//-}_${GOOS}_${GOARCH}
	scripts/build.sh "$version" "$work/$name/bobbin$(go env GOEXE)"
	# YARN's nodes cannot run this build, so it ships the one that it finds beside itself.
	if [ "$GOOS" != linux ]; then
		[ -e "$work/for-nodes" ] || GOOS=linux GOARCH=amd64 scripts/build.sh "$version" "$work/for-nodes"
		cp "$work/for-nodes" "$work/$name/bobbin-linux"
	fi
	wheel=$("$work/wheel" "$version" "$platform" "$folder" "$work/$name"/*)
	cp -R LICENSE README.md CHANGELOG.md docs examples "$work/$name/"
	tar -C "$work" -czf "$folder/$name.tar.gz" "$name"
	built+=("$name.tar.gz" ${wheel:+"$wheel"})
done
cd "$folder"
shasum -a 256 "${built[@]}" | tee SHA256SUMS
