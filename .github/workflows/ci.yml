name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - run: .ci/run

  older-servers:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ["1.29", "1.25"]
    steps:
      - uses: actions/checkout@v6
      - run: scripts/test --kubernetes ${{ matrix.kubernetes }}
