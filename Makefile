SCRIPTS := .ci/run .ci/slices tests/fixtures/manual.sh tests/support/no-cargo/cargo $(wildcard examples/*/create) \
	$(filter-out %.rs scripts/pods,$(wildcard scripts/* scripts/pods/*))
# An example's lib.rs names modules that only its project has. test-generated checks it there.
LOOSE_RUST = $(shell find tests/fixtures $(wildcard examples) -name '*.rs' ! -path 'examples/*/lib.rs')

# The part of the slow suites that `make test` runs, as filters on the names of tests. `make test-rest`
# skips the same filters, so together they run each test once.
CORE_GENERATED := the_example_passes_its_own_checks
CORE_CLUSTER := deletion:: drift:: status:: chart_and_kustomize_give_the_same_objects

.PHONY: help test test-rest core-generated core-cluster rest-generated rest-cluster \
	test-quick test-generated test-cluster test-stress test-e2e test-corpus test-applications \
	test-ecosystem test-versions test-explore test-migration test-platform test-traces quick-suites doc-tests bench bench-quick lint fmt example

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-15s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

# One suite mostly computes and the other mostly waits, so they run side by side.
test: test-quick ## test-quick, the example's own checks, and the core of test-cluster
	cargo test --locked --no-run --test generated --test cluster
	scripts/require-tests generated $(CORE_GENERATED)
	scripts/require-tests cluster $(CORE_CLUSTER)
	scripts/seed-projects-target
	$(MAKE) --jobs core-generated core-cluster

core-generated:
	cargo test --locked --test generated -- $(CORE_GENERATED)

core-cluster:
	cargo test --locked --test cluster -- $(CORE_CLUSTER)

test-rest: ## What `make test` leaves of test-generated and test-cluster
	cargo test --locked --no-run --test generated --test release --test cluster
	scripts/seed-projects-target
	$(MAKE) --jobs --output-sync=target rest-generated rest-cluster

rest-generated:
	$(MAKE) test-generated ONLY='$(CORE_GENERATED:%=--skip %)'

rest-cluster:
	$(MAKE) test-cluster ONLY='$(CORE_CLUSTER:%=--skip %)'

test-quick: quick-suites doc-tests ## All that needs no cluster and no build of a generated project

quick-suites:
	cargo test --locked --tests

doc-tests:
	cargo test --locked --doc

test-generated: ## Build generated projects, and install opgen
	cargo test --locked --test generated --test release -- $(ONLY)

test-cluster: ## The runtime and the chart, against a real API server
	cargo test --locked --test cluster -- $(ONLY)

test-stress: ## Races, kills, failover and a fleet of 1,000 objects
	cargo test --locked --test stress -- --test-threads=1 $(ONLY)

test-explore: ## `verify` on planted bugs, on sound and on other toolkits' operators, and `--against`; needs Go
	cargo test --locked --test explore -- --test-threads=1 --nocapture $(ONLY)

test-platform: ## examples/platform-operator, against a real API server and PostgreSQL
	cargo test --locked --test platform -- $(ONLY)

test-traces: ## Export traces to a real OpenTelemetry collector; needs Go
	cargo test --locked --test traces -- $(ONLY)

# The first test installs programs and crates, as the cluster's network may have no route out.
test-e2e: ## Real pods, on kind or else on a one-node cluster
	cargo test --locked --test e2e -- --exact prepare
	scripts/pods/with-cluster cargo test --locked --test e2e -- --test-threads=1 $(ONLY)

test-ecosystem: ## Before Prometheus, cert-manager, kstatus, OLM's validators and more; needs Go
	scripts/with-ecosystem cargo test --locked --test ecosystem -- $(ONLY)
	$(MAKE) test-e2e ONLY='--ignored $(ONLY)'
	$(if $(ONLY),,$(MAKE) test-versions)

# These tests use what Kubernetes 1.29 lacks: admission policies, selectable fields, or `kubectl apply --subresource`.
TOO_NEW := a_server_that_refuses_a_version_on_create a_refusal_is_shown_as_it_would_be a_parent_names_the_child_that_never \
	awkward_and_representative_crds the_documented_example_does_what conditions_of_the_author_and_of_other \
	the_operator_can_change_only the_policies_leave_an_installer the_policy_lets_the_operator a_child_that_cannot_be_deleted_keeps

test-versions: ## test-cluster on the oldest and the newest Kubernetes, with a current etcd; needs Go
	scripts/with-kubernetes oldest $(MAKE) test-cluster ONLY='$(TOO_NEW:%=--skip %) $(ONLY)'
	scripts/with-kubernetes newest $(MAKE) test-cluster

test-corpus: ## The checks that need the public CRDs in OPGEN_CRD_CORPUS
	cargo test --locked --bins -- crd::
	cargo test --locked --test corpus -- $(ONLY)

test-applications: ## Make, build and verify an operator for each file of manifests in OPGEN_APPLICATIONS
	cargo test --locked --test applications -- --nocapture $(ONLY)

test-migration: ## Replace an operator that kubebuilder made; needs Go
	cargo test --locked --test migration -- $(ONLY)

bench: ## Measure against kubebuilder; needs Go and OPGEN_CRD_CORPUS, and takes hours
	scripts/with-kubernetes newest cargo bench --locked --bench peer -- $(ONLY)

bench-quick: ## The sections of it that take minutes, with three runs
	RUNS=3 $(MAKE) bench ONLY='commands growth manifests fleet follows'

# generated-example/ gets the same from its own Makefile, in test-generated.
lint: ## rustfmt, clippy, rustdoc, shellcheck and gofmt, with warnings denied
	cargo fmt --all --check
	rustfmt --edition 2024 --check $(LOOSE_RUST)
	cargo clippy --locked --workspace --features opgen-runtime/otlp --all-targets -- -D warnings
	@# --all-targets leaves out the suites that have `test = false`, even if they are named.
	cargo clippy --locked --workspace --features opgen-runtime/otlp --test '*' -- -D warnings
	RUSTDOCFLAGS=-Dwarnings cargo doc --locked --workspace --features opgen-runtime/otlp --no-deps --lib
	shellcheck $(SCRIPTS)
	! gofmt -l benches tests/ecosystem tests/fixtures tests/traces 2>&1 | grep .

fmt: ## Format the code, the runtime, the fixtures and the examples
	cargo fmt --all
	rustfmt --edition 2024 $(LOOSE_RUST)

example: ## Regenerate generated-example/
	scripts/refresh-example
