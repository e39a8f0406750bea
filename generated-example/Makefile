NAME := myapp-operator

IMG ?= $(NAME):0.1.0
CONTAINER_TOOL ?= docker
PLATFORMS ?= linux/amd64,linux/arm64
KUBECTL ?= kubectl
KIND ?= kind
KIND_CLUSTER ?= kind
OPGEN ?= opgen
# Flags for the operator under `make run`, `dev` and `verify`.
ARGS ?=
# How long `undeploy` and `uninstall` wait for finalizers.
DELETE_TIMEOUT ?= 60s
# The Kubernetes of `make test`, `dev` and `verify`, as in 1.35.2. Empty takes the newest that is at hand.
OPGEN_KUBERNETES_VERSION ?=
export OPGEN_KUBERNETES_VERSION

# The checkout of opgen that Cargo.toml takes the runtime from. `opgen upgrade` keeps the two in step.
export OPGEN_CHECKOUT := ..
WITH_CHECKOUT = --build-context "opgen-crates=$$OPGEN_CHECKOUT/crates" --build-arg "OPGEN_CHECKOUT=$$OPGEN_CHECKOUT"

# For OLM.
VERSION ?= $(shell sed -n 's/^version *= *"\(.*\)".*/\1/p' Cargo.toml | head -n 1)
CHANNELS ?= alpha
DEFAULT_CHANNEL ?=
IMAGE_TAG_BASE ?= $(NAME)
BUNDLE_IMG ?= $(IMAGE_TAG_BASE)-bundle:v$(VERSION)
BUNDLE_IMGS ?= $(BUNDLE_IMG)
CATALOG_IMG ?= $(IMAGE_TAG_BASE)-catalog:v$(VERSION)
CATALOG_BASE_IMG ?=
OPM ?= opm

