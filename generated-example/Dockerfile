FROM docker.io/library/rust:1.95-trixie AS builder
ARG TARGETARCH
WORKDIR /workspace
# `make docker-build` passes the crates of opgen's checkout as a second build context. They are linked to
# where Cargo.toml expects them, and dated by their last change, so that cargo rebuilds them just then.
COPY --from=opgen-crates . /opgen-crates
ARG OPGEN_CHECKOUT
COPY . .
# The cache mounts keep the built dependencies, so a change to the source rebuilds only this crate.
# With Docker they need BuildKit.
# `touch` makes sure that it does: cargo goes by file times, which a checkout can set back.
RUN --mount=type=cache,id=cargo-registry-$TARGETARCH,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,id=myapp-operator-$TARGETARCH,target=/workspace/target,sharing=locked \
    touch src/*.rs \
    && mkdir -p -- "${OPGEN_CHECKOUT:?}" && rm -rf -- "$OPGEN_CHECKOUT/crates" \
    && ln -s -- /opgen-crates "$OPGEN_CHECKOUT/crates" \
    && sum=$(find /opgen-crates -type f -exec cksum {} + | sort | cksum) \
    && { [ "$sum" = "$(cat target/opgen.sum 2>/dev/null)" ] || echo "$sum" >target/opgen.sum; } \
    && find /opgen-crates -name '*.rs' -exec touch -r target/opgen.sum {} + \
    && cargo build --release --locked --bin myapp-operator \
    && cp target/release/myapp-operator /manager

FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=builder /manager /manager
USER 65532:65532
ENTRYPOINT ["/manager"]
