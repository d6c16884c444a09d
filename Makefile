# The trusted programs are static and reproducible: one source and one Go version
# give the same bytes, and so the same measurements, on any machine.
GOBUILD := go build -trimpath -buildvcs=false -ldflags='-s -w'
TRUSTED := $(wildcard ./cmd/argos-*)
CONCURRENT := ./api ./client ./enclave ./monitor ./receipt ./tpm ./verifier \
	./fhe/custom ./fhe/internal/budget ./fhe/internal/keyupload ./fhe/internal/vectors \
	./fhe/server ./pir/server ./psi/server ./pir/internal/fold/foldserver ./pir/internal/scan/scanserver \
	$(addprefix ./internal/,attest/batchlog audit/report base/filelock cli/proxy lattice/keycache) \
	$(addprefix ./internal/,serve/fleet serve/host trusted/link trusted/tpmlink web/access web/connection)
NOT_RACED := ^TestFleet$$ LayoutBoundaries DeepestExpansion DeltasLeaveEvery DeltasRewrite DeltasGive NoTrace \
	RemovedCheck ^TestContents$$ BothSidesOfBoundaries LongestRecords OnEveryKernel LongRunsOfDeltas
PACKAGES ?= ./...

.PHONY: build demo test quick race lint portable setup setup-build clean
.DEFAULT_GOAL := build

# argos needs cgo for the embedded TPM simulator. argos-static is the same
# program without it, for the appliance.
build: setup-build
	CGO_ENABLED=0 $(GOBUILD) -o bin/ $(TRUSTED)
	CGO_ENABLED=0 $(GOBUILD) -o bin/argos-static ./cmd/argos
	CGO_ENABLED=1 $(GOBUILD) -o bin/ ./cmd/argos

demo: build
	bin/argos demo

test: setup build nats-server
	scripts/test $(PACKAGES)

# Leaves out the long tests: QEMU, a whole fleet, the benchmark and the larger sizes.
quick: setup
	scripts/test -short $(PACKAGES)

# The tests left out are long, and their concurrency is in other processes or in
# the tests that remain.
race: setup
	scripts/test -race -skip '$(subst $() ,|,$(NOT_RACED))' $(CONCURRENT)

# The linter caches findings with the paths of the checkout that it first saw, so
# checkouts must not share a cache.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache
lint: .tools/golangci-lint
	go vet -trimpath ./...
	GOFLAGS='-trimpath -buildvcs=false' .tools/golangci-lint run ./...

# Only the errors matter here, so other systems are compiled without optimisation.
portable: export CGO_ENABLED := 0
portable:
	go build -trimpath ./...
	GOOS=darwin GOARCH=arm64 go build -gcflags=all='-N -l' ./...
	GOOS=windows go build -gcflags=all='-N -l' ./...
	GOOS=js GOARCH=wasm go build -gcflags=all='-N -l' ./client ./verifier

setup-build:
	@scripts/install-packages scripts/packages/build.txt

setup:
	@scripts/install-packages scripts/packages/*.txt

.tools/golangci-lint:
	scripts/install-linter

clean:
	rm -rf bin dist .tools

include $(wildcard mk/*.mk)