PACKAGES = --package $(NAME)$(if $(shell grep '^$(NAME)-imported' Cargo.toml), --package $(NAME)-imported)
CRDS = $(wildcard config/crd/bases/*.yaml)
# The files that hold more than comments.
MANIFESTS_IN = $(shell find $(1) -type f \( -name '*.yaml' -o -name '*.yml' -o -name '*.json' \) \
	! -name 'kustomization.*' -exec grep -l '^ *[[:alpha:]{"]' {} + 2>/dev/null)
SAMPLES = $(addprefix --filename=,$(call MANIFESTS_IN,config/samples))
FIXTURES = $(addprefix --filename=,$(call MANIFESTS_IN,config/fixtures))
APPLY = $(KUBECTL) apply --server-side --force-conflicts
# kubectl gives up on a CRD so new that it has no conditions, so this may need a second try.
AWAIT_CRDS = $(KUBECTL) wait --for=condition=Established -f config/crd/bases
# Copies manifests, but leaves out the admission policies if the server has none, as before Kubernetes 1.30.
SERVED = { kinds=$$($(KUBECTL) get --raw /apis/admissionregistration.k8s.io/v1) || exit; \
	case $$kinds in *ValidatingAdmissionPolicy*) cat ;; *) awk '{ object = object $$0 "\n" } \
		/^kind: ValidatingAdmissionPolicy/ { skip = 1 } \
		/^---$$/ { if (!skip) printf "%s", object; object = ""; skip = 0 } \
		END { if (!skip) printf "%s", object }' ;; esac; }
INSTALLED = $(KUBECTL) kustomize config/default | $(SERVED)

.DEFAULT_GOAL := help
.PHONY: help manifests generate refresh dev verify fmt lint test test-e2e smoke-test build run docker-build \
	docker-push docker-buildx kind-load build-installer install uninstall deploy undeploy \
	sole-install delete-objects fixtures bundle bundle-build bundle-push catalog-build catalog-push

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

manifests: ## Regenerate the CRDs, roles, chart and kustomize base from the code
	$(OPGEN) gen

generate: manifests ## The same: Rust needs no generated code

refresh:
	@if command -v $(OPGEN) >/dev/null; then $(OPGEN) gen; \
	else echo "opgen is not installed, so the manifests are used as they are" >&2; fi

dev: ## Run the operator on a throwaway control plane, and again at every change
	$(OPGEN) dev $(if $(ARGS),-- $(ARGS))

verify: ## Test the operator's behaviour from its samples
	$(OPGEN) verify $(if $(ARGS),-- $(ARGS))

fmt: ## Format the code
	cargo fmt $(PACKAGES)

lint: ## Check formatting and run clippy, on your own code
	cargo fmt $(PACKAGES) --check
	cargo clippy $(PACKAGES) --no-deps --all-targets -- -D warnings

test: refresh ## Test against a real API server, installed on first use
	cargo test

test-e2e: KIND_CLUSTER = $(NAME)-e2e
test-e2e: docker-build ## Deploy to a throwaway kind cluster and run smoke-test
	@mkdir -p dist
	export KUBECONFIG=dist/e2e.kubeconfig; \
	$(KIND) create cluster --name $(KIND_CLUSTER) || exit; \
	trap '$(KIND) delete cluster --name $(KIND_CLUSTER)' EXIT; \
	$(MAKE) kind-load install fixtures deploy smoke-test KIND_CLUSTER=$(KIND_CLUSTER)

# The first pass makes the CRDs and namespaces that the others need.
fixtures:
	$(if $(FIXTURES),@$(APPLY) $(FIXTURES) 2>/dev/null || { sleep 2; $(APPLY) $(FIXTURES); })

smoke-test: ## Check that a deployed operator makes the samples Ready
	$(INSTALLED) | $(KUBECTL) get -f - -l control-plane=controller-manager -o yaml \
		| $(KUBECTL) rollout status --timeout=3m -f -
	@[ -n "$(SAMPLES)" ] || exit 0; set -e; \
	$(KUBECTL) apply $(SAMPLES); \
	objects=$$($(KUBECTL) get $(SAMPLES) --no-headers \
		-o custom-columns=:.kind,:.apiVersion,:.metadata.name,:.metadata.namespace); \
	echo "$$objects" | while read -r kind api name namespace; do \
		grep -qs "^$$kind.$${api%/*}[[:space:]]*$$" config/ready-kinds.txt || continue; \
		$(KUBECTL) wait --for=condition=Ready --timeout=3m -n "$$namespace" "$$kind.$${api%/*}/$$name"; \
	done; \
	$(KUBECTL) delete $(SAMPLES)

build: ## Build the operator
	cargo build

run: refresh ## Run the operator against kubectl's current cluster
	cargo run -- $(ARGS)

.PHONY: opgen-checkout
opgen-checkout: ## Clone opgen from OPGEN_GIT_URL to where Cargo.toml expects it, unless it is there
	[ -d "$$OPGEN_CHECKOUT/crates" ] || git clone --depth 1 --branch v0.3.0 -- \
		"$${OPGEN_GIT_URL:?set it to the repository of opgen}" "$$OPGEN_CHECKOUT"

docker-build: ## Build the image IMG with docker, podman or buildah
	$(CONTAINER_TOOL) build $(WITH_CHECKOUT) --tag $(IMG) .

docker-push: ## Push the image IMG
	$(CONTAINER_TOOL) push $(IMG)

docker-buildx: ## Build and push IMG for all PLATFORMS
ifeq ($(notdir $(CONTAINER_TOOL)),docker)
	$(CONTAINER_TOOL) buildx inspect $(NAME) >/dev/null 2>&1 || $(CONTAINER_TOOL) buildx create --name $(NAME)
	$(CONTAINER_TOOL) buildx build $(WITH_CHECKOUT) --builder $(NAME) --platform $(PLATFORMS) --tag $(IMG) --push .
else
	-$(CONTAINER_TOOL) manifest rm $(IMG) 2>/dev/null
	$(CONTAINER_TOOL) build $(WITH_CHECKOUT) --platform $(PLATFORMS) --manifest $(IMG) .
	$(CONTAINER_TOOL) manifest push --all $(IMG) docker://$(IMG)
endif

kind-load: ## Load IMG into the kind cluster KIND_CLUSTER
ifeq ($(notdir $(CONTAINER_TOOL)),docker)
	$(KIND) load docker-image $(IMG) --name $(KIND_CLUSTER)
else
	@mkdir -p dist && rm -f dist/image.tar
	$(CONTAINER_TOOL) push $(IMG) docker-archive:dist/image.tar:$(IMG)
	$(KIND) load image-archive dist/image.tar --name $(KIND_CLUSTER)
endif

# The image is set in an overlay under dist/, so that no tracked file changes.
build-installer: refresh ## Write dist/install.yaml, which installs everything with IMG
	@mkdir -p dist/overlay
	@printf 'resources: [../../config/default]\nimages: [{name: controller, newName: "%s"}]\n' \
		'$(IMG)' >dist/overlay/kustomization.yaml
	$(KUBECTL) kustomize dist/overlay --output dist/install.yaml
	@rm -r dist/overlay

bundle: ## Write the OLM bundle of VERSION, with IMG
	$(OPGEN) bundle --version '$(VERSION)' --image '$(IMG)' --channels '$(CHANNELS)' \
		$(if $(DEFAULT_CHANNEL),--default-channel '$(DEFAULT_CHANNEL)')

bundle-build: ## Build the bundle's image BUNDLE_IMG
	$(CONTAINER_TOOL) build --file bundle.Dockerfile --tag $(BUNDLE_IMG) .

bundle-push: ## Push BUNDLE_IMG
	$(CONTAINER_TOOL) push $(BUNDLE_IMG)

catalog-build: ## Build the catalog CATALOG_IMG from BUNDLE_IMGS, with opm
	$(OPM) index add --container-tool $(CONTAINER_TOOL) --mode semver --tag $(CATALOG_IMG) \
		--bundles $(BUNDLE_IMGS) $(if $(CATALOG_BASE_IMG),--from-index $(CATALOG_BASE_IMG))

catalog-push: ## Push CATALOG_IMG
	$(CONTAINER_TOOL) push $(CATALOG_IMG)

install: refresh ## Install the CRDs
	@if ls config/crd/bases/*.yaml >/dev/null 2>&1; then \
		$(APPLY) -k config/crd && { $(AWAIT_CRDS) 2>/dev/null || { sleep 1; $(AWAIT_CRDS); }; }; fi

uninstall: delete-objects ## Remove the CRDs, and with them every object of their kinds
	$(if $(CRDS),$(KUBECTL) delete --ignore-not-found -k config/crd)

deploy: build-installer ## Install the CRDs and the operator, with IMG
	@$(SERVED) <dist/install.yaml >dist/served.yaml
	@cmp -s dist/install.yaml dist/served.yaml || echo "warning: this server has no ValidatingAdmissionPolicy, so" \
		"nothing limits how the operator changes its webhook configurations and CRDs. Use Kubernetes 1.30 or" \
		"later, or the chart with webhooks.certificates=certManager." >&2
	$(APPLY) -f dist/served.yaml

undeploy: delete-objects ## Remove the operator, the CRDs and every object of their kinds
	@manifests=$$($(INSTALLED)) && [ -n "$$manifests" ] && printf '%s\n' "$$manifests" \
		| $(KUBECTL) delete --ignore-not-found --timeout=$(DELETE_TIMEOUT) -f -

# The CRDs and their objects belong to every install of this operator in the cluster.
sole-install:
	@[ -n "$(CRDS)" ] || exit 0; \
	manifests=$$($(KUBECTL) kustomize config/default) || exit; \
	ours=$$(printf '%s\n' "$$manifests" | awk '/^kind: / { kind = $$2 } /^  name: / { name = $$2 } \
		/^  namespace: / && kind == "Deployment" { print $$2 "/" name }'); \
	all=$$(for label in opgen/operator app.kubernetes.io/name; do \
		$(KUBECTL) get deployments -A -l $$label=$(NAME),control-plane=controller-manager \
			-o 'jsonpath={range .items[*]}{.metadata.namespace}/{.metadata.name}{"\n"}{end}' || exit; done) || exit; \
	others=$$(echo "$$all" | grep -vxF "$$ours" | sort -u); \
	[ -z "$$others" ] || { \
		printf '%s\n' "Nothing was removed, as these installs use the same CRDs and would lose their objects:" \
			"$$others" "Uninstall them first, or remove this operator and its namespace but not the CRDs:" \
			"  kubectl delete --ignore-not-found -k config/default -l opgen/operator=$(NAME)" >&2; \
		exit 1; }

# Objects go first, while the operator can still release their finalizers.
delete-objects: sole-install
	@[ -n "$(CRDS)" ] || exit 0; \
	crds=$$($(KUBECTL) get --ignore-not-found -k config/crd -o 'jsonpath={..metadata.name}') || exit; \
	kinds=$$(echo $$crds | tr ' ' ,); \
	[ -n "$$kinds" ] || exit 0; \
	$(KUBECTL) delete "$$kinds" --all -A --wait=false || exit; \
	$(KUBECTL) delete "$$kinds" --all -A --timeout=$(DELETE_TIMEOUT) >/dev/null || { \
		echo "These are held by finalizers, so nothing more was removed:" >&2; \
		$(KUBECTL) get "$$kinds" -A >&2 -o \
			custom-columns=KIND:.kind,NAMESPACE:.metadata.namespace,NAME:.metadata.name,FINALIZERS:.metadata.finalizers; \
		echo "Run the operator so that it can clean up, or remove those finalizers." >&2; \
		exit 1; }
