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
        runner: [ubuntu-24.04]
        command:
          - scripts/test
          - scripts/test headers docs linking check user_tsan flags gdb cmake
          - scripts/test asio
          - scripts/test portable
          - scripts/test wine
          - scripts/test libcxx
          - scripts/test m32
          - scripts/test aarch64
          - scripts/setup tests && tests/packaging/headers --full
          - scripts/lint
          - scripts/docs
          - scripts/bench check
        include:
          - { runner: ubuntu-24.04-arm, command: scripts/test }
    steps:
      - uses: actions/checkout@v5
      - if: matrix.command == 'scripts/test asio'
        run: apt-get update -qq && apt-get install -y -qq bzip2 ca-certificates
      - if: matrix.command == 'scripts/test asio'
        uses: mamba-org/setup-micromamba@v2
      - run: ${{ matrix.command }}

  # Nobody has run sluice on these, so a failure here is news rather than a regression. Each builds
  # the library through CMake and runs the README's example, then builds and runs the unit tests.
  untried:
    name: ${{ matrix.name }} (untried)
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    continue-on-error: true
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: macOS, runner: macos-15 }
          - { name: MSVC, runner: windows-2025, options: --vsenv -Db_vscrt=md -Dcpp_args=/bigobj }
    defaults:
      run:
        shell: bash
    env:
      MSYS2_ARG_CONV_EXCL: '*'
    steps:
      - uses: actions/checkout@v5
        with: { path: sluice }
      - uses: actions/checkout@v5
        with: { repository: google/googletest, ref: v1.17.0, path: googletest }
      - uses: actions/setup-python@v6
        with: { python-version: '3.13' }
      - name: The README's example, through CMake
        run: |
          cmake -S sluice/tests/packaging/parent -B parent
          cmake --build parent --config Release
          ctest --test-dir parent -C Release --output-on-failure
      - name: The unit tests
        run: |
          pip install meson ninja
          printf "[properties]\ngtest_sources = '%s/googletest/googletest'\n" \
            "${GITHUB_WORKSPACE//\\//}" >gtest.ini
          meson setup build sluice --native-file gtest.ini --default-library=static \
            -Dtests=true -Drecords=disabled ${{ matrix.options }}
          meson compile -C build
          meson test -C build --suite unit --print-errorlogs
