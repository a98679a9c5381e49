# Every target uses one set of Go flags, so that each dependency is compiled once.
export CGO_ENABLED := 0
# Kubernetes' generated code is linked whole, since templates may call any method. Without inlining it is 3 MB smaller.
NOT_INLINED := k8s.io/api k8s.io/client-go github.com/google/gnostic-models
export GOFLAGS := $(sort $(shell go env GOFLAGS) -trimpath $(NOT_INLINED:%=-gcflags=%/...=-l))

VERSION ?= $(shell hack/version.sh)
COMMIT ?= $(shell git rev-parse --short=12 HEAD 2>/dev/null)
VERSION_PACKAGE := github.com/fleet/fleet/internal/version
# Functions that are not padded to 32 bytes make each program 2% smaller.
LDFLAGS = -s -w -funcalign=4 -X $(VERSION_PACKAGE).version=$(VERSION) -X $(VERSION_PACKAGE).commit=$(COMMIT)

# What `make test` runs, and extra flags for it: make test PACKAGES=./e2e TESTFLAGS='-run Restart -v'
# ./e2e takes longest, so it starts first.
PACKAGES ?= ./e2e ./...
TESTFLAGS ?=
# How many downstream clusters `make sandbox` starts.
CLUSTERS ?= 3
# What decides the commits and faults of `make chaos` and `make soak`, and how many faults the first injects.
SEED ?= 1
FAULTS ?= 1000
# What to build for, such as linux/amd64,darwin/arm64. The default is all; for `push` and `install`, the cluster's nodes.
PLATFORMS ?=
# Where `push` and `install` put the images: HOST or HOST/PATH.
REGISTRY ?=
# More flags for the fleet chart: make install REGISTRY=... HELMFLAGS='--values hub.yaml'
HELMFLAGS ?=
# What signs `make dist`: a key that cosign takes, or "keyless". The default is a key that is used once.
SIGNING_KEY ?=
# What `make test-node` runs on: kubelet, or kind. The default is kind where a Docker engine answers.
NODE ?= $(shell docker info >/dev/null 2>&1 && echo kind || echo kubelet)

INSTALL := go run ./hack/tools
RELEASE = go run ./hack/release -version '$(VERSION)' -ldflags '$(LDFLAGS)' -platforms '$(PLATFORMS)'
SANDBOX_TOOLS := etcd kube-apiserver
TEST_TOOLS := $(SANDBOX_TOOLS) kube-controller-manager kubectl helm cosign cosign2 kustomize oras sshd

.NOTPARALLEL:
.PHONY: build tools generate test test-race lint demo sandbox bench chaos soak images push install dist test-dist test-node clean help

build: ## Put the programs in bin/
	@echo 'Building bin/; the first time takes a few minutes'
	@go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

tools: ## Put the pinned outside programs in .tools/bin; test-node adds its own
	@$(INSTALL)

generate: ## Write the generated code, CRDs, schemas and references
	@$(INSTALL) controller-gen
	rm -f charts/fleet-crd/templates/fleet.cattle.io_*.yaml
	.tools/bin/controller-gen object paths=./api/... crd paths=./api/... output:crd:dir=charts/fleet-crd/templates
	go generate ./...
	@# The references are read from the programs' help. After `make build`, this links nothing.
	@go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/fleet ./cmd/fleet-controller ./cmd/fleet-builder ./cmd/fleet-agent
	go run ./hack/reference bin

# -count=1, because Go's test cache cannot see the programs that tests run. `make lint` runs vet.
test: ## Run every test
	@$(INSTALL) $(TEST_TOOLS)
	go test -count=1 -vet=off -timeout=20m -ldflags '-s -w' $(PACKAGES) $(TESTFLAGS)

# The race detector needs cgo, and so a C compiler.
test-race: ## Run the unit tests, which are all but those in e2e/, under the race detector
	@$(INSTALL) $(TEST_TOOLS)
	CGO_ENABLED=1 go test -race -count=1 -vet=off -timeout=60m -ldflags '-s -w' $$(go list ./... | grep -Ev '/e2e(/|$$)') $(TESTFLAGS)

