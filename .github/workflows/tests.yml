name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  library:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2025, macos-15]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install -c requirements.lock -e ".[test]"
      - run: python -m pytest -n auto

  self-test:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2025, macos-15-intel]
        slicer: ["5.10.0", "5.12.3"]
    env:
      DOWNLOAD: https://download.slicer.org/download?stability=release&version=${{ matrix.slicer }}
    steps:
      - uses: actions/checkout@v4
      - name: Install the official release for Linux
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes xvfb libglu1-mesa libgl1-mesa-dri libpulse-mainloop-glib0 \
            libnss3 libasound2t64 qt5dxcb-plugin libsm6
          cd "$RUNNER_TEMP"
          curl --fail --location --retry 3 --output slicer.tar.gz "$DOWNLOAD&os=linux"
          mkdir slicer
          tar --extract --file slicer.tar.gz --strip-components 1 --directory slicer
          echo "SLICER_EXECUTABLE=$PWD/slicer/Slicer" >> "$GITHUB_ENV"
      - name: Install OpenGL, which the Windows runners lack
        if: runner.os == 'Windows'
        uses: pyvista/setup-headless-display-action@v3
      - name: Install the official release for Windows
        if: runner.os == 'Windows'
        shell: pwsh
        run: |
          Set-Location $env:RUNNER_TEMP
          curl.exe --fail --location --retry 3 --output setup.exe "$($env:DOWNLOAD)&os=win"
          Start-Process -Wait ./setup.exe -ArgumentList "/S", "/D=C:\Slicer"
          Add-Content $env:GITHUB_ENV "SLICER_EXECUTABLE=C:/Slicer/Slicer.exe"
      - name: Install the official release for macOS
        if: runner.os == 'macOS'
        run: |
          cd "$RUNNER_TEMP"
          curl --fail --location --retry 3 --output slicer.dmg "$DOWNLOAD&os=macosx"
          echo Y | PAGER=true hdiutil attach slicer.dmg -nobrowse -mountpoint image
          cp -R image/Slicer.app .
          echo "SLICER_EXECUTABLE=$PWD/Slicer.app/Contents/MacOS/Slicer" >> "$GITHUB_ENV"
      - name: Run the self-test, which fails if there is no Slicer
        run: bash .ci/self-test
