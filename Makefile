VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unversioned)
LDFLAGS := -s -w -X hubkeeper/internal/build.Version=$(VERSION)
LINT_VERSION := v2.15.0
LINT_DIR := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/hubkeeper-tools/golangci-lint-$(LINT_VERSION)
TESTBED := internal/testbed/with

.PHONY: build demo test lint bench

# The binary is also the containers' PID 1, so it must be static.
build:
	@echo "building bin/hubkeeper (the first build downloads Go modules)"
	@CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o bin/hubkeeper ./cmd/hubkeeper

demo: build
	@$(TESTBED) bin/hubkeeper demo

test: build lint
	$(TESTBED) --judges go test -race -count=1 -timeout 12m ./...

lint: $(LINT_DIR)/golangci-lint
	go vet ./...
	$< run ./...

bench: build
	@$(TESTBED) --judges go test -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 30m ./internal/bench

$(LINT_DIR)/golangci-lint:
	@echo "installing golangci-lint $(LINT_VERSION) into $(LINT_DIR)"
	@GOBIN=$(LINT_DIR) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
