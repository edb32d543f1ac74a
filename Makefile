LISTEN ?= 127.0.0.1:9443
ADMIN_LISTEN ?= 127.0.0.1:8081
FUZZ_SECONDS ?= 120
IMAGE ?= kueue-usher:$(VERSION)
BUILDER ?= buildah
TEST_RUNNER ?= env
USHER = cargo run --locked --quiet --
VERSION = $(shell sed -n 's/^appVersion: //p' manifests/chart/Chart.yaml)
TARGET_DIR = $(abspath $(or $(CARGO_TARGET_DIR),target))
HOST_TARGET = $(shell rustc --print host-tuple)

.PHONY: audit bench build demo fuzz generate image run soak static-binary test test-image

build:
	cargo build --locked

# Serves a small sample cluster on loopback. It does not need Kubernetes.
run: build
	@$(USHER) certs --dir certs
	@printf '\nIn another terminal, send it a Job:\n\n  %s\n\n' \
	  "curl --cacert certs/ca.crt -H 'Content-Type: application/json' -d @manifests/sample/review.json https://$(LISTEN)/mutate"
	@$(USHER) serve --state manifests/sample/state.yaml --listen $(LISTEN) --admin-listen $(ADMIN_LISTEN) \
	  --tls-cert certs/tls.crt --tls-key certs/tls.key --shutdown-delay 0

# The end-to-end tests run a real etcd, kube-apiserver and kubectl, which are fetched if they are missing.
test:
	tests/get-tools
	cargo test --locked

# Rewrites the files that tests/suite/generated.rs checks for staleness.
generate:
	tests/get-tools
	KUEUE_USHER_GENERATE=1 cargo test --locked --test suite -- generated::kinds
	KUEUE_USHER_GENERATE=1 cargo test --locked --test suite -- generated:: engine::

# Shows what `kubectl apply` prints, on a temporary API server.
demo: build
	@tests/get-tools
	@cargo test --locked --quiet --test suite demo:: -- --nocapture

# The harness is a debug build; the command that it measures is a release build. Linux only.
bench: PARTS ?= check constraints pod-creation large-cluster
soak: PARTS = soak
bench soak:
	tests/get-tools
	cargo build --locked --release
	KUEUE_USHER=$(TARGET_DIR)/release/kueue-usher cargo bench --locked --profile dev --bench bench -- $(PARTS)

# Links glibc rather than musl, to keep the allocator that docs/performance.md measures. Linux only.
# With --target, RUSTFLAGS does not apply to procedural macros, which cannot be static.
static-binary:
	RUSTFLAGS="$$RUSTFLAGS -C target-feature=+crt-static" cargo build --locked --release --target $(HOST_TARGET)

# Builds the image for this machine's architecture. BUILDER may also be podman or docker.
image: static-binary
	mkdir -p "$(TARGET_DIR)/image"
	cp LICENSE "$(TARGET_DIR)/$(HOST_TARGET)/release/kueue-usher" "$(TARGET_DIR)/image/"
	$(BUILDER) build --file manifests/Dockerfile --tag $(IMAGE) "$(TARGET_DIR)/image"

# Runs the image with runc against a temporary API server. The test needs root: set TEST_RUNNER=sudo.
# The variables are arguments of env, because sudo resets the environment.
test-image: IMAGE_TEST_ENV = "PATH=$(PATH)", "KUBEBUILDER_ASSETS=$(KUBEBUILDER_ASSETS)", \
  "KUEUE_USHER_IMAGE_ARCHIVE=$(TARGET_DIR)/image.tar"
test-image: image
	tests/get-tools
	buildah push $(IMAGE) "oci-archive:$(TARGET_DIR)/image.tar"
	cargo test --locked --test suite \
	  --config 'target.$(HOST_TARGET).runner=["$(TEST_RUNNER)", "env", $(IMAGE_TEST_ENV)]' -- --ignored release::image

# Checks the dependencies against deny.toml. Needs cargo-deny.
audit:
	cargo deny --locked check

# Fuzzes each target, or those in FUZZ_TARGETS, for FUZZ_SECONDS. Needs cargo-fuzz and python3.
fuzz:
	tests/fuzz/run $(FUZZ_SECONDS) $(FUZZ_TARGETS)
