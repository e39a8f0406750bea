name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

# Unless this repository holds the checkout of opgen that Cargo.toml names, set this repository variable.
env:
  OPGEN_GIT_URL: ${{ vars.OPGEN_GIT_URL }}

jobs:
  test:
    runs-on: ubuntu-latest
    env:
      # Pinned, as each new clippy has new warnings.
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: make opgen-checkout
      - uses: Swatinem/rust-cache@v2
      - run: make lint
      - run: make test

  e2e:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: make opgen-checkout
      - uses: helm/kind-action@v1
        with:
          install_only: true
      - run: make test-e2e

  # To turn these two on, set the repository variable OPGEN_GIT_URL to where you install opgen from.
  manifests:
    if: vars.OPGEN_GIT_URL != ''
    runs-on: ubuntu-latest
    env:
      OPGEN_GIT_URL: ${{ vars.OPGEN_GIT_URL }}
      BASE: ${{ github.event.pull_request.base.sha }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - run: make opgen-checkout
      - uses: Swatinem/rust-cache@v2
      - run: cargo install --locked --git "$OPGEN_GIT_URL" --tag v0.3.0 opgen
      - run: opgen gen --check
      - if: github.event_name == 'pull_request'
        run: opgen gen --against "$BASE"

  verify:
    if: vars.OPGEN_GIT_URL != ''
    runs-on: ubuntu-latest
    env:
      OPGEN_GIT_URL: ${{ vars.OPGEN_GIT_URL }}
      BASE: ${{ github.event.pull_request.base.sha }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - run: make opgen-checkout
      - uses: Swatinem/rust-cache@v2
      - run: cargo install --locked --git "$OPGEN_GIT_URL" --tag v0.3.0 opgen
      - if: hashFiles('config/samples/**') != ''
        run: opgen verify --explore
      - if: hashFiles('config/samples/**') != '' && github.event_name == 'pull_request'
        run: opgen verify --against "$BASE" --only upgrades,upgrade-pods,upgrade-data
