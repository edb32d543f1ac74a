name: ci

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
  # Security advisories are published independently of commits.
  schedule:
  - cron: "17 5 * * 1"

permissions:
  contents: read

env:
  # Must match rust-version in Cargo.toml.
  RUSTUP_TOOLCHAIN: "1.100"

jobs:
  test:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
    - uses: actions/checkout@v7
      with: {persist-credentials: false}
    - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
    - uses: Swatinem/rust-cache@v2
    - run: cargo fmt --check
    - run: cargo clippy --locked --all-targets -- -D warnings
    - run: make test
    - run: echo "$PWD/target/debug" >>"$GITHUB_PATH"
    - uses: ./.github/actions/check
      with: {install: none, paths: manifests/sample/state.yaml}
    # The fuzz targets are a separate workspace, so the steps above do not build them.
    - run: cp Cargo.lock tests/fuzz/ && cargo clippy --manifest-path tests/fuzz/Cargo.toml -- -D warnings

  image:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      # The release workflow tests the fully optimized image.
      CARGO_PROFILE_RELEASE_LTO: "off"
      CARGO_PROFILE_RELEASE_CODEGEN_UNITS: "16"
      CARGO_PROFILE_RELEASE_OPT_LEVEL: "1"
    steps:
    - uses: actions/checkout@v7
      with: {persist-credentials: false}
    - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
    - uses: Swatinem/rust-cache@v2
    - run: make test-image TEST_RUNNER=sudo

  workflows:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
    - uses: actions/checkout@v7
      with: {persist-credentials: false}
    - uses: docker://rhysd/actionlint:1.7.12
    - run: shellcheck .github/release/* .github/actions/check/{check,install}

  audit:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
    - uses: actions/checkout@v7
      with: {persist-credentials: false}
    - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
    - uses: taiki-e/install-action@v2
      with:
        tool: cargo-deny
    - run: make audit