# The cache holds findings with their absolute paths, so one that is shared with another checkout reports that one's.
lint: ## Run go vet and golangci-lint
	@$(INSTALL) golangci-lint
	go vet ./...
	GOGC=300 GOLANGCI_LINT_CACHE='$(CURDIR)/.tools/lint-cache' .tools/bin/golangci-lint run ./...

demo: build ## Watch a git push become a verified release on three clusters
	@$(INSTALL) $(SANDBOX_TOOLS)
	@bin/fleet-sandbox demo --dir .sandbox/demo

sandbox: build ## Start a hub and clusters to try things on, until Ctrl-C
	@$(INSTALL) $(SANDBOX_TOOLS) kubectl
	@bin/fleet-sandbox --dir .sandbox --clusters $(CLUSTERS)

bench: build ## Run every benchmark at its full size; it takes over an hour, and needs the machine to itself
	@$(INSTALL) $(SANDBOX_TOOLS) helm cosign oras
	bin/fleet-bench --results .sandbox/results registry push agent
	bin/fleet-bench --results .sandbox/results agent --bundles 1000
	bin/fleet-bench --results .sandbox/results fanout latency million idle
	bin/fleet-bench plot .sandbox/results/*.json >.sandbox/results/performance.svg

chaos: build ## Inject FAULTS faults, chosen by SEED, while commits flow, and check that nothing is lost
	@$(INSTALL) $(SANDBOX_TOOLS) kube-controller-manager
	bin/fleet-sandbox chaos --dir .sandbox/chaos --seed $(SEED) --faults $(FAULTS)

soak: build ## Let commits flow for an hour, and check that memory and goroutines stay flat
	@$(INSTALL) $(SANDBOX_TOOLS) kube-controller-manager
	bin/fleet-sandbox soak --dir .sandbox/soak --seed $(SEED)

images: ## Put the container images, and the charts that name them, in dist/
	@$(RELEASE) images

push: ## Make the images and charts, and push the images to REGISTRY
	@$(RELEASE) -registry '$(REGISTRY)' push

install: push ## Push to REGISTRY, and install or upgrade Fleet in the current context
	helm -n cattle-fleet-system upgrade --install --create-namespace --wait fleet-crd dist/charts/fleet-crd.tgz
	helm -n cattle-fleet-system upgrade --install --create-namespace --wait fleet dist/charts/fleet.tgz \
	  --reset-then-reuse-values --set 'global.cattle.systemDefaultRegistry=$(REGISTRY)' $(HELMFLAGS)

dist: ## Put a release in dist/release: the CLI, charts, SBOMs, an air-gap archive, signed checksums
	@$(INSTALL) cosign
	@$(RELEASE) -key '$(SIGNING_KEY)' dist

test-dist: ## Check what `make dist` made, and `go install`, from outside the checkout
	@$(INSTALL) cosign cosign2
	go test -count=1 -vet=off -timeout=30m -ldflags '-s -w' ./e2e/release -v -release '$(CURDIR)/dist/release' $(TESTFLAGS)

# The node has no network, so everything that its commands compile is downloaded first.
test-node: ## Follow the quick start on a real node; needs root, or Docker
	@$(INSTALL) helm kubectl cosign $(if $(filter kind,$(NODE)),kind,etcd kube-apiserver kube-controller-manager kube-scheduler kube-proxy kubelet)
	@go mod download
	go test -count=1 -vet=off -timeout=60m -ldflags '-s -w' $(if $(filter kind,$(NODE)),,-exec '$(CURDIR)/e2e/node/isolate.sh') \
	  ./e2e/node -v -node '$(NODE)' $(TESTFLAGS)

clean: ## Remove what the other targets made
	rm -rf bin dist .tools .sandbox

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-10s %s\n", $$1, $$2 }' Makefile
