#!/usr/bin/env bash
# Checks that the committed tree works outside this checkout: from an archive,
# from a wheel, from a clone, through "go install", and as a library of another module.
set -euo pipefail
module=github.com/bobbin/bobbin version=v0.0.0-check
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone --quiet "file://$PWD" "$work/clone"

# A user with no cluster of their own. Go's caches stay where they are.
eval "$(go env | grep -E '^GO(CACHE|MODCACHE|PATH|ENV)=' | sed 's/^/export /')"
export HOME=$work/home XDG_CONFIG_HOME=$work/home/config XDG_CACHE_HOME=$work/home/cache
export GIT_CONFIG_GLOBAL=$work/gitconfig
unset BOBBIN_CLUSTER

says_hello() {
	local output
	output=$("$@" run examples/hello.yaml)
	[ "$(grep -c 'hello from greet' <<<"$output")" = 3 ] || { echo "unexpected output: $output" >&2; return 1; }
}

# Runs go with the settings of build.sh, so that the steps share what is compiled. Modules stay writable for the clean-up.
cached_go() {
	CGO_ENABLED=0 GOFLAGS="$(go env GOFLAGS) -trimpath -tags=noasm -modcacherw" go "$@"
}

echo "from a clone"
cd "$work/clone"
says_hello cached_go run ./cmd/bobbin

echo "from an archive"
scripts/dist.sh "$version" "$work/dist" "$(go env GOOS)/$(go env GOARCH)"
cd "$work/dist"
shasum -a 256 -c SHA256SUMS
tar -xzf ./*.tar.gz
cd ./*/
grep -F "$version" <<<"$(./bobbin version)"
grep -F CGO_ENABLED=0 <<<"$(go version -m ./bobbin)"
says_hello ./bobbin
bobbin=$PWD/bobbin

echo "from a wheel"
go test -C "$work/clone/tools" ./wheel
python3 -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet --no-index --disable-pip-version-check "$work"/dist/*.whl
cmp "$bobbin" "$work/venv/bin/bobbin"
PATH=$work/venv/bin:/usr/bin:/bin says_hello bobbin

echo "through go install"
git -C "$work/clone" tag "$version"
git config --global "url.file://$work/clone.insteadOf" "https://$module"
# The made-up version must stay out of the real module cache, which here only supplies the dependencies.
GOPROXY=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
export GOPROXY GOMODCACHE=$work/modules GOPRIVATE=$module
GOBIN=$work/installed cached_go install "$module/cmd/bobbin@$version"
grep -F "$version" <<<"$("$work/installed/bobbin" version)"
says_hello "$work/installed/bobbin"

echo "from another module"
cp -R "$work/clone/examples/master" "$work/user"
cd "$work/user"
go mod init example.com/user
cached_go get -t . "$module/am@$version"
cached_go test ./...
cached_go build -o master .
grep -F 'hello from worker 2' <<<"$("$bobbin" run --master ./master)"
