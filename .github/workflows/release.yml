name: release

on:
  push:
    tags: ["v*"]
  # A manual run builds and tests every artifact, and publishes nothing.
  workflow_dispatch:

permissions:
  contents: read

env:
  # Must match rust-version in Cargo.toml.
  RUSTUP_TOOLCHAIN: "1.100"

defaults:
  run:
    shell: bash

jobs:
  metadata:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      version: ${{ steps.metadata.outputs.version }}
      registry: ${{ steps.metadata.outputs.registry }}
    steps:
    - uses: actions/checkout@v7
      with: {persist-credentials: false}
    - id: metadata
      run: |
        version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
        if [[ $GITHUB_REF_TYPE == tag && $GITHUB_REF_NAME != "v$version" ]]; then
          echo "::error::The tag $GITHUB_REF_NAME does not match version $version in Cargo.toml."
          exit 1
        fi
        echo "version=$version" >>"$GITHUB_OUTPUT"
        echo "registry=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_OUTPUT"

  ci:
    needs: metadata
    uses: ./.github/workflows/ci.yml

  binary:
    needs: metadata
    strategy:
      matrix:
        include:
        # Debian 12, so that the binary does not require the runner's newer glibc.
        - {platform: linux-amd64, runner: ubuntu-24.04, container: "rust:1.100-bookworm"}
        - {platform: linux-arm64, runner: ubuntu-24.04-arm, container: "rust:1.100-bookworm"}
        - {platform: darwin-amd64, runner: macos-15-intel}
        - {platform: darwin-arm64, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
    - uses: actions/checkout@v7
      with: {persist-credentials: false}
    - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
    - run: cargo build --locked --release
    - run: target/release/kueue-usher check manifests/sample/state.yaml
    - run: .github/release/package-binary target/release/kueue-usher "$PLATFORM" target/dist
    - uses: actions/upload-artifact@v7
      with:
        name: binary-${{ matrix.platform }}
        path: target/dist/*
        if-no-files-found: error

  image:
    needs: metadata
    strategy:
      matrix:
        include:
        - {architecture: amd64, runner: ubuntu-24.04}
        - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
    - uses: actions/checkout@v7
      with: {persist-credentials: false}
    - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
    - run: make test-image TEST_RUNNER=sudo
    - uses: actions/upload-artifact@v7
      with:
        name: image-${{ matrix.architecture }}
        path: target/image.tar
        if-no-files-found: error

  publish:
    needs: [metadata, ci, binary, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ needs.metadata.outputs.version }}
      REGISTRY: ${{ needs.metadata.outputs.registry }}
    steps:
    - uses: actions/checkout@v7
      with: {persist-credentials: false}
    - uses: actions/download-artifact@v8
      with: {pattern: "binary-*", path: dist, merge-multiple: true}
    - uses: actions/download-artifact@v8
      with: {pattern: "image-*", path: images}
    - name: Package the manifests and the image index
      run: |
        .github/release/package-manifests "$VERSION" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$REGISTRY/kueue-usher" dist
        buildah manifest create kueue-usher-index
        for architecture in amd64 arm64; do
          buildah manifest add kueue-usher-index "oci-archive:$PWD/images/image-$architecture/image.tar"
        done
    - name: Publish
      if: github.event_name == 'push'
      env:
        GH_TOKEN: ${{ github.token }}
      run: |
        buildah login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<<"$GH_TOKEN"
        buildah manifest push --all kueue-usher-index "docker://$REGISTRY/kueue-usher:$VERSION"
        helm registry login --username "$GITHUB_ACTOR" --password-stdin ghcr.io <<<"$GH_TOKEN"
        helm push "dist/kueue-usher-$VERSION.tgz" "oci://$REGISTRY/charts"
        flags=(--verify-tag --notes "See [the changelog]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/v$VERSION/CHANGELOG.md).")
        [[ $VERSION != *-* ]] || flags+=(--prerelease)
        gh release create "v$VERSION" "${flags[@]}" dist/*
