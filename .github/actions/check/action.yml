name: kueue-usher check
description: Check Kueue manifests as the admission webhooks would, and annotate the pull request

inputs:
  paths:
    description: The files and directories to check, one per line
    default: .
  since:
    description: Check each object as an update of what it was at this Git revision
    default: ""
  strict:
    description: Whether warnings and inputs that are not rendered also fail the step, true or false
    default: "false"
  args:
    description: Additional arguments of `kueue-usher check`, one per line, such as --state=cluster.yaml
    default: ""
  sarif-file:
    description: Write a SARIF report to this file instead of annotating the pull request
    default: ""
  working-directory:
    description: The directory to run in
    default: .
  install:
    description: >-
      How to obtain kueue-usher. `source` builds and caches this revision, `release` downloads the release of this
      revision's version, and `none` uses the one on PATH
    default: source

# Inputs reach the scripts only as environment variables, so the shell never parses them.
runs:
  using: composite
  steps:
  - id: source
    if: inputs.install == 'source'
    shell: bash
    run: |
      cd "$GITHUB_ACTION_PATH/../../.."
      checksum=$(find Cargo.toml Cargo.lock src -type f -exec shasum -a 256 {} + | sort | shasum -a 256)
      echo "cache-key=kueue-usher-$RUNNER_OS-$RUNNER_ARCH-${ImageOS:-}-${checksum%% *}" >>"$GITHUB_OUTPUT"
  # Not actions/cache, which saves nothing if the check fails.
  - id: cache
    if: inputs.install == 'source'
    uses: actions/cache/restore@v6
    with:
      path: ${{ runner.temp }}/kueue-usher/bin
      key: ${{ steps.source.outputs.cache-key }}
  - shell: bash
    env:
      INPUT_INSTALL: ${{ inputs.install }}
      ACTION_REPOSITORY: ${{ github.action_repository || github.repository }}
      CACHE_HIT: ${{ steps.cache.outputs.cache-hit }}
    run: '"$GITHUB_ACTION_PATH/install"'
  - if: inputs.install == 'source' && steps.cache.outputs.cache-hit != 'true'
    uses: actions/cache/save@v6
    with:
      path: ${{ runner.temp }}/kueue-usher/bin
      key: ${{ steps.source.outputs.cache-key }}
  - shell: bash
    working-directory: ${{ inputs.working-directory }}
    env:
      INPUT_PATHS: ${{ inputs.paths }}
      INPUT_SINCE: ${{ inputs.since }}
      INPUT_STRICT: ${{ inputs.strict }}
      INPUT_ARGS: ${{ inputs.args }}
      INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
    run: '"$GITHUB_ACTION_PATH/check"'
