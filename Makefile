VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
SIMULATION_SEEDS ?= 20000
CHAOS_SEEDS ?= 750
RECONCILER_SEEDS ?= 3000
COMMAND_SEEDS ?= 20
GROWTH ?= 100
ROW ?= .*
HADOOP_VERSIONS ?= 2.10.2 3.1.4 3.2.4 3.3.6 3.4.2
TAGS := yarn,yarnsecure,yarnmatrix,browser,examples
CLUSTER := testdata/yarn/cluster.sh
SKEIN := internal/testing/skein

.PHONY: build test lint soak bench bench-hdfs dist test-dist test-browser test-examples yarn-up yarn-down test-yarn test-yarn-secure test-yarn-matrix bench-yarn bench-yarn-services
.PHONY: test-skein test-skein-yarn test-skein-java bench-skein bench-scale bench-growth

build:
	scripts/build.sh "$(VERSION)" bin/bobbin

test:
	go test ./...

lint: bin/golangci-lint
	go vet -tags $(TAGS) ./...
	bin/golangci-lint run
	GOOS=darwin GOARCH=arm64 go build ./...
	GOOS=windows GOARCH=amd64 go build ./...

bin/golangci-lint: tools/go.mod
	go build -C tools -o ../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

soak:
	go test $(SOAK_FLAGS) -v -timeout 0 -run '^TestSimulation$$' ./am -seeds $(SIMULATION_SEEDS)
	go test $(SOAK_FLAGS) -v -timeout 0 -run '^TestChaos' ./am -seeds $(CHAOS_SEEDS)
	go test $(SOAK_FLAGS) -v -timeout 0 -run '^TestAnyEvents' ./internal/app/reconcile -rapid.seed 0 -rapid.checks $(RECONCILER_SEEDS)
	go test -v -timeout 0 -run '^TestChaos$$' ./internal/cli -seeds $(COMMAND_SEEDS)

# Needs GNU parallel.
bench:
	go test -p 1 -timeout 30m -run '^$$' -bench . -benchtime 1x ./...
	@if $(CLUSTER) env >/dev/null 2>&1; then $(MAKE) bench-hdfs; else echo "Not run: make bench-hdfs, which needs make yarn-up"; fi

# GROWTH is a percentage of the full sizes, and ROW picks rows, as in GROWTH=10 ROW='Output|Recovery'.
bench-growth:
	go test -timeout 2h -run '^$$' -bench 'Growth/^($(ROW))$$' -benchtime 1x ./internal/testing/bench -growth $(GROWTH)

# Uses the cluster of yarn-up.
bench-hdfs:
	go test -tags yarn -timeout 30m -run '^$$' -bench OnHDFS -benchtime 1x ./internal/testing/bench

dist:
	scripts/dist.sh "$(VERSION)" dist $(PLATFORMS)

test-dist:
	scripts/test-dist.sh

test-browser:
	go test -tags browser -count 1 -parallel 4 ./internal/testing/pages $(if $(SCREENSHOTS),-screenshots "$(abspath $(SCREENSHOTS))")

# Runs PyTorch and Dask on the embedded cluster and on that of yarn-up. The first run installs them.
test-examples:
	go test -tags examples -count 1 -timeout 40m -v ./internal/testing/examples

# Runs Skein's Python client, and Dask Gateway, on an embedded cluster. The first run installs them.
# PYTEST passes arguments, as in PYTEST="-k scaling".
test-skein: build
	$(SKEIN)/test.sh bin/bobbin embedded $(PYTEST)

# The same on the cluster of yarn-up.
test-skein-yarn: build
	$(SKEIN)/test.sh bin/bobbin yarn $(PYTEST)

# The same against Skein's own Java, to check the tests. It starts its own cluster.
test-skein-java: build
	$(SKEIN)/test.sh bin/bobbin java $(PYTEST)

yarn-up:
	@$(CLUSTER) up

yarn-down:
	@$(CLUSTER) down

test-yarn:
	go test -tags yarn -count 1 -p 1 -timeout 40m -run YARN ./...

test-yarn-secure:
	go test -tags yarnsecure -count 1 -p 1 -timeout 30m -run Secure ./...

# The settings and releases that are too slow for CI. It starts its own clusters.
test-yarn-matrix:
	go test -tags yarn,yarnsecure,yarnmatrix -count 1 -p 1 -timeout 60m -run Matrix ./...
	testdata/yarn/matrix.sh $(HADOOP_VERSIONS)

# BENCH passes flags, as in BENCH="-parts containers -repeats 1".
bench-yarn: build
	internal/testing/yarnbench/bench.sh bin/bobbin $(BENCH)

# BENCH passes flags, as in BENCH="-intervals 100 -repeats 1". It starts its own resource manager.
bench-scale:
	@internal/testing/scalebench/bench.sh $(BENCH)

# BENCH passes flags, as in BENCH="--repeats 1". It starts its own cluster.
bench-skein: build
	python=$$($(SKEIN)/python.sh) && $(SKEIN)/with-java.sh "$$python/bin/python" $(SKEIN)/bench.py bin/bobbin $(BENCH)

# Uses the cluster of yarn-up.
bench-yarn-services:
	go test -tags yarn -run '^$$' -bench OnYARN -benchtime 1x ./internal/testing/bench

# Rewrites testdata/release/surface.txt. VERSION must be the newest release in CHANGELOG.md.
.PHONY: surface
surface:
	go test -count 1 ./internal/testing/compatibility -run '^TestTheLastReleasesSurfaceIsKept$$' -record "$(VERSION)"
