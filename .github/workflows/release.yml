# Builds the agent for Linux and macOS, as a wheel and as a plain archive. On a version tag it
# attaches them to a draft release. This workflow has been linted, and has not yet been run.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest images, since a binary needs a C library at least as new as its builder's.
          - { runner: ubuntu-22.04, platform: linux-x86_64 }
          - { runner: ubuntu-22.04-arm, platform: linux-aarch64 }
          - { runner: macos-15, platform: macos-aarch64 }
          - { runner: macos-15-intel, platform: macos-x86_64 }
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install Rust and maturin
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          pip install maturin==1.17.0
      - name: Build the wheel
        run: maturin build --release --out dist
      - name: Install the wheel and run the demo
        run: |
          python -m venv trial
          trial/bin/pip install dist/*.whl
          trial/bin/throughline demo
      - name: Pack the same binary in an archive
        run: |
          cp LICENSE trial/bin/
          tar --create --gzip --file "dist/throughline-$PLATFORM.tar.gz" -C trial/bin throughline LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Make a draft release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
