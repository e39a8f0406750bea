# Generated projects share one target folder, in the tests too.
IN_EXAMPLE := cd generated-example && CARGO_TARGET_DIR="$(CURDIR)/target/projects"
SCRIPTS := .ci/run scripts/checksum-templates scripts/refresh-example $(wildcard scripts/pods/*)

.PHONY: help test test-stress test-e2e test-corpus test-migration bench lint fmt example

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

test: ## The CLI, the generated code and the runtime, against a real API server
	cargo test --locked

test-stress: ## Races, kills, failover and a fleet of 1,000 objects
	cargo test --locked --test stress -- --test-threads=1 $(ONLY)

# The first test installs programs and crates, as the cluster's network may have no route out.
test-e2e: ## Real pods, on kind or else on a one-node cluster
	cargo test --locked --test e2e -- --exact prepare
	scripts/pods/with-cluster cargo test --locked --test e2e -- --test-threads=1 $(ONLY)

test-corpus: ## Import every CRD in OPGEN_CRD_CORPUS
	cargo test --locked --test cluster -- --ignored every_public_crd

test-migration: ## Replace an operator that kubebuilder made; needs Go
	cargo test --locked --test migration

bench: ## Measure against kubebuilder; needs Go, and takes over an hour
	cargo bench --locked --bench peer -- $(ONLY)

lint: ## rustfmt, clippy, rustdoc, shellcheck and gofmt, with warnings denied
	cargo fmt --all --check
	rustfmt --edition 2024 --check $$(find tests/fixtures -name '*.rs')
	cargo clippy --locked --all-targets --test stress --test e2e --test migration -- -D warnings
	$(IN_EXAMPLE) $(MAKE) lint
	$(IN_EXAMPLE) RUSTDOCFLAGS=-Dwarnings cargo doc --no-deps -p opgen-runtime -p myapp-operator
	shellcheck $(SCRIPTS)
	! gofmt -l benches 2>&1 | grep .

fmt: ## Format the code, the runtime and the fixtures
	cargo fmt --all
	rustfmt --edition 2024 $$(find tests/fixtures -name '*.rs')

example: ## Regenerate generated-example/
	scripts/refresh-example
