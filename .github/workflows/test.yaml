# Checks each pull request, and main.
name: test

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        target: [check, scenarios]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # The tests install Debian's packages, and start a cluster.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init --cgroupns host --volume /var/tmp
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: make "$TARGET"

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: make image
