name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  build:
    # Each on its own kind of machine, so that it is run once before it is released.
    strategy:
      matrix:
        include:
          - {target: x86_64-unknown-linux-musl, runner: ubuntu-24.04}
          - {target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm}
          - {target: x86_64-apple-darwin, runner: macos-15-intel}
          - {target: aarch64-apple-darwin, runner: macos-15}
          - {target: x86_64-pc-windows-msvc, runner: windows-2025, suffix: .exe}
    runs-on: ${{ matrix.runner }}
    env:
      TRIPLE: ${{ matrix.target }}
      PROGRAM: target/${{ matrix.target }}/release/kubectl-applyset${{ matrix.suffix }}
      CC_aarch64_unknown_linux_musl: musl-gcc
      # So that Windows users need no Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v6
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y musl-tools
      - run: rustup update stable --no-self-update && rustup target add --toolchain stable "$TRIPLE"
      - run: cargo +stable build --release --locked --target "$TRIPLE"
      - name: Check that it runs, and is the tag's version
        run: |
          "$PROGRAM" --version | grep -wE "v?${GITHUB_REF_NAME#v}"
      - name: Check that it is static
        if: runner.os == 'Linux'
        run: file "$PROGRAM" | grep -E 'static(ally|-pie) linked'
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: ${{ env.PROGRAM }}
          if-no-files-found: error

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      APPLYSET_RELEASE_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v8
        with:
          path: built
      - name: Pack the archives and fill in the krew manifest
        run: |
          for program in built/*/kubectl-applyset*; do
            scripts/package --target "$(basename "$(dirname "$program")")" --binary "$program"
          done
          scripts/package --merge
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
