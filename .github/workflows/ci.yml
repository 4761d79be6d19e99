name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container:
      # Debian 12 packages both LLVM 19 and LLVM 22, with Polly.
      image: debian:12
      # Tests need orphaned processes reaped, and Chromium needs shared memory.
      options: --init --shm-size 1g
    env:
      LANG: C.UTF-8
      PIP_NO_CACHE_DIR: "1"
    steps:
      - name: Install git and make
        run: |
          apt-get update
          apt-get install --yes ca-certificates git make
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
      - run: .ci/run
