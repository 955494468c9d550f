name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.command }} on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    container:
      image: debian:12
      # ThreadSanitizer may have to turn address randomisation off, which Docker's filter forbids.
      options: --security-opt seccomp=unconfined
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        command: [scripts/test]
        include:
          - { runner: ubuntu-24.04, command: scripts/test aarch64 }
          - { runner: ubuntu-24.04, command: scripts/setup tests && tests/packaging/headers --full }
          - { runner: ubuntu-24.04, command: scripts/lint }
          - { runner: ubuntu-24.04, command: scripts/bench check }
    steps:
      - uses: actions/checkout@v4
      - run: ${{ matrix.command }}
