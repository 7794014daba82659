SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.NOTPARALLEL:

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
IMAGE ?= localhost/terraform-controller:$(VERSION)
CONTAINER_TOOL ?= docker
DEMO_IMAGE := localhost/terraform-controller:demo
BENCH_IMAGE := localhost/terraform-controller:bench
CHART := charts/terraform-controller
# Narrows the scenarios by name: make scenarios ONLY=deletion
ONLY ?=
SEED ?= 1

export CLUSTER_TOOLS ?= /var/tmp/terraform-controller/tools
export PATH := $(CLUSTER_TOOLS)/bin:$(CLUSTER_TOOLS)/page/bin:$(PATH)
binary = $(or $(CARGO_TARGET_DIR),target)/$(shell rustc --print host-tuple)/$(1)/terraform-controller

.PHONY: help demo down image test check test-long chaos bench lint unit scenarios generate tools cluster-tools long-tools build demo-image

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 12

demo: demo-image ## Start a local cluster, install the chart and apply some examples
	@tests/cluster/demo $(DEMO_IMAGE) $(dir $(call binary,debug))kubectl-tf

down: ## Stop the demo's cluster
	tests/cluster/cluster down

image: ## Build the release image as IMAGE, with CONTAINER_TOOL
	$(CONTAINER_TOOL) build --tag $(IMAGE) .

test: cluster-tools check scenarios ## Run the linters and the tests

check: lint unit ## Run the linters and the tests that need no cluster; needs no root

test-long: demo-image long-tools ## Run the tests that take minutes each; ONLY is a scenario's name, or oldest
ifeq ($(ONLY),)
	tests/install-crate
	cargo test --locked --lib -- --ignored
	PROPTEST_CASES=5000 cargo test --locked --lib simulation
	tests/cluster/run-tests $(DEMO_IMAGE) long
	tests/cluster/run-tests $(DEMO_IMAGE) oldest
else ifeq ($(ONLY),oldest)
	tests/cluster/run-tests $(DEMO_IMAGE) oldest
else
	tests/cluster/run-tests $(DEMO_IMAGE) long $(ONLY)
endif

chaos: demo-image ## Inject 500 random faults, drawn from SEED, and count the damage
	SEED=$(SEED) tests/cluster/run-tests $(DEMO_IMAGE) chaos

bench: cluster-tools tools ## Measure latency and scale on release builds; ONLY picks from latency, burst, aws, peers, large-runs, large-inputs, fleet, console, policy, pull-requests, sets, terragrunt and a number of Configurations
	benches/run $(BENCH_IMAGE) $(call binary,release) $(or $(ONLY),latency burst aws peers large-runs large-inputs fleet console policy pull-requests sets terragrunt 30000)

lint: build ## Run the linters, and check the generated files
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	shellcheck .ci/run $$(find tests benches examples -type f -executable)
	tsc --project src/console/page
	cd src/console/page && biome ci --error-on-warnings
	biome ci --error-on-warnings --config-path src/console/page tests/oidc
	helm lint --strict $(CHART)
	promtool check rules $(CHART)/files/alerts.yaml
	actionlint .github/workflows/*.yaml
	luacheck --quiet --std lua51 --read-globals obj -- examples/argocd
	work=$$(mktemp -d) && trap 'rm -r "$$work"' EXIT && \
	  lua-language-server --check examples/argocd --checklevel Warning --logpath "$$work" --metapath "$$work"
	grep -qx 'appVersion: "$(VERSION)"' $(CHART)/Chart.yaml
	@fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(MAKE) -s -o build generate TO="$$fresh" && \
	  for path in crds $(CHART)/crds docs/reference/api.md; do \
	    diff -ru "$$path" "$$fresh/$$path" || { echo "$$path is stale: run 'make generate'"; exit 1; }; \
	  done

unit: build ## Run the tests that need no cluster
	cargo test --locked --lib -- --test-threads $$((2 * $$(nproc)))

scenarios: demo-image ## Run the tests on a cluster of their own
	tests/cluster/run-tests $(DEMO_IMAGE) usual $(ONLY)

TO ?= .
generate: build ## Regenerate the CRDs and the API reference
	mkdir -p $(TO)/crds $(TO)/$(CHART)/crds $(TO)/docs/reference
	for kind in $$($(call binary,debug) crds | sed -n 's|^    plural: ||p'); do \
	  $(call binary,debug) crds $$kind | tee $(TO)/$(CHART)/crds/$$kind.yaml >$(TO)/crds/$$kind.yaml; \
	done
	$(call binary,debug) reference >$(TO)/docs/reference/api.md

tools:
	@tests/install-tools

cluster-tools:
	@tests/cluster/install

long-tools: cluster-tools tools
	@tests/cluster/install-long

# Built apart from the tests, the program would get a second copy of most dependencies.
test check test-long chaos lint unit scenarios: TARGETS := --bins --tests
build: tools
	cargo build --locked $(TARGETS)

demo-image: cluster-tools build
	tests/cluster/build-image $(DEMO_IMAGE) $(call binary,debug)
