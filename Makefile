VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unversioned)
LDFLAGS := -s -w -X hubkeeper/internal/build.Version=$(VERSION)
LINT_VERSION := v2.15.0
LINT_DIR := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/hubkeeper-tools/golangci-lint-$(LINT_VERSION)
TESTBED := internal/testbed/with
# The tests are compiled outside the cluster, which has no way to fetch modules.
GO_TEST_ON_CLUSTER := go test -tags cluster -count=1 -exec '"$(CURDIR)/internal/testbed/cluster" run'
ARCHES := amd64 arm64
SEED ?= 1
MESSAGES ?= 2500
FAULTS ?= 50
# The binary is also the containers' PID 1, so it must be static.
GO_BUILD := CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)'
# What is compiled with the binary's flags reuses its packages.
AS_BUILT := CGO_ENABLED=0 GOFLAGS="$$(go env GOFLAGS) -trimpath"
# A binary with the race detector would otherwise sleep for a second as it ends.
GO_TEST_RACE := GORACE=atexit_sleep_ms=0 $(TESTBED) --judges --in-memory go test -race -vet=off -count=1 -parallel 3 -timeout 14m

.PHONY: build demo test testbed test-pure soak test-cluster lint bench bench-cluster chaos completions install uninstall dist

build:
	@echo "building bin/hubkeeper (the first build downloads Go modules)"
	@$(GO_BUILD) -o bin/hubkeeper ./cmd/hubkeeper

demo: build
	@$(TESTBED) bin/hubkeeper demo

# On a new machine, the test bed's downloads go on while the rest compiles.
# The longest package goes first. Its tests spend much of their time waiting, so more of them run at once than there are cores.
test:
	@$(MAKE) --no-print-directory -j3 testbed test-pure
	$(GO_TEST_RACE) -skip '^TestPure' ./internal/e2e ./...

testbed: build
	@$(TESTBED) --judges true

# The race detector has nothing to find in these, and would make them ten times as slow.
test-pure: lint
	$(AS_BUILT) go test -vet=off -count=1 -run '^TestPure' $$(grep -rl --include='*_test.go' '^func TestPure' . | xargs dirname | sort -u)

soak: build
	$(GO_TEST_RACE) -run '^TestSoak' ./internal/e2e -soak

lint: $(LINT_DIR)/golangci-lint build
	$(AS_BUILT) go vet -tags cluster ./...
	$(AS_BUILT) $< run ./...

bench: build
	@$(TESTBED) --judges go test -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 30m ./internal/bench

test-cluster: build
	@$(TESTBED) $(GO_TEST_ON_CLUSTER) -v -run '$(RUN)' -parallel 5 -timeout 20m ./internal/clustertest

bench-cluster: build
	@$(TESTBED) $(GO_TEST_ON_CLUSTER) -run '^$$' -bench Cluster -benchtime 1x -timeout 20m ./internal/bench

# The run bounds itself, and cleans up, which a timeout of go test's would not let it do.
chaos: build
	@$(TESTBED) go test -C internal/chaos -run '^TestChaos$$' -timeout 0 -args -seed $(SEED) -messages $(MESSAGES) -faults $(FAULTS)

completions: build
	@mkdir -p bin/completions
	@for shell in bash zsh fish; do env -i bin/hubkeeper completion $$shell >bin/completions/$$shell || exit; done

# PREFIX, SYSCONFDIR and DESTDIR reach the script through the environment.
install: completions
	@deploy/install

uninstall:
	@deploy/install --remove

dist: completions
	@for arch in $(ARCHES); do echo "building for $$arch"; GOOS=linux GOARCH=$$arch $(GO_BUILD) -o bin/linux-$$arch/hubkeeper ./cmd/hubkeeper || exit; done
	@deploy/package '$(VERSION)' $(ARCHES)

$(LINT_DIR)/golangci-lint:
	@echo "installing golangci-lint $(LINT_VERSION) into $(LINT_DIR)"
	@$(AS_BUILT) GOBIN=$(LINT_DIR) go install -ldflags=-s github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
